package router

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/tuning"
	"github.com/patchouli/patchouli/internal/wire"
)

// stillLoop runs what is posted when the test says so. Its time stands still.
type stillLoop struct{ queue []func() }

func (l *stillLoop) Post(event func())                    { l.queue = append(l.queue, event) }
func (*stillLoop) After(time.Duration, func())            {}
func (*stillLoop) Go(func(context.Context) error, func()) { panic("the router starts no jobs") }
func (*stillLoop) Now() time.Duration                     { return 0 }
func (*stillLoop) Rand() *rand.Rand                       { return rand.New(rand.NewPCG(1, 1)) }

func (l *stillLoop) drain() {
	for ; len(l.queue) > 0; l.queue = l.queue[1:] {
		l.queue[0]()
	}
}

func command(words string) request.Request {
	c := request.Command{Namespace: request.DefaultNamespace}
	for word := range strings.FieldsSeq(words) {
		c.Args = append(c.Args, []byte(word))
	}
	return request.Request{Commands: []request.Command{c}}
}

func TestACallThatResumesIntoAFullQueueIsRefused(t *testing.T) {
	l, limits := &stillLoop{}, tuning.Default()
	limits.QueueSize = 1
	var answer func(wire.List)
	r := New(Config{Loop: l, Tuning: limits, Group: 1, OnReady: func(bool) {},
		Read: func(_ wire.GroupID, _ wire.List, _ bool, done func(wire.List)) { answer = done }})
	r.Connect(&wire.Peers{Self: 1, Local: func([]byte) {}})
	r.SetLeader(1, 1)

	ended := false
	read := []request.Request{command("GET k")}
	r.Start(NewCall(read, func() { ended = true }))
	l.drain()
	r.Start(NewCall([]request.Request{command("SET k v")}, func() {}))
	answer(codec.AppendBytes(nil, []byte{byte(request.NeedsLog)}))
	if !ended || !strings.Contains(string(read[0].Reply), request.Unavailable) {
		t.Fatalf("ended %v, reply %q", ended, read[0].Reply)
	}
}

package router

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// stillLoop runs what is posted when the test says so. Only the test moves its time.
type stillLoop struct {
	queue, timers []func()
	now           time.Duration
}

func (l *stillLoop) Post(event func())                   { l.queue = append(l.queue, event) }
func (l *stillLoop) After(_ time.Duration, event func()) { l.timers = append(l.timers, event) }
func (l *stillLoop) Now() time.Duration                  { return l.now }
func (*stillLoop) Reach(*probe.Probe)                    {}
func (*stillLoop) Rand() *rand.Rand                      { return rand.New(rand.NewPCG(1, 1)) }

func (l *stillLoop) Go(job func(context.Context) error, done func()) {
	_ = job(context.Background())
	l.Post(done)
}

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

// bench is a router whose two shards, led by node 2, are played by the test.
type bench struct {
	*Router
	loop *stillLoop
	// batches holds what each shard has been sent and has not answered.
	batches map[wire.GroupID][]wire.Batch
	logged  map[wire.BatchID]bool
}

// In this map the key "b" is on shard 1, and "a" on shard 2.
func twoShards() *layout.Map {
	voters := []wire.ReplicaID{wire.NewReplicaID(2, 1)}
	return &layout.Map{Groups: []layout.Group{
		{ID: layout.Controller, Voters: voters},
		{ID: 1, Voters: voters, Slots: slots.Set{{Start: 0, End: 8192}}},
		{ID: 2, Voters: voters, Slots: slots.Set{{Start: 8192, End: slots.Count}}},
	}}
}

func newBench(limits tuning.Tuning) *bench {
	b := &bench{loop: &stillLoop{}, batches: map[wire.GroupID][]wire.Batch{}, logged: map[wire.BatchID]bool{}}
	b.Router = New(Config{Loop: b.loop, Tuning: limits, OnReady: func(bool) {}})
	b.Connect(&wire.Peers{Self: 1, All: []wire.Peer{{ID: 2, Addr: "2"}}, Remote: func(_ string, frame []byte) {
		if h, body := wire.Split(frame); h.Kind != wire.LeaderQuestion {
			in := codec.NewReader(body)
			batch := wire.ReadBatch(&in)
			b.batches[h.Group], b.logged[batch.BatchID] = append(b.batches[h.Group], batch), h.Kind == wire.Proposal
		}
	}}, 1, twoShards())
	for group := range wire.GroupID(3) {
		b.Receive(wire.Header{Kind: wire.LeaderClaim, From: 2, To: 1, Group: group}, wire.Claim{Leading: true, Term: 2}.Append(nil))
	}
	return b
}

// call starts a pipeline, and returns its requests and whether it has ended.
func (b *bench) call(commands ...string) ([]request.Request, *bool) {
	var requests []request.Request
	for _, words := range commands {
		requests = append(requests, command(words))
	}
	ended := new(bool)
	b.Start(NewCall(requests, func() { *ended = true }))
	return requests, ended
}

func (b *bench) answer(t *testing.T, group wire.GroupID, verdicts ...[]byte) {
	t.Helper()
	if len(b.batches[group]) != 1 {
		t.Fatalf("shard %d has %d batches to answer", group, len(b.batches[group]))
	}
	result := wire.Result{BatchID: b.batches[group][0].BatchID, Replies: codec.AppendBytes(nil, slices.Concat(verdicts...))}
	delete(b.batches, group)
	b.Receive(wire.Header{Kind: wire.Outcome, From: 2, To: 1, Group: group}, result.Append(nil))
}

var answered = codec.AppendBytes([]byte{byte(request.Answered)}, reply.AppendOK(nil))

func wantReply(t *testing.T, r request.Request, word string) {
	t.Helper()
	if !strings.Contains(string(r.Reply), word) {
		t.Fatalf("reply %q, want %s", r.Reply, word)
	}
}

func TestACallThatResumesIntoAFullQueueIsRefused(t *testing.T) {
	limits := tuning.Default()
	limits.QueueSize = 1
	b := newBench(limits)
	read, ended := b.call("GET b")
	b.loop.drain()
	b.call("SET b v")
	b.answer(t, 1, []byte{byte(request.NeedsLog)})
	if wantReply(t, read[0], request.Unavailable); !*ended {
		t.Fatal("the call has not ended")
	}
}

func TestShardsOverlapUpToABarrier(t *testing.T) {
	b := newBench(tuning.Default())
	_, ended := b.call("SET a 1", "SET b 1", "MSET b 2 c 2", "SET a 3")
	b.loop.drain()
	b.answer(t, 2, answered)
	b.answer(t, 1, answered)
	for _, group := range []wire.GroupID{1, 2} {
		if b.loop.drain(); len(b.batches) != 1 {
			t.Fatalf("%d shards were sent to at once", len(b.batches))
		}
		b.answer(t, group, answered)
	}
	if !*ended {
		t.Fatal("the call has not ended")
	}
}

func TestAScanOfASpreadKeyOverlapsWithNoOtherBucket(t *testing.T) {
	b := newBench(tuning.Default())
	b.spread.note(request.DefaultNamespace, []byte("a"), 2)
	b.call("SSCAN a 0", "SADD a 1", "SADD a 2", "SADD a 3", "SADD a 4", "SADD a 5", "SADD a 6")
	if b.loop.drain(); len(b.batches) != 1 {
		t.Fatalf("%d shards were sent to at once", len(b.batches))
	}
}

func TestWhenAShardLeavesOnlyWhatWasSentIsUncertain(t *testing.T) {
	limits := tuning.Default()
	limits.Batches = 1
	b := newBench(limits)
	sent, _ := b.call("SET a 1")
	b.loop.drain()
	queued, _ := b.call("SET a 2")
	b.loop.drain()

	m := twoShards()
	m.Groups, m.Groups[1].Slots = m.Groups[:2], slots.Set{slots.All}
	b.SetMap(m)
	b.loop.drain()
	b.answer(t, 1, answered)
	wantReply(t, sent[0], request.Uncertain)
	wantReply(t, queued[0], "OK")
}

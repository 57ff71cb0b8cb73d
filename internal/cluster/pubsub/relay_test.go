package pubsub

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

// Faults at random are in package sim. These are the limits and ends that it does not reach.

// A pair is two relays on one loop, whose time passes in ticks.
type pair struct {
	loop.Loop
	queue, timers []func()
	now           time.Duration
	cut           bool
	relays        [2]*Relay
	heard         [2]recorder
}

func (p *pair) Post(event func())                   { p.queue = append(p.queue, event) }
func (p *pair) After(_ time.Duration, event func()) { p.timers = append(p.timers, event) }
func (p *pair) Now() time.Duration                  { return p.now }
func (*pair) Reach(*probe.Probe)                    {}

func (p *pair) run(d time.Duration) {
	for end := p.now + d; ; p.now += tuning.Default().Tick {
		for ; len(p.queue) > 0; p.queue = p.queue[1:] {
			p.queue[0]()
		}
		if p.now >= end {
			return
		}
		p.queue, p.timers = p.timers, nil
	}
}

var both = []wire.Peer{{ID: 1, Addr: "1", Reachable: true}, {ID: 2, Addr: "2", Reachable: true}}

func newPair() *pair {
	p := new(pair)
	p.boot(0, firstBoot)
	p.boot(1, firstBoot)
	p.run(0)
	return p
}

func (p *pair) boot(i int, boot uint64) {
	p.relays[i] = NewRelay(Config{Loop: p, Tuning: tuning.Default(), Audience: &p.heard[i]})
	p.relays[i].Connect(&wire.Peers{Self: both[i].ID, All: both, Remote: func(_ string, frame []byte) {
		if !p.cut {
			p.Post(func() { p.relays[1-i].Receive(wire.Split(frame)) })
		}
	}}, boot)
}

// publish returns where the count will be, which is 0 until then.
func (p *pair) publish(payload string) *int {
	count := new(int)
	p.relays[0].Publish([]Message{{Payload: payload}}, func(receivers []int) { *count = receivers[0] })
	return count
}

// A recorder is one subscriber to everything.
type recorder []string

func (r *recorder) Deliver(m Message) int {
	*r = append(*r, fmt.Sprintf("%.8s", m.Payload))
	return 1
}

func (r *recorder) Miss(Gap)            { *r = append(*r, "gap") }
func (*recorder) Count(Question) Census { return Census{Counts: map[string]int{"a": 1}} }

func (p *pair) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(p.heard[1], want) {
		t.Errorf("the second node has heard %q, want %q", p.heard[1], want)
	}
}

func TestASilentNodeHoldsAPublisherUpOnce(t *testing.T) {
	p := newPair()
	p.cut = true
	first := p.publish("first")
	if p.run(900 * time.Millisecond); *first != 0 {
		t.Error("the publisher did not wait")
	}
	p.run(300 * time.Millisecond)
	if second := p.publish("second"); *first != 1 || *second != 1 {
		t.Errorf("the counts are %d and %d", *first, *second)
	}
	p.cut = false
	p.run(time.Second)
	third := p.publish("third")
	if p.run(0); *third != 2 {
		t.Errorf("the count is %d once the node is back", *third)
	}
	p.expect(t, "first", "second", "third")
	if p.run(time.Second); len(p.timers) > 0 {
		t.Error("an idle relay keeps a timer")
	}
}

func TestANodeThatHangsUpHoldsNobodyUp(t *testing.T) {
	p := newPair()
	p.cut = true
	count := p.publish("first")
	if p.relays[0].Suspect(wire.Header{From: 2}); *count != 1 {
		t.Error("the publisher still waits")
	}
}

func TestAGivenUpNodeComesBackUnderLoad(t *testing.T) {
	p := newPair()
	p.cut = true
	p.publish("lost")
	p.run(time.Minute)
	p.cut = false
	// Each message is dropped between the question whether the node is there and its answer.
	for range 20 {
		p.timers = append(p.timers, func() { p.publish("busy") })
		p.run(tuning.Default().Tick)
	}
	if heard := p.heard[1]; len(heard) < 2 || heard[0] != "gap" || heard[len(heard)-1] != "busy" {
		t.Errorf("the second node has heard %q", heard)
	}
}

func TestTheQueueForANodeIsBounded(t *testing.T) {
	p := newPair()
	p.cut = true
	large := strings.Repeat("x", maxQueued/8)
	for range 7 {
		p.publish(large)
	}
	p.publish("last    " + large)
	p.cut = false
	p.run(time.Minute)
	p.expect(t, "gap", "last    ")
}

func TestANodeThatCannotSpeakForItselfIsAGap(t *testing.T) {
	for name, end := range map[string]func(*pair){
		"silent":    func(p *pair) { p.relays[1].SetPeers([]wire.Peer{{ID: 1}, both[1]}) },
		"removed":   func(p *pair) { p.relays[1].SetPeers(both[1:]) },
		"restarted": func(p *pair) { p.boot(0, firstBoot+1) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair()
			end(p)
			p.run(0)
			p.expect(t, "gap")
		})
	}
}

func TestTooManyEventsAreAHole(t *testing.T) {
	p := newPair()
	feed := Feed{Group: 1, Announce: p.relays[0].Announce}
	for i, key := range []string{"small", strings.Repeat("x", maxNoticeSize)} {
		feed.Applied(uint64(2+i), true, keyevent.Keyevent, []keyevent.Event{{Class: keyevent.Generic, Key: key}})
	}
	feed.Beat(3)
	feed.Beat(4)
	p.run(0)
	p.expect(t, "small", "gap")
}

func FuzzBroadcast(f *testing.F) {
	notice := Notice{group: 1, index: 2, flags: keyevent.Keyspace, events: []keyevent.Event{{Name: "set"}}}
	for _, data := range [][]byte{
		Message{Channel: "a"}.appendTo([]byte{messageItem}), Question{Names: []string{"a"}}.appendTo([]byte{questionItem}), notice.appendTo([]byte{noticeItem}),
	} {
		f.Add(batch{fromBoot: firstBoot, toBoot: firstBoot, seq: 2, items: codec.AppendBytes(nil, data)}.encode())
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		p := newPair()
		p.cut = true
		p.relays[1].Ask(Question{}, func(Census) {})
		p.run(0)
		fuzzing.Bounded(t, 0, body, func() {
			for _, kind := range []wire.Kind{wire.BroadcastAck, wire.Broadcast} {
				p.relays[1].Receive(wire.Header{Kind: kind, From: 1, To: 2}, body)
			}
		})
	})
}

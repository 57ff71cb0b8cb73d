package router

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/tuning"
)

// Passed in another call, it would lose its place in line and start its timeout again.
func TestABlockingCommandKeepsItsCallAfterALateTry(t *testing.T) {
	s := newStore(t, tuning.Default())
	unlock := s.lock("{a}other")
	pop, ended := s.call("BLPOP a {a}other 0")
	s.steps(30) // until it has a coordinator
	s.loop.now += 2 * s.Tuning.Tick
	unlock()
	s.steps(30)

	unlock = s.lock("{a}other")
	s.expect("1", "RPUSH a element")
	if s.steps(30); *ended {
		t.Fatalf("the call has ended at a lock, with the reply %q", pop[0].Reply)
	}
	unlock()
	s.finish(pop, ended)
	wantReply(t, pop[0], "element")
}

// The shards of a store never ring, so only a renewal can bring the news.
func TestARenewalAsksAboutMoreKeysThanTheQueueHolds(t *testing.T) {
	limits := tuning.Default()
	limits.QueueSize = 1
	s := newStore(t, limits)
	pop, ended := s.call("BLPOP {a}first {a}last 0")
	s.steps(10)
	s.expect("1", "RPUSH {a}last element")
	s.finish(pop, ended)
	wantReply(t, pop[0], "element")
}

package router

import (
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/data/txn"
)

func TestACancelledPinningEndsOnceAndUnlocks(t *testing.T) {
	outcomes := map[bool]bool{}
	for steps := range 8 {
		s, ends := newStore(t, tuning.Default()), 0
		p := &Pinning{Done: func(r *txn.Reading, err error) {
			if ends, outcomes[err == nil] = ends+1, true; (r == nil) == (err == nil) {
				t.Errorf("it ended with %v and %v", r, err)
			}
		}}
		s.Start(p)
		s.steps(steps)
		s.Cancel(p, "timed out")
		s.steps(10)
		for group, m := range s.machines {
			if traces := m.Participant().Traces(); ends != 1 || len(traces) > 0 {
				t.Errorf("cancelled after %d steps it ended %d times, and left %v in shard %d", steps, ends, traces, group)
			}
		}
	}
	if len(outcomes) != 2 {
		t.Errorf("only %v happened", outcomes)
	}
}

func TestAPinningDoesNotHoldOneShardForAnotherThatIsDown(t *testing.T) {
	s := newStore(t, tuning.Default())
	var failure error
	s.Start(&Pinning{Done: func(_ *txn.Reading, err error) { failure = err }})
	var lockedUntil time.Duration
	for ; s.loop.now < 3*s.Tuning.Lease(); s.loop.now += s.Tuning.Tick {
		s.loop.drain()
		delete(s.batches, 1)
		if s.step(); len(s.machines[2].Participant().Traces()) > 0 {
			lockedUntil = s.loop.now
		}
	}
	if failure == nil || lockedUntil < s.Tuning.Lease() || lockedUntil > s.Tuning.Lease()+4*s.Tuning.Tick {
		t.Errorf("it held the other shard until %v, and ended with %v", lockedUntil, failure)
	}
}

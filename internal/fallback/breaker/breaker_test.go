package breaker_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/fallback/breaker"
)

// A trial drives a breaker, and judges it by the record of what has happened since it last closed.
type trial struct {
	*breaker.Breaker
	config breaker.Config
	now    time.Time
	held   breaker.State
	calls  []*call // under way
	// outcomes are of the calls that count, true for a failure. The last came at lastAt.
	outcomes []bool
	lastAt   time.Time
}

type call struct {
	pass          breaker.Pass
	probe, counts bool
}

// failedProbes is negative unless the breaker has opened by itself.
func (r *trial) failedProbes() int {
	inARow := 0
	for _, failed := range slices.Backward(r.outcomes) {
		if !failed {
			break
		}
		inARow++
	}
	return inARow - r.config.Threshold
}

func (r *trial) want() breaker.State {
	switch {
	case r.held != "":
		return r.held
	case slices.ContainsFunc(r.calls, func(c *call) bool { return c.probe && c.counts }):
		return breaker.HalfOpen
	case r.failedProbes() >= 0:
		return breaker.Open
	default:
		return breaker.Closed
	}
}

func (r *trial) probeAt() time.Time {
	wait := float64(r.config.FirstWait) * math.Pow(2, float64(r.failedProbes()))
	return r.lastAt.Add(time.Duration(min(wait, float64(r.config.LongestWait))))
}

func (r *trial) discountCalls() {
	for _, c := range r.calls {
		c.counts = false
	}
}

func (r *trial) admit(t *rapid.T) {
	state := r.want()
	probe := state == breaker.Open && r.held == "" && !r.now.Before(r.probeAt())
	pass, admitted := r.Admit(r.now)
	if want := probe || state != breaker.Open && state != breaker.HalfOpen; admitted != want {
		t.Fatalf("admitted is %t in the state %s", admitted, state)
	}
	if admitted {
		r.calls = append(r.calls, &call{pass: pass, probe: probe, counts: r.held == ""})
	}
}

func (r *trial) report(t *rapid.T) {
	if len(r.calls) == 0 {
		r.admit(t)
		return
	}
	i, failed := rapid.IntRange(0, len(r.calls)-1).Draw(t, "call"), rapid.IntRange(0, 3).Draw(t, "luck") < 3
	c := r.calls[i]
	r.calls = slices.Delete(r.calls, i, i+1)
	r.Report(c.pass, failed, r.now)
	if c.counts {
		r.outcomes, r.lastAt = append(r.outcomes, failed), r.now
		if r.failedProbes() >= 0 {
			r.discountCalls()
		}
	}
}

func (r *trial) set(t *rapid.T) {
	if rapid.IntRange(0, 4).Draw(t, "seldom") < 4 {
		r.report(t)
		return
	}
	state := rapid.SampledFrom([]breaker.State{breaker.Closed, breaker.Open, breaker.Forced, breaker.Reversed}).Draw(t, "state")
	r.Set(state)
	r.discountCalls()
	if r.outcomes, r.held = nil, state; state == breaker.Closed {
		r.held = ""
	}
}

func TestTheBreakerFollowsItsRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := time.Duration(rapid.IntRange(1, 3).Draw(t, "first"))
		config := breaker.Config{
			Threshold: rapid.IntRange(1, 3).Draw(t, "threshold"),
			FirstWait: first, LongestWait: first + time.Duration(rapid.IntRange(0, 9).Draw(t, "growth")),
		}
		r := &trial{Breaker: breaker.New(config), config: config}
		for range 5 { // for runs that are long enough to fail many probes
			t.Repeat(map[string]func(*rapid.T){
				"admit": r.admit, "report": r.report, "set": r.set,
				"wait": func(t *rapid.T) { r.now = r.now.Add(time.Duration(rapid.IntRange(1, 4).Draw(t, "wait"))) },
				"": func(t *rapid.T) {
					if r.State() != r.want() {
						t.Fatalf("the state is %s, want %s", r.State(), r.want())
					}
				},
			})
		}

		// Whatever has gone before, a backend that has recovered closes the breaker.
		for _, c := range r.calls {
			r.Report(c.pass, true, r.now)
		}
		if r.held == "" {
			later := r.now.Add(config.LongestWait)
			pass, admitted := r.Admit(later)
			if r.Report(pass, false, later); !admitted || r.State() != breaker.Closed {
				t.Fatalf("after the longest wait, admitted is %t and the state %s", admitted, r.State())
			}
		}
	})
}

func TestTheWaitDoesNotOverflow(t *testing.T) {
	b := breaker.New(breaker.Config{Threshold: 1, FirstWait: math.MaxInt64/2 + 1, LongestWait: math.MaxInt64})
	var now time.Time
	for range 3 {
		pass, _ := b.Admit(now)
		b.Report(pass, true, now)
		if _, admitted := b.Admit(now.Add(time.Hour)); admitted {
			t.Fatal("a probe came early")
		}
		now = now.Add(math.MaxInt64)
	}
}

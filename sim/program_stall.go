package sim

import (
	"slices"
	"time"
)

// longestStall outlasts the TTL of most locks.
const longestStall = 20 * time.Second

// clientStall does nothing to a workload that is no Program.
var clientStall = &faultKind{"client stall", strike.stallClient}

// A stall stops whichever process takes a certain step from now. Counting steps, not
// time, finds the short stretch between a look at a lease and the write that relies on it.
type stall struct {
	steps   int
	lasting time.Duration
	// atHolder counts only the steps of a process that holds a lease. Otherwise those
	// that poll for its lock would draw nearly all the stalls.
	atHolder bool
}

func (s *scenario) drawStalls() {
	d := newDice(s.seed, "stalls", 0)
	gap := d.spread(2*time.Second, 30*time.Second)
	for at := d.between(0, gap); at < s.duration; at += d.between(0, gap) {
		lasting := oneOf(d, d.spread(time.Millisecond, longestStall), d.between(0, longestStall))
		s.faults = append(s.faults, Fault{Kind: clientStall.name, At: at.Truncate(time.Millisecond), For: lasting.Truncate(time.Millisecond), Seed: d.Uint64()})
	}
	s.sortFaults()
}

func (s strike) stallClient() {
	program, ok := s.subject.(*programSubject)
	if !ok {
		return
	}
	due := stall{steps: s.dice.IntN(16), lasting: s.lasting}
	if program.usesLeases && s.dice.percent(70) {
		due.steps, due.atHolder = s.dice.IntN(4), true
	}
	program.stalls = append(program.stalls, due)
}

// step marks a point at which e may stall.
func (s *programSubject) step(e *Env) {
	i := slices.IndexFunc(s.stalls, func(due stall) bool { return !due.atHolder || e.leaseTimers > 0 })
	if i < 0 || s.healed {
		return
	}
	if s.stalls[i].steps--; s.stalls[i].steps < 0 {
		lasting := min(s.stalls[i].lasting, s.scenario.duration-s.now)
		s.stalls = slices.Delete(s.stalls, i, i+1)
		s.tracef("process %d stalls for %v", e.id, lasting)
		e.stalledUntil = s.now + lasting
		e.yield()
	}
}

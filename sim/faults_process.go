package sim

import "github.com/patchouli/patchouli/internal/verify/simdisk"

func (s strike) crash() { s.bringDown(s.victim, s.dice.percent(70)) }

func (s strike) bringDown(m *machine, powerCut bool) {
	if !s.healed {
		m.crash(powerCut)
		s.troubleFor(s.lasting)
		s.after(s.dice.between(0, s.lasting), m.boot)
	}
}

// crashAtDiskOp lands between the steps of a write, a rollover or a snapshot,
// which take too little of the time for chance to find them.
func (s strike) crashAtDiskOp() {
	target := oneOf(s.dice, simdisk.OpWrite, simdisk.OpSync, simdisk.OpSyncDir, simdisk.OpCreate, simdisk.OpRename, simdisk.OpRemove)
	s.crashAfter(func(op simdisk.Op) bool { return op == target })
}

func (s strike) crashSoon() { s.crashAfter(func(simdisk.Op) bool { return true }) }

// crashAfter lets a few disk operations pass, counted from the first that matches.
func (s strike) crashAfter(matches func(simdisk.Op) bool) {
	remaining, seen := s.dice.IntN(8), false
	s.victim.beforeDiskOp = func(op simdisk.Op) error {
		if seen = seen || matches(op); seen {
			if remaining--; remaining < 0 {
				s.victim.beforeDiskOp = nil
				s.after(0, s.crash)
			}
		}
		return nil
	}
}

func (s strike) blackout() {
	for _, m := range s.machines {
		s.bringDown(m, true)
	}
}

// blackoutAtReply gives a write that was acknowledged too early no time to get
// to a disk after all.
func (s strike) blackoutAtReply() { s.atNextReply = s.blackout }

func (s strike) handOver() {
	if p := s.victim.running(); p != nil {
		p.node.Retire()
		p.retired = true
		// Unconditionally: a node that has retired leads nothing until it restarts.
		s.after(s.dice.between(0, s.lasting), func() {
			if s.victim.process == p {
				s.victim.crash(false)
				s.victim.boot()
			}
		})
	}
}

func (s strike) pause() {
	if p := s.victim.process; p != nil {
		p.pausedUntil = max(p.pausedUntil, s.now+s.lasting)
	}
}

func (s strike) jumpClock() {
	for _, m := range s.machines {
		if m == s.victim || s.dice.percent(50) {
			m.clockError = s.scenario.drawClockError(s.dice, m.index)
		}
	}
}

func (s strike) relocate() {
	all := s.dice.percent(70)
	for _, m := range s.machines {
		if all || m == s.victim {
			s.bringDown(m, false)
			m.relocate()
		}
	}
}

// skewClocks sets wrong every clock that may be.
func (s strike) skewClocks() {
	for _, m := range s.machines {
		m.clockError = s.scenario.drawClockError(s.dice, m.index)
	}
}

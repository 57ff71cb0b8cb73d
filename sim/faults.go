package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/simdisk"
)

// A fault is one misfortune in a schedule. Faults overlap freely: none of them,
// in any combination, excuses a wrong answer or a lost write.
type fault struct {
	kind        *faultKind
	at, lasting time.Duration
	seed        uint64
}

type faultKind struct {
	name   string
	inject func(strike)
}

var faultKinds = []*faultKind{
	{"crash", strike.crash},
	{"crash at a disk operation", strike.crashAtDiskOp},
	{"blackout", strike.blackout},
	{"blackout at a reply", strike.blackoutAtReply},
	{"hand-over and restart", strike.handOver},
	{"pause", strike.pause},
	{"isolation", strike.isolate},
	{"partition", strike.partition},
	{"broken links", strike.breakLinks},
	{"clogged links", strike.clogLinks},
	{"storm", strike.storm},
	{"slow disk", strike.slowDisk},
	{"failed sync", strike.failSync},
	{"full disk", strike.fillDisk},
	{"clock jump", strike.jumpClock},
	{"wipe", strike.wipe},
	{"damage", strike.damage},
	{"new addresses", strike.relocate},
}

// A strike is a fault as it happens.
type strike struct {
	*cluster
	dice    dice
	lasting time.Duration
	victim  *machine
}

func (c *cluster) inject(f fault) {
	s := strike{cluster: c, dice: newDice(f.seed, "fault", 0), lasting: f.lasting}
	s.victim = oneOf(s.dice, c.machines...)
	if c.leader != nil && s.dice.percent(40) {
		s.victim = c.leader
	}
	c.tracef("fault: %s, for %v, aimed at %s", f.kind.name, f.lasting, s.victim.name)
	c.count(f.kind.name)
	c.troubleFor(f.lasting)
	f.kind.inject(s)
}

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
	remaining, seen := s.dice.IntN(8), false
	s.victim.beforeDiskOp = func(op simdisk.Op) error {
		if seen = seen || op == target; seen {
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

func (s strike) eachLink(visit func(from, to int, l *link)) {
	for from, links := range s.network.links {
		for to := range links {
			visit(from, to, &links[to])
		}
	}
}

func (s strike) cut(broken func(from, to int) bool) {
	s.eachLink(func(from, to int, l *link) {
		if broken(from, to) {
			l.cutUntil = max(l.cutUntil, s.now+s.lasting)
		}
	})
}

// isolate makes the victim deaf, mute or both. Its clients still reach it.
func (s strike) isolate() {
	deaf := s.dice.percent(80)
	mute := !deaf || s.dice.percent(75)
	s.cut(func(from, to int) bool { return (mute && from == s.victim.index) || (deaf && to == s.victim.index) })
}

func (s strike) partition() {
	sides := s.dice.Uint64()
	s.cut(func(from, to int) bool { return sides>>from&1 != sides>>to&1 })
}

func (s strike) breakLinks() { s.cut(func(int, int) bool { return s.dice.percent(35) }) }

// clogLinks holds frames back, and then lets them all arrive, long out of date.
func (s strike) clogLinks() {
	s.eachLink(func(_, _ int, l *link) {
		if s.dice.percent(50) {
			l.heldUntil = max(l.heldUntil, s.now+s.dice.between(0, s.lasting))
		}
	})
}

func (s strike) storm() {
	s.network.weather = drawWeather(s.dice, 40)
	s.after(s.lasting, func() {
		if !s.healed {
			s.network.weather = s.scenario.weather
		}
	})
}

func (s strike) slowDisk() {
	for _, m := range s.machines {
		if m == s.victim || s.dice.percent(30) {
			m.slowUntil, m.slowSync = s.now+s.lasting, s.dice.spread(10*time.Millisecond, 2*time.Second)
		}
	}
}

func (s strike) failSync() {
	s.victim.beforeDiskOp = func(op simdisk.Op) error {
		if op != simdisk.OpSync {
			return nil
		}
		s.victim.beforeDiskOp = nil
		return errDiskFault
	}
}

func (s strike) fillDisk() {
	disk := s.victim.disk
	disk.SetCapacity(disk.Used() + 1 + s.dice.Int64N(4096))
	s.after(s.lasting, func() { disk.SetCapacity(0) })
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

// mayLose reports whether the cluster has promised to survive the loss of the victim's
// data, and if so counts it as lost. A lone founder knows no address to ask, and only
// hears of its cluster if the network happens to be up.
func (s strike) mayLose() bool {
	if !s.survivesALoss() || s.scenario.founders == 1 && s.victim.index == 0 || s.victim.dismissed {
		return false
	}
	n := s.layout.NodeNamed(s.victim.name)
	if n != nil {
		s.lost = n.ID
	}
	return n != nil
}

func (s strike) wipe() {
	if s.mayLose() {
		s.count("lost a disk")
		s.crash()
		s.victim.wipe()
	}
}

// damage empties one file. A fault inside the log's last record would pass for a torn write.
func (s strike) damage() {
	if !s.mayLose() {
		return
	}
	s.crash()
	s.victim.damaged = true
	folder := s.victim.disk.Mount(nil)
	names, _ := folder.List()
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.Contains([]string{"identity", "map", "manifest.wal"}, name) && !strings.HasSuffix(name, ".snap")
	})
	if len(names) > 0 {
		if file, err := folder.Create(oneOf(s.dice, names...)); err == nil {
			s.fail(errors.Join(file.Sync(), file.Close()))
		}
	}
}

package sim

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
)

// An ambush waits for a node to reach a probe, and strikes that node at once, or within
// the time that the step takes to reach a disk or a peer.
type ambush struct {
	strike
	probes []*probe.Probe
	harm   func(strike)
}

var ambushKinds = []*faultKind{
	{"crash at a step", ambushWith(strike.crash)},
	{"crash at a disk operation after a step", ambushWith(strike.crashSoon)},
	{"blackout at a step", ambushWith(strike.blackout)},
	{"pause at a step", ambushWith(strike.pause)},
	{"isolation at a step", ambushWith(strike.isolate)},
	{"clogged links at a step", ambushWith(strike.clogSome)},
	{"lost messages at a step", ambushWith(strike.blink)},
}

// ambushAreas favours the protocols with the most steps.
var ambushAreas = []probe.Area{
	probe.Transaction, probe.Transaction, probe.Transaction, probe.Transaction, probe.Move, probe.Move,
	probe.Snapshot, probe.Snapshot, probe.Log, probe.Election, probe.Members, probe.Cold,
}

func ambushWith(harm func(strike)) func(strike) {
	return func(s strike) {
		// Mostly for longer than a lease, so that others take over from the victim.
		s.lasting = s.dice.between(0, 3*s.scenario.tuning.Lease())
		area := oneOf(s.dice, ambushAreas...)
		steps := slices.DeleteFunc(probe.All(), func(p *probe.Probe) bool { return p.Area != area })
		s.ambushes = append(s.ambushes, &ambush{s, []*probe.Probe{oneOf(s.dice, steps...), oneOf(s.dice, steps...)}, harm})
	}
}

// dumpStall pauses a node whose dump has some of its locks, for long enough to lose them.
var dumpStall = &faultKind{"pause amid a dump", func(s strike) {
	s.ambushes = append(s.ambushes, &ambush{s, []*probe.Probe{probe.DumpWaits}, strike.pause})
}}

func (s *scenario) drawDumpStalls() {
	d := newDice(s.seed, "dump stalls", 0)
	for at := d.between(0, 2*longestFault); at < s.duration; at += d.between(longestFault, 2*longestFault) {
		lasting := d.between(s.tuning.Lease(), longestFault)
		s.faults = append(s.faults, Fault{Kind: dumpStall.name, At: at.Truncate(time.Millisecond), For: lasting.Truncate(time.Millisecond), Seed: d.Uint64()})
	}
	s.sortFaults()
}

func (p *process) springAmbush(at *probe.Probe) {
	i := slices.IndexFunc(p.ambushes, func(a *ambush) bool { return slices.Contains(a.probes, at) })
	if i < 0 {
		return
	}
	a := p.ambushes[i]
	p.ambushes, a.victim = slices.Delete(p.ambushes, i, i+1), p.machine
	roundTrip := 4*p.scenario.latency + p.scenario.syncTime
	p.after(oneOf[time.Duration](a.dice, 0, a.dice.between(0, roundTrip)), func() {
		if !p.healed {
			p.tracef("fault: ambush of %s at %q, for %v", p.name, at, a.lasting)
			p.count(ambushProbe(at.Area))
			p.timeline.fault("the ambush strikes "+p.name+" at "+at.String(), p.now, a.lasting)
			p.troubleFor(a.lasting)
			a.harm(a.strike)
		}
	})
}

// clogSome holds back what the victim sends to some nodes, so that its steps reach one
// shard long after another.
func (s strike) clogSome() {
	s.eachLink(func(from, _ int, l *link) {
		if from == s.victim.index && s.dice.percent(50) {
			l.heldUntil = max(l.heldUntil, s.now+s.lasting)
		}
	})
}

package sim

import (
	"slices"
	"time"
)

// steps are those of a transaction across shards, and of whoever ends it for a coordinator.
var steps = []string{"open", "lock", "peek", "widen", "stage", "decide", "withdraw", "unwiden", "apply", "forget", "resolve"}

// An ambush waits for a node to take a step, and strikes that node before the step has
// left, while it is on its way, or once it has run.
type ambush struct {
	strike
	step string
	harm func(strike)
}

var ambushKinds = []*faultKind{
	{"crash at a step", ambushWith(strike.crash)},
	{"pause at a step", ambushWith(strike.pause)},
	{"isolation at a step", ambushWith(strike.isolate)},
	{"clogged links at a step", ambushWith(strike.clogSome)},
}

func ambushWith(harm func(strike)) func(strike) {
	return func(s strike) {
		// Mostly for longer than a lease, so that others take over from the victim.
		s.lasting = s.dice.between(0, 3*s.scenario.tuning.Lease())
		s.ambushes = append(s.ambushes, &ambush{s, oneOf(s.dice, steps...), harm})
	}
}

func (p *process) takeStep(step string) {
	i := slices.IndexFunc(p.ambushes, func(a *ambush) bool { return a.step == step })
	if i < 0 {
		return
	}
	a := p.ambushes[i]
	p.ambushes, a.victim = slices.Delete(p.ambushes, i, i+1), p.machine
	roundTrip := 4*p.scenario.latency + p.scenario.syncTime
	p.after(oneOf[time.Duration](a.dice, 0, a.dice.between(0, roundTrip)), func() {
		if !p.healed {
			p.tracef("fault: ambush of %s at %s, for %v", p.name, step, a.lasting)
			p.count("ambush at " + step)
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

package sim

import (
	"slices"
	"time"
)

// longestFault is the most that a seed draws, and that any fault outlasts the run's
// Duration. The bounds on recovery allow for it.
const longestFault = 5 * time.Second

// A Fault is one misfortune. Faults overlap freely: none of them, in any combination,
// excuses a wrong answer or a lost write. One that would break what the store assumes,
// such as the loss of a second disk, does nothing. Only "majority lost for good" loses writes,
// and only those that the preview of its recovery has named.
type Fault struct {
	// Kind is one of [FaultKinds].
	Kind string
	// At is when it begins, and For how long it lasts at most. It ends 5 seconds after
	// the run's Duration at the latest.
	At, For time.Duration
	// Node is its victim, counted from 1. Zero leaves that to chance, which prefers leaders.
	Node int
	// Seed decides the rest, such as the sides of a partition.
	Seed uint64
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
	{"new addresses", strike.relocate},
	clockJump,
	{"isolation", strike.isolate},
	{"partition", strike.partition},
	{"partial partition", strike.bridge},
	{"broken links", strike.breakLinks},
	{"clogged links", strike.clogLinks},
	{"links clogged in turn", strike.clogInTurn},
	{"old messages", strike.echo},
	{"storm", strike.storm},
	{"slow disk", strike.slowDisk},
	{"failed sync", strike.failSync},
	{"failing disk", strike.failDisk},
	{"full disk", strike.fillDisk},
	{"wipe", strike.wipe},
	{"emptied file", strike.emptyFile},
	{"bit rot", strike.rot},
}

var (
	clockJump = &faultKind{"clock jump", strike.jumpClock}
	// A seed draws each of these once at most, for the whole run or for its end.
	badWeather  = &faultKind{"bad weather", strike.spoilWeather}
	wrongClocks = &faultKind{"wrong clocks", strike.skewClocks}
	lastingHarm = &faultKind{"minority broken for good", strike.planOutage}
)

func allKinds() []*faultKind {
	return slices.Concat(faultKinds, ambushKinds, operationKinds, growthKinds, zoneKinds, coldKinds, []*faultKind{survivalTrial, badWeather, wrongClocks, lastingHarm, majorityLost, clientStall, dumpStall, deploymentAmbush, deploymentCut})
}

// FaultKinds returns the names that a [Fault] may have.
func FaultKinds() (names []string) {
	for _, kind := range allKinds() {
		names = append(names, kind.name)
	}
	return slices.Compact(names)
}

// A strike is a fault as it happens.
type strike struct {
	*cluster
	dice    dice
	lasting time.Duration
	victim  *machine
}

func (c *cluster) inject(f Fault) {
	kind := kindNamed(f.Kind)
	if c.spares(kind) {
		return
	}
	f.For = min(f.For, c.scenario.duration-f.At+longestFault)
	s := strike{cluster: c, dice: newDice(f.Seed, "fault", 0), lasting: f.For}
	s.victim = oneOf(s.dice, c.machines...)
	if c.leader != nil && s.dice.percent(40) {
		s.victim = c.leader
	}
	if f.Node > 0 {
		s.victim = c.machines[(f.Node-1)%len(c.machines)]
	}
	c.tracef("fault: %s, for %v, aimed at %s", kind.name, f.For, s.victim.name)
	c.count(faultProbe(kind))
	c.timeline.fault(kind.name+", aimed at "+s.victim.name, c.now, f.For)
	if kind != badWeather {
		c.troubleFor(f.For)
	}
	kind.inject(s)
}

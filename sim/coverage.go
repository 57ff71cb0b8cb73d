package sim

import (
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/shardctl"
)

// Coverage says how often each probe was reached. A probe is a step of a protocol, a
// rare path, or a kind of fault; those that were never reached count zero.
type Coverage map[string]int

// Add counts another run in.
func (c Coverage) Add(other Coverage) {
	for name, n := range other {
		c[name] += n
	}
}

// Missed returns the probes that were never reached, in order.
func (c Coverage) Missed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(name string) bool { return c[name] > 0 })
}

// These probes are what only the simulator can see.
const (
	stoppedOnDiskError    = "log: a node stopped on a disk error"
	diskLost              = "members: a disk was lost"
	nodeRemoved           = "members: a removed node stopped"
	slotsMoved            = "move: slots changed their owner"
	installedDuringMove   = "move: a snapshot was installed during one"
	electedDuringMove     = "move: a leader was elected during one"
	lockBrokenDuringMove  = "move: a lock was broken during one"
	timedBesideWrongClock = "clock: expiry was timed beside a wrong clock"

	answeredAfterLoss  = "receipt: a write was answered after a lost try"
	stragglerAnswered  = "receipt: a straggler was answered after its caller"
	stragglerRefused   = "receipt: a straggler came too late"
	guessCorrected     = "receipt: a guess of the time was corrected"
	dumpedUnderFaults  = "dump: one was finished under faults"
	dumpedAcrossMove   = "dump: slots moved during one"
	dumpLostAView      = "dump: one lost a view"
	revisionOutdated   = "registry: a revision was outdated"
	tenantRefused      = "quota: a namespace was full under faults"
	evictedUnderFaults = "quota: a key was evicted under faults"
	evictedBesideLock  = "quota: a key was evicted beside a locked one"
	lossAnnounced      = "pubsub: a subscriber was told of a real loss"
	allowanceFilled    = "quota: a namespace was filled after healing"

	servedAfterWaiting = "blocking: a worker got a job after a long wait"
)

var ownProbes = []string{
	stoppedOnDiskError, diskLost, nodeRemoved, slotsMoved, installedDuringMove, electedDuringMove, lockBrokenDuringMove,
	timedBesideWrongClock, answeredAfterLoss, stragglerAnswered, stragglerRefused, guessCorrected, dumpedUnderFaults,
	dumpedAcrossMove, dumpLostAView, servedAfterWaiting, revisionOutdated, lossAnnounced, tenantRefused, evictedUnderFaults, evictedBesideLock, allowanceFilled,
}

var duringMove = map[*probe.Probe]string{
	probe.SnapshotInstalled: installedDuringMove, probe.Elected: electedDuringMove, probe.LockBroken: lockBrokenDuringMove,
}

func faultProbe(kind *faultKind) string   { return "fault: " + kind.name }
func ambushProbe(area probe.Area) string  { return string(area) + ": an ambush struck" }
func planProbe(kind shardctl.Kind) string { return "plan: " + string(kind) }
func outageProbe(way *breakage) string    { return "outage: served beside a node " + way.name }

func (c *cluster) count(what string) { c.happened[what]++ }

func (p *process) reach(at *probe.Probe) {
	p.reached[at]++
	if p.layout != nil && len(p.layout.Moves) > 0 && duringMove[at] != "" {
		p.count(duringMove[at])
	}
	p.checkDamageIsReal(at)
	p.springAmbush(at)
	if p.onStep != nil {
		p.onStep(at)
	}
}

func (c *cluster) coverage() Coverage {
	all := Coverage{}
	for _, name := range slices.Concat(ownProbes, disasterProbes, zoneProbes, coldProbes) {
		all[name] = 0
	}
	for _, name := range growthProbes {
		all[name] = 0
	}
	for _, p := range probe.All() {
		all[p.String()] = c.reached[p]
	}
	for _, kind := range allKinds() {
		if kind != clientStall { // which only a Program has
			all[faultProbe(kind)] = 0
		}
	}
	for _, area := range ambushAreas {
		all[ambushProbe(area)] = 0
	}
	for _, kind := range plannedChanges {
		all[planProbe(kind)] = 0
	}
	for _, way := range breakages {
		all[outageProbe(way)] = 0
	}
	if c.scenario.wrongClocks > 0 && c.timingIsPromised() {
		all[timedBesideWrongClock]++
	}
	all.Add(c.happened)
	return all
}

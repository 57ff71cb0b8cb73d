package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	checkDisaster = "recovery"
	// unrest is for how long the other faults go on while the operator recovers.
	unrest = 15 * time.Second
	// operatorPatience is how long the operator waits before recovering again.
	operatorPatience = 6 * time.Second
)

const (
	recoveredTwice  = "recovery: two nodes were given one confirmation"
	survivorLost    = "recovery: a survivor was lost during one"
	servedAstray    = "recovery: old members took a write while cut off"
	writeLost       = "recovery: an acknowledged write was lost"
	transactionTorn = "recovery: a transaction was torn"
)

var disasterProbes = []string{
	recoveredTwice, survivorLost, servedAstray, writeLost, transactionTorn, ambushProbe(probe.Recovery),
	lossProbe(recovery.NoLoss), lossProbe(recovery.RecentLoss), lossProbe(recovery.LossOfAll),
}

func lossProbe(loss recovery.Loss) string { return "recovery: a shard's loss was " + string(loss) }

// majorityLost is the one fault that excuses lost writes: those that a preview has named.
// Only the first of a run counts, and only for the store's own workload.
var majorityLost = &faultKind{"majority lost for good", func(s strike) {
	if s.archivist != nil && !s.archivist.stopped && s.disaster == nil {
		s.disaster = &disaster{strike: s}
	}
}}

// A disaster is the loss of some nodes for good, and an operator's recovery from it.
type disaster struct {
	strike
	// keeper is a node that holds data and survives. The operator recovers through it.
	keeper *machine
	// previews are those that the operator has confirmed.
	previews []recovery.Report
}

// drawDisaster favours the larger clusters, in which several nodes survive.
func (s *scenario) drawDisaster() {
	if d := newDice(s.seed, "disaster", 0); s.nodes > 1 && d.percent(min(10*s.nodes-15, 30)) {
		at := d.between(s.duration/20, s.duration/3).Truncate(time.Millisecond)
		s.faults = append(s.faults, Fault{Kind: majorityLost.name, At: at, Seed: d.Uint64()})
		s.sortFaults()
	}
}

// runWorkload runs the subject until the faults are to end. If a disaster is due, the
// archivist works until then, and the subject from the recovery on.
func (c *cluster) runWorkload() {
	duration := c.scenario.duration
	if _, own := c.subject.(*storeSubject); own && c.scenario.hasFault(majorityLost.name) {
		c.archivist = newArchivist(c)
		if c.runUntil(duration, func() bool { return c.disaster != nil }); c.disaster != nil {
			c.violate(checkDisaster, c.disaster.play())
		}
		c.archivist.stopped, c.disaster, c.healed = true, nil, false
		duration = max(duration-c.now, duration/4)
	}
	c.subject.start()
	c.runFor(duration)
}

func (s *scenario) hasFault(name string) bool {
	return slices.ContainsFunc(s.faults, func(f Fault) bool { return f.Kind == name })
}

// spares reports whether a fault is left out: the operator does nothing else during a
// disaster, and it ends in a calm.
func (c *cluster) spares(kind *faultKind) bool {
	return c.disaster != nil && (c.healed || !slices.Contains(faultKinds, kind) && !slices.Contains(ambushKinds, kind))
}

func (d *disaster) play() error {
	if !d.destroy() {
		return nil
	}
	usual := d.onStep
	defer func() { d.onStep = usual }()
	d.onStep = d.watchDebts
	d.plantAmbushes()
	d.recoverUntil(d.now + unrest)
	d.heal()
	if !d.recoverUntil(d.now + planBound) {
		return fmt.Errorf("the recovery does not end: %s", d.keeper.status().Waiting)
	}
	d.archivist.stopped = true
	d.runUntil(d.now+aftermath, func() bool { return d.archivist.writing == 0 })
	if d.current.number == 0 { // every group has kept its majority
		d.revive()
		return nil
	}
	for _, step := range []func() error{d.fenceOutsiders, d.replaceOutsiders, d.audit} {
		if err := step(); err != nil || d.failure != nil {
			return err
		}
	}
	return nil
}

// destroy strikes in the middle of a move or a transaction, after the survivors have been
// cut off for long enough to miss a part of it.
func (d *disaster) destroy() (ok bool) {
	fit := slices.DeleteFunc(d.members(), func(m *machine) bool { return !d.isCurrent(m) || m.dismissed || m.damaged || m.plan().Router })
	others := len(d.members()) - 1
	if d.layout == nil || len(fit) == 0 || others == 0 {
		return false
	}
	d.keeper = oneOf(d.dice, fit...)
	victims := slices.DeleteFunc(d.members(), func(m *machine) bool { return m == d.keeper })
	d.dice.Shuffle(others, func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	fewest := 1
	for fewest < others && !d.stopsAGroup(victims[:fewest]) {
		fewest++
	}
	victims = victims[:oneOf(d.dice, fewest, fewest, fewest, fewest, 1+d.dice.IntN(others))]

	step, roundTrips := oneOf(d.dice, probe.TxnDecide, probe.TxnApply, probe.TxnApply, probe.TxnApply), 0
	if d.dice.percent(50) && d.moveAKey() {
		roundTrips = 3
		step = oneOf(d.dice, probe.MoveChunk, probe.MoveFreeze, probe.MoveActivate, probe.MoveRelease, probe.MoveRelease, probe.MoveRelease)
	}
	seen := d.reached[step]
	d.runUntil(d.now+longestFault, func() bool { return d.reached[step] > seen })
	d.runFor(d.dice.between(0, time.Duration(roundTrips)*(d.scenario.latency+d.scenario.syncTime)))
	lag := oneOf(d.dice, 0, d.dice.spread(time.Millisecond, 2*time.Second))
	d.eachLink(func(from, to int, l *link) {
		if slices.Contains(victims, d.machines[from]) && !slices.Contains(victims, d.machines[to]) && d.dice.percent(80) {
			l.cutUntil = max(l.cutUntil, d.now+lag)
		}
	})
	d.troubleFor(lag)
	d.runFor(lag)

	for _, m := range victims {
		m.lose()
	}
	if d.scenario.wrongClocks > 0 { // they may now be the most
		d.scenario.wrongClocks = d.scenario.nodes
	}
	return true
}

func (c *cluster) stopsAGroup(victims []*machine) bool {
	return slices.ContainsFunc(c.layout.Groups, func(g layout.Group) bool {
		left := slices.DeleteFunc(slices.Clone(g.Voters), func(id wire.ReplicaID) bool {
			return slices.ContainsFunc(victims, func(m *machine) bool { return m.name == c.layout.Node(id.Node()).Name })
		})
		return len(left) <= len(g.Voters)/2
	})
}

func (d *disaster) moveAKey() (ok bool) {
	slot := sm.Slot([]byte(d.archivist.someKey()))
	others := slices.DeleteFunc(slices.Clone(d.layout.Shards()), func(g layout.Group) bool { return g.Slots.Has(slot) })
	if len(others) > 0 {
		d.change(shardctl.Change{Kind: shardctl.MoveSlots, First: max(slot-100, 0), Last: min(slot+100, slots.Count-1), Shard: int(oneOf(d.dice, others...).ID)})
	}
	return len(others) > 0
}

func (m *machine) lose() {
	m.tracef("%s is lost", m.name)
	m.broken, m.keptDown = true, true
	m.crash(true)
}

// plantAmbushes aims at the steps of the recovery, and may take one more survivor.
func (d *disaster) plantAmbushes() {
	another := func(s strike) {
		others := slices.DeleteFunc(d.members(), func(m *machine) bool { return m == d.keeper })
		if len(others) > 0 {
			s.count(survivorLost)
			oneOf(s.dice, others...).lose()
		}
	}
	steps := []*probe.Probe{probe.Halted, probe.Halted, probe.Drafted, probe.Mended, probe.Chartered, probe.Chartered, probe.Rebuilt, probe.Fenced}
	for range d.dice.IntN(5) {
		s := d.strike
		s.lasting = d.dice.spread(10*time.Millisecond, longestFault)
		harm := oneOf(d.dice, strike.crash, strike.crashSoon, strike.crashSoon, strike.blackout, strike.isolate, strike.isolate, another, another)
		d.ambushes = append(d.ambushes, &ambush{s, []*probe.Probe{oneOf(d.dice, steps...)}, harm})
	}
}

// recoverUntil does what the manual says, until nothing is left to recover.
func (d *disaster) recoverUntil(deadline time.Duration) (done bool) {
	for ; d.now < deadline && d.failure == nil; d.runFor(pollInterval) {
		preview, err := d.askRecovery(d.keeper, "")
		switch {
		case errors.Is(err, recovery.ErrNotNeeded):
			return true
		case err != nil:
			continue
		}
		d.tracef("the preview: %+v", preview)
		hasty := d.dice.percent(30)
		if !d.healed && !hasty && slices.ContainsFunc(d.members(), func(m *machine) bool { return slices.Contains(preview.Lost, m.name) && d.isCurrent(m) }) {
			continue
		}
		d.violate(checkDisaster, d.checkPreview(preview))
		d.confirm(preview)
	}
	return false
}

func (d *disaster) confirm(preview recovery.Report) {
	if d.dice.percent(10) {
		if _, err := d.askRecovery(d.keeper, "00000000"); err == nil {
			d.violate(checkDisaster, errors.New("a recovery took a wrong confirmation"))
		}
	}
	others := slices.DeleteFunc(d.members(), func(m *machine) bool { return m == d.keeper || m.running() == nil })
	raced := len(others) > 0 && d.dice.percent(60)
	if raced {
		p := oneOf(d.dice, others...).process
		d.count(recoveredTwice)
		d.after(d.dice.between(0, 2*d.scenario.latency), func() { p.node.Recover(preview.Confirmation, func(recovery.Report, error) {}) })
	}
	d.previews = append(d.previews, preview)
	mayHaveBegun := raced
	for deadline := d.now + operatorPatience; d.now < deadline && d.failure == nil; d.runFor(pollInterval) {
		if report, err := d.askRecovery(d.keeper, preview.Confirmation); !errors.Is(err, recovery.ErrPending) {
			d.tracef("the recovery: %+v (error: %v)", report, err)
			if errors.Is(err, recovery.ErrOutdated) && !mayHaveBegun { // so it excuses nothing
				d.previews = d.previews[:len(d.previews)-1]
			}
			break
		}
		mayHaveBegun = true
	}
	d.runFor(time.Second) // for the other survivors
}

// askRecovery asks for a preview, or confirms one.
func (d *disaster) askRecovery(m *machine, confirmation string) (report recovery.Report, err error) {
	p, answered := m.running(), false
	if p == nil {
		return report, recovery.ErrPending
	}
	err = recovery.ErrPending
	done := func(r recovery.Report, failure error) { report, err, answered = r, failure, true }
	if confirmation == "" {
		p.node.PreviewRecovery(done)
	} else {
		p.node.Recover(confirmation, done)
	}
	d.runUntil(d.now+recoveryBound, func() bool { return answered || p.dead })
	return report, err
}

// checkPreview requires each slot to have one owner, and no loss to be foreseen for a
// group whose founders are its voters, and mostly survive.
func (d *disaster) checkPreview(preview recovery.Report) error {
	free := slots.Set{slots.All}
	for _, g := range preview.Groups {
		if free.Intersect(g.Slots).Len() < g.Slots.Len() {
			return fmt.Errorf("the preview gives shard %d slots of another: %+v", g.Group, preview)
		}
		free = free.Without(g.Slots...)
		if known := d.layout.Group(g.Group); known != nil && known.Epoch == 1 && len(d.previews) == 0 && g.Loss != recovery.NoLoss {
			present := slices.DeleteFunc(slices.Clone(known.Voters), func(id wire.ReplicaID) bool {
				n := d.layout.Node(id.Node())
				return n.State == layout.Superseded || !slices.Contains(g.Copies, n.Name)
			})
			if len(present) > len(known.Voters)/2 {
				return fmt.Errorf("the preview foresees a loss for group %d, of which a majority survives: %+v", g.Group, g)
			}
		}
	}
	if len(free) > 0 {
		return fmt.Errorf("the preview gives the slots %v to nobody", free)
	}
	return nil
}

// revive brings back nodes that the cluster could do without.
func (d *disaster) revive() {
	for _, m := range d.machines {
		m.broken, m.keptDown = false, false
	}
	d.troubleFor(0)
	d.heal()
}

func (d *disaster) audit() error {
	// A machine that was being deployed into the old cluster gives that up only after a minute.
	if err := d.eventually(planBound, func() error { return d.awaitReady(d.members) }); err != nil {
		return err
	}
	if err := d.undisturbed(func() error { return d.archivist.audit(d.keeper, d.previews) }); err != nil {
		return err
	}
	for _, g := range d.previews[len(d.previews)-1].Groups[1:] {
		d.count(lossProbe(g.Loss))
	}
	return d.eventually(planBound, d.lacksReplicas)
}

func (d *disaster) lacksReplicas() error {
	m := d.layout
	for _, g := range m.Groups {
		holders := slices.DeleteFunc(slices.Clone(m.Nodes), func(n layout.Node) bool {
			return n.Router || n.State != layout.Active || n.Capacity > 0 || g.Pool != "" && n.Pool != g.Pool || n.Zone == m.Settings.StandbyZone
		})
		if len(g.Voters) < min(len(holders), m.Settings.Wanted(g.ID)) || g.Settled < g.Epoch {
			return fmt.Errorf("group %d does not get its replicas back: %+v", g.ID, g)
		}
	}
	return nil
}

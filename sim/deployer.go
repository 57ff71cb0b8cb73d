package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pool"
)

const checkDeployment = "deployment"

var (
	deploymentAmbush = &faultKind{"harm amid a deployment", func(s strike) {
		step := oneOf(s.dice, probe.Invited, probe.Enlisted, probe.Enlisted, probe.Sealed, probe.Sealed, probe.FoundedFromPool, probe.GrownFromPool)
		harm := oneOf(s.dice, strike.crash, strike.crashSoon, strike.blackout, strike.pause, strike.isolate, strike.blink)
		s.ambushes = append(s.ambushes, &ambush{s, []*probe.Probe{step}, harm})
	}}
	deploymentCut = &faultKind{"a deployment cut short", func(s strike) { s.deployer.cut = &s }}
)

// drawPool has the founders, the joiners or both start idle, in a share of the seeds.
func (s *scenario) drawPool() {
	d := newDice(s.seed, "the pool", 0)
	if !d.percent(25) {
		return
	}
	s.idleFounders = d.percent(75)
	if s.idleJoiners = !s.idleFounders || d.percent(75); s.scripted {
		return
	}
	for _, kind := range []*faultKind{deploymentAmbush, deploymentAmbush, deploymentAmbush, deploymentCut} {
		if d.percent(50) {
			s.faults = append(s.faults, Fault{Kind: kind.name, For: d.spread(50*time.Millisecond, longestFault).Truncate(time.Millisecond), Seed: d.Uint64()})
		}
	}
	s.sortFaults()
}

func (m *machine) startsIdle() bool {
	s := &m.scenario
	if m.index < s.founders && !m.rejoins {
		return s.idleFounders
	}
	return s.idleJoiners && m.index < s.nodes-s.routers
}

// A deployer is the operators who put idle nodes to work. They are impatient, and often
// get in each other's way.
type deployer struct {
	cluster *cluster
	dice    dice
	// cut, if set, befalls the next deployment of several machines.
	cut *strike
	// founded is the cluster of the first map that any node has adopted.
	founded uint64
	// placed holds the store IDs of every map so far, and refused those of the deployments
	// that were said to have no effect.
	placed, refused []uint64
}

func (d *deployer) start(c *cluster) {
	d.cluster, d.dice = c, newDice(c.scenario.seed, "deployer", 0)
	if c.scenario.idleFounders || c.scenario.idleJoiners {
		d.watch()
	}
}

func (d *deployer) watch() {
	c := d.cluster
	c.after(d.dice.spread(100*time.Millisecond, time.Second), d.watch)
	d.try()
	if d.dice.percent(40) {
		c.after(d.dice.between(0, 2*c.scenario.latency+c.scenario.syncTime), d.try)
	}
}

func (d *deployer) try() {
	p := oneOf(d.dice, d.cluster.machines...).running()
	if p == nil {
		return
	}
	p.node.WithPool(func(through *pool.Pool) {
		order, ok := d.order(through)
		if !ok {
			return
		}
		d.cutShort(p, order)
		var seats []founding.Seat
		seats = through.Deploy(order, func(err error) { d.judge(seats, err) })
		d.cluster.tracef("%s deploys %+v", p.name, seats)
	})
}

// order founds the cluster on all the founders, or grows it by whatever is free.
func (d *deployer) order(through *pool.Pool) (pool.Order, bool) {
	c := d.cluster
	o := pool.Order{Found: d.founded == 0, Shards: c.scenario.shards, Replicas: c.scenario.settings.Replicas}
	wanted := c.members()
	if o.Found {
		wanted = c.machines[:c.scenario.founders]
	}
	listed := through.Machines()
	for _, m := range wanted {
		if i := slices.IndexFunc(listed, func(card pool.Card) bool { return card.Addr == m.addr && card.Stage == pool.Free }); i >= 0 {
			o.Machines = append(o.Machines, listed[i])
		}
	}
	if o.Found {
		return o, len(o.Machines) == len(wanted)
	}
	return o, len(o.Machines) > 0 && !through.Idle()
}

// cutShort keeps the invitation from one machine, until the coordinator has crashed.
func (d *deployer) cutShort(coordinator *process, o pool.Order) {
	s, c := d.cut, d.cluster
	if s == nil || c.healed || len(o.Machines) < 2 {
		return
	}
	d.cut, s.victim = nil, coordinator.machine
	lasting := 4 * (c.scenario.latency + c.scenario.syncTime)
	l := &c.network.links[coordinator.index][c.byAddr[oneOf(s.dice, o.Machines...).Addr].index]
	l.cutUntil = max(l.cutUntil, c.now+lasting)
	c.after(lasting, s.crash)
}

func (d *deployer) judge(seats []founding.Seat, err error) {
	d.cluster.tracef("the deployment of %+v has ended: %v", seats, err)
	for _, s := range seats {
		if err != nil && !errors.Is(err, pool.ErrUndecided) {
			d.refused = append(d.refused, s.To)
		}
		if err == nil && !slices.Contains(d.placed, s.To) {
			d.cluster.violate(checkDeployment, fmt.Errorf("a deployment was done, but no map has had a place for %s", s.Name))
		}
	}
	d.checkRefusals()
}

// noteMap takes each map that a node has on its disk.
func (d *deployer) noteMap(m *layout.Map) {
	if d.founded == 0 {
		d.founded = m.Cluster
	}
	if m.Version == 1 && m.Cluster != d.founded {
		d.cluster.violate(checkDeployment, errors.New("a second cluster was founded"))
	}
	for _, n := range m.Nodes {
		if !slices.Contains(d.placed, n.Store) {
			d.placed = append(d.placed, n.Store)
			d.checkRefusals()
		}
	}
}

func (d *deployer) checkRefusals() {
	if slices.ContainsFunc(d.refused, func(store uint64) bool { return slices.Contains(d.placed, store) }) {
		d.cluster.violate(checkDeployment, errors.New("a deployment was refused, and yet gave a machine a place in the cluster"))
	}
}

package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	ballast = "ballast"
	// Sacks of ballast are enough to take a shard past any threshold that a seed draws.
	sacks, sackSize = 40, 600
	// somePool is the label of most nodes in a run with growth.
	somePool = "big"
)

// A growth is what a seed draws if it exercises growth. Nodes count by their index.
type growth struct {
	capacities []int64
	pools      []string
	// heaped is how many of the sacks share one slot.
	heaped int
}

var growthKinds = []*faultKind{
	{"split a shard", func(s strike) {
		s.change(shardctl.Change{Kind: shardctl.SplitShard, Shard: s.someShard(), Pool: oneOf(s.dice, "", somePool)})
	}},
	{"add a shard in a pool", func(s strike) { s.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1, Pool: somePool}) }},
	{"shrink", func(s strike) { s.change(drawShrink(s.dice)) }},
	{"tune splits", strike.tuneSplits},
}

func drawShrink(d dice) shardctl.Change {
	return shardctl.Change{Kind: shardctl.Shrink, KeepShards: oneOf(d, 0, 0, 2), KeepNodes: oneOf(d, 0, 0, 4)}
}

func drawSplitSize(d dice) int64 { return oneOf[int64](d, 3<<10, 3<<10, 6<<10, 12<<10, 40<<10) }

func (s *scenario) drawGrowth() {
	d := newDice(s.seed, "growth", 0)
	if !d.percent(30) {
		return
	}
	s.growth = &growth{}
	for range s.nodes {
		s.growth.capacities = append(s.growth.capacities, oneOf[int64](d, 0, 4<<10, 20<<10, 50<<10, 100<<10, 100<<10))
		s.growth.pools = append(s.growth.pools, oneOf(d, "", somePool, somePool, somePool))
	}
	s.settings.SplitPause = oneOf(d, 0, 3*time.Second, 6*time.Second)
	if d.percent(45) {
		s.clearTheWayForSplits(d)
		return
	}
	s.growth.heaped = oneOf(d, 0, sacks*3/4)
	s.settings.SplitSize, s.settings.SplitMaxShards = drawSplitSize(d), s.shards+oneOf(d, 0, 1, 2, 4)
	s.settings.SplitPool = oneOf(d, "", "", somePool)
	if !s.scripted {
		s.drawSeries(newDice(s.seed, "growth", 1), growthKinds)
		s.sortFaults()
	}
}

// clearTheWayForSplits lets many meet the faults. One plan runs at a time, so a busy
// operator would leave them few chances.
func (s *scenario) clearTheWayForSplits(d dice) {
	s.settings.SplitSize, s.settings.SplitMaxShards = oneOf[int64](d, 3<<10, 5<<10), s.shards+2+d.IntN(3)
	s.settings.MoveRate = max(s.settings.MoveRate, 64<<10)
	for i := range s.growth.capacities {
		s.growth.capacities[i] *= 4
	}
	if !s.scripted {
		s.faults = slices.DeleteFunc(s.faults, func(f Fault) bool { return slices.Contains(operationKinds, kindNamed(f.Kind)) })
	}
}

// labels returns a machine's pool and capacity.
func (m *machine) labels() (pool string, capacity int64) {
	if g := m.scenario.growth; g != nil && m.index < len(g.pools) {
		return g.pools[m.index], g.capacities[m.index]
	}
	return "", 0
}

func (s strike) tuneSplits() {
	settings := shardctl.Splitting{Size: new(oneOf(s.dice, 0, drawSplitSize(s.dice), drawSplitSize(s.dice))), MaxShards: new(2 + s.dice.IntN(7))}
	if p := s.victim.running(); p != nil && !s.healed {
		s.askController(p, control.ConfigureSplits(settings), router.Write, func([]byte) {})
	}
}

// A grower loads the cluster with ballast, and at times throws some off, so that shards
// pass their threshold and nodes their capacity.
type grower struct {
	*cluster
	dice dice
}

func newGrower(c *cluster) *grower {
	g := &grower{c, newDice(c.scenario.seed, "grower", 0)}
	c.surveyor.onSplit = g.cancelAtTimes
	return g
}

func (g *grower) cancelAtTimes() {
	if g.dice.percent(40) {
		g.after(g.dice.spread(time.Millisecond, 300*time.Millisecond), func() { strike{cluster: g.cluster, dice: g.dice}.onLastPlan(control.Cancel) })
	}
}

func (g *grower) sack(i int) string {
	if i < g.scenario.growth.heaped {
		return fmt.Sprint("{heap}", i)
	}
	return fmt.Sprint("sack", i)
}

func (g *grower) load(i int) request.Request {
	return requestIn(ballast, "SET %s %s", g.sack(i), strings.Repeat("x", sackSize))
}

func (g *grower) work() {
	if g.healed {
		return
	}
	g.after(g.dice.spread(30*time.Millisecond, 600*time.Millisecond), g.work)
	if p := oneOf(g.dice, g.machines...).running(); p != nil {
		i := g.dice.IntN(sacks)
		requests := []request.Request{g.load(i)}
		if g.dice.percent(15) {
			requests[0] = requestIn(ballast, "DEL %s", g.sack(i))
		}
		x := &exchange{process: p, requests: requests, done: func() { g.recordBytes(requests[0].Reply) }}
		x.start(tryTimeout)
	}
}

// concludeGrowth wants each split that is due made or truly explained, and then has the
// cluster change at peace, when sizes are known and so the checks of room are strict. It
// leaves splits off, so that the later checks find the cluster still.
func (c *cluster) concludeGrowth() error {
	if c.scenario.growth == nil && c.layout.Settings.SplitSize == 0 {
		return nil
	}
	d := newDice(c.scenario.seed, "growth", 2)
	if err := c.awaitSplits(); err != nil {
		return err
	}
	if c.scenario.growth != nil {
		if err := c.changeAtPeace(d); err != nil {
			return err
		}
	}
	err := c.eventually(recoveryBound, func() error {
		if p := oneOf(d, c.machines...).running(); c.layout.Settings.SplitSize == 0 {
			return nil
		} else if p != nil {
			c.askController(p, control.ConfigureSplits(shardctl.Splitting{Size: new(int64(0))}), router.Write, func([]byte) {})
		}
		return errors.New("splits cannot be turned off")
	})
	if err != nil {
		return err
	}
	return c.awaitRepair(planBound)
}

func (c *cluster) awaitSplits() error {
	if err := c.eventually(planBound, c.surveyor.overdue); err != nil {
		return err
	}
	return c.awaitRepair(planBound)
}

func (c *cluster) changeAtPeace(d dice) error {
	change := drawShrink(d)
	if d.percent(50) {
		change = shardctl.Change{Kind: oneOf(d, shardctl.DrainNode, shardctl.Rebalance), Node: oneOf(d, c.members()...).name}
	} else if d.percent(50) {
		if _, err := c.members()[0].ask(requestIn(ballast, "FLUSHDB")); err != nil {
			return err
		}
	}
	c.runFor(2 * sizeWindow)
	before, answered := c.surveyor.lastPlan, false
	c.withOverview(d, func(p *process, o *control.Overview) {
		plan, err := o.Plan(change, nil)
		if c.tracef("at peace: %v (error: %v)", plan, err); err != nil {
			answered = true
			return
		}
		c.dismiss(plan)
		c.count(planProbe(change.Kind))
		c.askController(p, o.Submit(plan), router.Write, func([]byte) { answered = true })
	})
	c.runUntil(c.now+3*adminTimeout, func() bool { return answered })
	if err := c.awaitSplits(); err != nil {
		return err
	}
	for _, p := range c.surveyor.plans {
		if p.ID > before && p.Change.Kind == shardctl.Shrink && p.State == shardctl.PlanDone &&
			slices.ContainsFunc(p.Steps, func(s shardctl.Step) bool { return s.State == shardctl.StepSkipped }) {
			return fmt.Errorf("a cluster at peace did not shrink as planned: %v", p)
		}
	}
	return nil
}

// hasNoPlace reports whether a lost folder stays in the map with good cause: its successor
// has another's replica of a shard, and no other node has room for its own.
func hasNoPlace(o *control.Overview, lost layout.Node) bool {
	successor, cramped := o.Map.NodeNamed(lost.Name), o.Cramped()
	return successor != nil && len(cramped) > 0 && !slices.ContainsFunc(o.Map.Groups, func(g layout.Group) bool {
		return g.ReplicaOn(lost.ID) != 0 && (g.ReplicaOn(successor.ID) == 0 || !slices.Contains(cramped, g.ID))
	})
}

// dismiss allows the cluster to remove the nodes that a plan does.
func (c *cluster) dismiss(plan shardctl.Plan) {
	for _, m := range c.machines {
		m.dismissed = m.dismissed || slices.ContainsFunc(plan.Steps, func(s shardctl.Step) bool { return s.Kind == shardctl.StepRemoveNode && s.Node == m.name })
	}
}

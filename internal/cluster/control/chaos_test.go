package control

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

var seeds = flag.Int("seeds", 60, "how many toy clusters to run")

func (c *toy) randomChange(m *layout.Map) shardctl.Change {
	name := func() string { return m.Nodes[c.rng.IntN(len(m.Nodes))].Name }
	first := c.rng.IntN(slots.Count)
	change := shardctl.Change{
		Kind: kinds[c.rng.IntN(len(kinds))], Count: 1 + c.rng.IntN(3), Shard: int(m.Groups[c.rng.IntN(len(m.Groups))].ID),
		First: first, Last: min(first+c.rng.IntN(3000), slots.Count-1), Node: name(),
	}
	if c.chance(2) {
		change.With = name()
	}
	if !c.chance(5) {
		change.Zone = m.Nodes[c.rng.IntN(len(m.Nodes))].Zone
	}
	return change
}

// mayLose reports whether every group would keep a majority if one more folder were lost.
func (c *toy) mayLose() bool {
	return c.whole() && !slices.ContainsFunc(c.machine.Map().Groups, func(g layout.Group) bool { return len(g.Voters) < 3 })
}

// disturb does one thing that an operator or bad luck might.
func (c *toy) disturb(lost map[*toyNode]bool) {
	n, m := c.nodes[c.rng.IntN(len(c.nodes))], c.machine.Map()
	switch roll := c.rng.IntN(20); {
	case roll < 8:
		if leader := c.groups[layout.Controller].leader; leader != nil {
			o := c.overview()
			if p, err := o.Plan(c.randomChange(m), nil); err == nil {
				c.send(func() { _, _ = c.apply(o.Submit(p)) })
			}
		}
	case roll < 11:
		_, _ = c.apply([]func(uint64) []byte{Pause, Resume, Cancel}[roll-8](c.machine.state.lastPlan))
	case roll < 14 && n.up:
		n.up = false
		c.after(1+c.rng.IntN(300), func() { c.restart(n) })
	case roll < 16 && n.up && m.Node(n.id) != nil && c.mayLose():
		n.up, lost[n] = false, true
		c.start(n.Name, n.Zone)
	case roll == 16 && len(m.Nodes) < 8:
		c.start(fmt.Sprint("n", len(c.nodes)+1), fmt.Sprint("z", c.rng.IntN(3)))
	}
}

func runChaos(t *testing.T, seed uint64) *toy {
	settings := layout.Settings{Replicas: []int{3, 1, 3, 5}[seed%4], ReplaceAfter: []time.Duration{0, 5 * time.Second, 15 * time.Second}[seed%3]}
	c := newToy(t, seed, founders(1+int(seed%7), 1+int(seed%5)), 1+int(seed%6), settings)
	lost := map[*toyNode]bool{}
	c.rough = true
	for range 80 {
		c.disturb(lost)
		c.run(time.Duration(c.rng.IntN(30)) * tick)
	}
	c.rough = false
	c.run(31 * time.Second)
	if p := unfinished(c.machine.state.plans); p != nil && p.State == shardctl.PlanPaused {
		c.must(Resume(p.ID))
	}
	c.until("the plan ends", 5*time.Minute, func() bool { return unfinished(c.machine.state.plans) == nil })
	// A lost folder's replicas can be made anew only where there is room.
	for _, n := range c.machine.Map().Nodes {
		if n.State == layout.Draining {
			c.change(shardctl.Change{Kind: shardctl.UndrainNode, Node: n.Name})
		}
	}
	for range 2 {
		c.join(fmt.Sprint("n", len(c.nodes)+1))
	}
	c.until("every group is whole", time.Minute, c.whole)
	c.run(4 * respreadAfter)
	m := c.machine.Map()
	if err := checkSpread(c.overview()); err != nil {
		t.Fatal(err)
	}
	for _, n := range m.Nodes {
		if truth := c.byID[n.ID]; n.State == layout.Superseded || lost[truth] || n.Addr != truth.Addr {
			t.Fatalf("%+v is left in the map", n)
		}
	}
	revision := c.machine.state.revision
	if c.run(5 * time.Second); c.machine.state.revision != revision || len(m.Moves) > 0 {
		t.Fatalf("the cluster does not come to rest: %+v", c.machine.Map())
	}
	return c
}

func TestEveryPlanEndsAndEveryGroupMends(t *testing.T) {
	ends := map[string]int{}
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, p := range runChaos(t, seed).machine.state.plans {
				ends[string(p.State)]++
				for _, step := range p.Steps {
					ends[fmt.Sprint(step.Kind, " ", step.State)]++
				}
			}
		})
	}
	t.Log(ends)
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(4) {
		if a, b := runChaos(t, seed).machine.Hash(), runChaos(t, seed).machine.Hash(); a != b {
			t.Errorf("seed %d ends in the states %x and %x", seed, a, b)
		}
	}
}

func newLargeToy(t testing.TB) *toy {
	return newToy(t, 1, founders(190, 3), 990, layout.Settings{Replicas: 3, ReplaceAfter: 5 * time.Second})
}

func (c *toy) growTo200() {
	for i := range 10 {
		c.start(fmt.Sprint("n", 191+i), fmt.Sprint("z", i%3))
	}
	c.run(3 * time.Second)
}

func TestTwoHundredNodesAndAThousandShards(t *testing.T) {
	c := newLargeToy(t)
	c.growTo200()
	for _, change := range []shardctl.Change{{Kind: shardctl.AddShards, Count: 10}, {Kind: shardctl.Rebalance}, {Kind: shardctl.RemoveNode, Node: "n1"}} {
		start := c.now
		p := c.change(change)
		t.Logf("%s: %d steps in %v", change, len(p.Steps), c.now-start)
	}
	for _, n := range c.nodes[30:60] {
		n.up = n.Zone != "z0"
	}
	c.until("ten dead nodes are replaced", time.Minute, c.whole)
	c.change(shardctl.Change{Kind: shardctl.Rebalance})

	m, held := c.machine.Map(), map[wire.NodeID]int{}
	for _, g := range m.Shards() {
		zones := map[string]bool{}
		for _, id := range g.Voters {
			zones[m.Node(id.Node()).Zone] = true
			held[id.Node()]++
		}
		if n := g.Slots.Len(); len(zones) != 3 || n != 16 && n != 17 {
			t.Fatalf("%+v is uneven", g)
		}
	}
	if len(m.Shards()) != 1000 || len(m.Nodes) != 199 || len(held) != 189 {
		t.Fatalf("%d shards on %d of %d nodes", len(m.Shards()), len(held), len(m.Nodes))
	}
}

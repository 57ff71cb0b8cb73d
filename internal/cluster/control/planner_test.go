package control

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// drawOverview draws a cluster whose replicas, leaders and slots lie anyhow. In a
// troubled one some nodes are routers, draining or silent.
func drawOverview(t *rapid.T, maxZones int, troubled bool) *Overview {
	s := &state{layout: &layout.Map{Machine: layout.StoreMachine, Settings: layout.Settings{Replicas: rapid.SampledFrom([]int{1, 3, 5}).Draw(t, "replicas")}}}
	m := s.layout
	o := &Overview{Map: m, Nodes: map[wire.NodeID]NodeHealth{}, Groups: map[wire.GroupID]GroupHealth{}}
	var holders []wire.NodeID
	for i, j := range founders(rapid.IntRange(1, 12).Draw(t, "nodes"), 1) {
		n, trouble := newNode(wire.NodeID(i+1), j), 0
		n.Zone = fmt.Sprint(rapid.IntRange(1, maxZones).Draw(t, "zone"))
		if troubled && i > 0 {
			trouble = rapid.IntRange(0, 12).Draw(t, "trouble")
		}
		if n.Router = trouble == 5; !n.Router {
			holders = append(holders, n.ID)
		}
		n.State = map[int]layout.NodeState{6: layout.Draining, 7: layout.Superseded}[trouble]
		m.Nodes, o.Nodes[n.ID] = append(m.Nodes, n), NodeHealth{Live: trouble != 7 && trouble != 8}
	}
	shards := rapid.IntRange(1, 20).Draw(t, "shards")
	for id := range wire.GroupID(shards + 1) {
		nodes := rapid.Permutation(holders).Draw(t, "holders")[:min(len(holders), m.Settings.Wanted(id))]
		s.appendGroup(id, nodes, slots.Range{})
		if i := slices.IndexFunc(nodes, func(id wire.NodeID) bool { return o.Nodes[id].Live }); i >= 0 {
			o.Groups[id] = GroupHealth{Leader: nodes[i]}
		}
	}
	o.lastGroup = s.lastGroup
	for start := 0; start < slots.Count; {
		r := slots.Range{Start: start, End: min(slots.Count, start+rapid.IntRange(1, 5000).Draw(t, "length"))}
		g := &m.Groups[rapid.IntRange(1, shards).Draw(t, "owner")]
		g.Slots, start = g.Slots.With(r), r.End
	}
	return o
}

func (o *Overview) open(n *layout.Node) bool {
	return !n.Router && n.State == layout.Active && o.Nodes[n.ID].Live
}

// carryOut returns the cluster after a plan, and fails on any step that breaks a rule.
func carryOut(t *rapid.T, o *Overview, p shardctl.Plan) *Overview {
	s := (&state{layout: o.Map, counters: counters{lastGroup: o.lastGroup, lastReplica: 1 << 20}}).draft()
	m := s.layout
	after := &Overview{Map: m, Nodes: o.Nodes, Groups: maps.Clone(o.Groups)}
	must := func(e edit) {
		if err := s.edit(e); err != nil {
			t.Fatalf("%v in %v", err, p)
		}
	}
	target := func(name string) wire.NodeID {
		if !o.open(m.NodeNamed(name)) {
			t.Fatalf("node %s is not open in %v", name, p)
		}
		return m.NodeNamed(name).ID
	}
	for _, step := range p.Steps {
		id := wire.GroupID(step.Shard)
		for _, touched := range groupsOf(step) {
			g := o.Map.Group(touched)
			if g != nil && step.Kind != shardctl.StepRemoveShard && 2*countLive(nodesOf(g.Voters), &planner{Overview: o}) <= len(g.Voters) {
				t.Fatalf("%v touches a dead group", step)
			}
		}
		switch step.Kind {
		case shardctl.StepAddShard:
			var nodes []wire.NodeID
			for _, name := range step.Nodes {
				nodes = append(nodes, target(name))
			}
			must(edit{kind: editAddShard, group: id, nodes: nodes})
			after.Groups[id] = GroupHealth{Leader: nodes[0]}
		case shardctl.StepRemoveShard:
			must(edit{kind: editRetire, group: id})
			must(edit{kind: editDropShard, group: id})
		case shardctl.StepMoveSlots:
			if slotsOf(step).Len() > 1024 || !o.Map.Group(id).Slots.Covers(slotsOf(step)) {
				t.Fatalf("%v is too large, or moves a slot again", step)
			}
			must(edit{kind: editStartMove, group: id, to: wire.GroupID(step.ToShard), slots: slotsOf(step)})
			must(edit{kind: editFinishMove, group: id, moved: true})
		case shardctl.StepMoveReplica, shardctl.StepDropReplica:
			nodes := without(nodesOf(m.Group(id).Voters), m.NodeNamed(step.Node).ID)
			if step.Kind == shardctl.StepMoveReplica {
				nodes = append(nodes, target(step.ToNode))
			} else if id != layout.Controller {
				t.Fatalf("%v leaves a shard short", step)
			}
			if 2*countLive(nodes, &planner{Overview: o}) <= len(nodes) {
				t.Fatalf("%v loses a majority", step)
			}
			must(edit{kind: editVoters, group: id, nodes: nodes})
			must(edit{kind: editSettle, group: id})
		case shardctl.StepLead:
			must(edit{kind: editLead, group: id, node: target(step.Node)})
			after.Groups[id] = GroupHealth{Leader: target(step.Node)}
		case shardctl.StepPrefer:
			must(edit{kind: editPrefer, zone: step.Zone})
		case shardctl.StepStandby:
			must(edit{kind: editStandby, zone: step.Zone})
		case shardctl.StepCopy:
			must(edit{kind: editCopies, group: id, nodes: []wire.NodeID{target(step.ToNode)}})
			must(edit{kind: editSettle, group: id})
		case shardctl.StepDrain:
			s.mark(step.Node, layout.Draining)
		case shardctl.StepUndrain:
			s.mark(step.Node, layout.Active)
		case shardctl.StepRemoveNode:
			must(edit{kind: editRemoveNode, node: m.NodeNamed(step.Node).ID})
		}
	}
	if err := checkMap(m); err != nil {
		t.Fatal(err)
	}
	after.lastGroup = s.lastGroup
	return after
}

func mustPlan(t *rapid.T, o *Overview, c shardctl.Change) (shardctl.Plan, *Overview) {
	p, err := o.Plan(c, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p, carryOut(t, o, p)
}

func countSteps(p shardctl.Plan, kind shardctl.StepKind) (n int) {
	for _, step := range p.Steps {
		if step.Kind == kind {
			n++
		}
	}
	return n
}

// loads returns how many shards each node holds and leads.
func (o *Overview) loads() (held, led []int) {
	held, led = make([]int, len(o.Map.Nodes)), make([]int, len(o.Map.Nodes))
	for _, g := range o.Map.Shards() {
		for _, id := range g.Voters {
			held[id.Node()-1]++
		}
		led[o.Groups[g.ID].Leader-1]++
	}
	return held, led
}

func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

// checkZones fails if a replica on an open node could go to a zone that has two fewer.
func checkZones(t *rapid.T, o *Overview, groups []layout.Group) {
	for _, g := range groups {
		crowd := map[string]int{}
		for _, id := range g.Voters {
			crowd[o.Map.Node(id.Node()).Zone]++
		}
		for _, id := range g.Voters {
			for _, to := range o.Map.Nodes {
				if from := o.Map.Node(id.Node()); o.open(from) && o.open(&to) && !votes(&g, to.ID) && crowd[to.Zone]+2 <= crowd[from.Zone] {
					t.Fatalf("group %d is in the zones %v, and node %s has room", g.ID, crowd, to.Name)
				}
			}
		}
	}
}

func TestAnyPlanKeepsTheRulesAndDoesWhatWasAsked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOverview(t, 4, true)
		name := rapid.Map(rapid.SampledFrom(o.Map.Nodes), func(n layout.Node) string { return n.Name })
		first := rapid.IntRange(0, slots.Count-1).Draw(t, "first")
		c := shardctl.Change{
			Count: rapid.IntRange(1, 5).Draw(t, "count"), Shard: rapid.IntRange(0, len(o.Map.Groups)).Draw(t, "shard"),
			First: first, Last: rapid.IntRange(first, slots.Count-1).Draw(t, "last"),
			Node: name.Draw(t, "node"), With: rapid.OneOf(rapid.Just(""), name).Draw(t, "with"),
			Zone: rapid.SampledFrom(o.Map.Nodes).Draw(t, "zone").Zone,
		}
		for _, c.Kind = range kinds {
			p, err := o.Plan(c, nil)
			if err != nil {
				continue
			}
			if again, _ := o.Plan(c, nil); again.String() != p.String() {
				t.Fatalf("planned %v, and then %v", p, again)
			}
			after := carryOut(t, o, p)
			m, shard := after.Map, wire.GroupID(c.Shard)
			var done bool
			switch n := m.NodeNamed(c.Node); c.Kind {
			case shardctl.AddShards:
				done = len(m.Groups) == len(o.Map.Groups)+c.Count
				checkZones(t, after, m.Groups[len(o.Map.Groups):])
			case shardctl.SplitShard:
				done = m.Group(o.lastGroup+1).Slots.Len() == o.Map.Group(shard).Slots.Len()/2
				checkZones(t, after, m.Groups[len(o.Map.Groups):])
			case shardctl.Shrink:
				done = len(m.Shards()) == 1 // There is room for anything.
			case shardctl.RemoveShard:
				done = m.Group(shard) == nil
			case shardctl.MoveSlots:
				done = m.Group(shard).Slots.Covers(slots.Range{Start: c.First, End: c.Last + 1})
			case shardctl.Rebalance:
				again, _ := mustPlan(t, after, c)
				done = len(again.Steps) == 0
				checkZones(t, after, m.Groups)
			case shardctl.DrainNode:
				done = n.State == layout.Draining && !holdsAny(m, n.ID)
			case shardctl.UndrainNode:
				done = n.State == layout.Active
			case shardctl.RemoveNode, shardctl.ReplaceNode:
				done = n == nil && !slices.ContainsFunc(o.Map.Groups, func(g layout.Group) bool {
					old, heir := o.Map.NodeNamed(c.Node), m.NodeNamed(c.With)
					if p.Change.With == "" || !votes(&g, old.ID) || votes(m.Group(g.ID), heir.ID) {
						return false
					}
					// Another node may have the replica only for the sake of the zones.
					others := (&planner{Overview: o}).votersByZone(&g)
					others[old.Zone]--
					added := m.Group(g.ID).Voters[len(g.Voters)-1]
					return others[m.Node(added.Node()).Zone] >= others[heir.Zone]
				})
			case shardctl.SwitchZone:
				done = m.Settings.PreferredZone == c.Zone &&
					!slices.ContainsFunc(m.Groups, func(g layout.Group) bool { return m.Node(after.Groups[g.ID].Leader).Zone != c.Zone })
				checkZones(t, after, m.Groups)
			case shardctl.StandbyZone:
				done = !slices.ContainsFunc(m.Groups, func(g layout.Group) bool {
					return votesOnStandby(m, &g) || len(g.Copies) != 1 || m.Node(g.Copies[0].Node()).Zone != c.Zone
				})
			case shardctl.TransferLeadership:
				done = after.Groups[shard].Leader == n.ID
			}
			if !done {
				t.Fatalf("%v leaves %+v", p, m)
			}
		}
	})
}

func TestRebalancingMovesTheFewestReplicasThatEvenTheNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOverview(t, 1, false)
		p, after := mustPlan(t, o, shardctl.Change{Kind: shardctl.Rebalance})
		before, _ := o.loads()
		held, _ := after.loads()
		if spread(held) > 1 {
			t.Fatalf("the nodes hold %v", held)
		}
		// No plan does better than to give the larger shares to the nodes that had most.
		slices.Sort(before)
		slices.Sort(held)
		fewest := 0
		for i := range held {
			fewest += max(0, before[i]-held[i])
		}
		if moved := countSteps(p, shardctl.StepMoveReplica); moved != fewest {
			t.Fatalf("moved %d replicas from %v, where %d would do", moved, before, fewest)
		}
	})
}

// Leaders are as even as can be if no chain of handovers joins two nodes that differ by two.
func TestRebalancingSpreadsLeaders(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		_, o := mustPlan(t, drawOverview(t, 3, false), shardctl.Change{Kind: shardctl.Rebalance})
		_, led := o.loads()
		for _, from := range o.Map.Nodes {
			reached := map[wire.NodeID]bool{from.ID: true}
			for range o.Map.Nodes {
				for _, g := range o.Map.Shards() {
					for _, id := range g.Voters {
						reached[id.Node()] = reached[id.Node()] || reached[o.Groups[g.ID].Leader]
					}
				}
			}
			for to, ok := range reached {
				if ok && led[to-1]+2 <= led[from.ID-1] {
					t.Fatalf("node %d could shed a leader to node %d: %v", from.ID, to, led)
				}
			}
		}
	})
}

func TestANewShardGoesToTheEmptiestNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOverview(t, 1, false)
		_, after := mustPlan(t, o, shardctl.Change{Kind: shardctl.AddShards, Count: 1})
		held, _ := o.loads()
		g := after.Map.Group(after.lastGroup)
		for _, id := range g.Voters {
			for _, other := range o.Map.Nodes {
				if !votes(g, other.ID) && held[other.ID-1] < held[id.Node()-1] {
					t.Fatalf("chose node %d of %v", id.Node(), held)
				}
			}
		}
	})
}

func TestAFoundedClusterIsBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, zones := rapid.IntRange(1, 15).Draw(t, "nodes"), rapid.IntRange(1, 4).Draw(t, "zones")
		shards, replicas := rapid.IntRange(1, 64).Draw(t, "shards"), rapid.SampledFrom([]int{1, 3, 5}).Draw(t, "replicas")
		joins := append(founders(nodes, zones), layout.Join{Name: "router", Router: true})
		m, err := Found(1, layout.StoreMachine, joins, shards, 1, layout.Settings{Replicas: replicas})
		if err != nil || checkMap(m) != nil {
			t.Fatal(err, checkMap(m))
		}
		o := &Overview{Map: m, Nodes: map[wire.NodeID]NodeHealth{}, Groups: map[wire.GroupID]GroupHealth{}}
		for _, n := range m.Nodes {
			o.Nodes[n.ID] = NodeHealth{Live: true}
		}
		for _, g := range m.Groups {
			o.Groups[g.ID] = GroupHealth{Leader: g.Founders[0].Node()}
			if len(g.Voters) != min(nodes, m.Settings.Wanted(g.ID)) || g.ID > 0 && !slices.Equal(g.Slots, slots.Set{g.FoundingSlots}) {
				t.Fatalf("%+v", g)
			}
		}
		if p, _ := mustPlan(t, o, shardctl.Change{Kind: shardctl.Rebalance}); len(p.Steps) > 0 {
			t.Fatal(p)
		}
		if held, led := o.loads(); zones == 1 && max(spread(held[:nodes]), spread(led[:nodes])) > 1 {
			t.Fatalf("the nodes hold %v and lead %v", held, led)
		}
	})
}

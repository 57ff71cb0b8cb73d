package control

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// maxPiece is the most slots that one step moves. A step starts over when its sender's
// leader changes, so this bounds the work that is lost.
const maxPiece = 1024

// Plan works out the steps of a change, or says why it cannot be made. It changes
// nothing, so on its own it is a dry run. A plan has no steps if there is nothing to do.
// slotBytes gives the sizes of the slots of the shards that [Overview.Measured] names, or is nil.
func (o *Overview) Plan(c shardctl.Change, slotBytes map[int]int64) (shardctl.Plan, error) {
	if err := checkNoPlan(o.Plans); err != nil {
		return shardctl.Plan{}, err
	}
	p := &planner{Overview: o, steps: []shardctl.Step{}, slotBytes: slotBytes}
	var err error
	// The plan keeps only the operands that count, which have all been checked.
	switch c.Kind {
	case shardctl.AddShards:
		c, err = shardctl.Change{Kind: c.Kind, Count: c.Count, Pool: c.Pool}, p.addShards(c.Count, c.Pool)
	case shardctl.SplitShard:
		c, err = shardctl.Change{Kind: c.Kind, Shard: c.Shard, Pool: c.Pool}, p.splitShard(c.Shard, c.Pool)
	case shardctl.Shrink:
		c, err = shardctl.Change{Kind: c.Kind, KeepShards: c.KeepShards, KeepNodes: c.KeepNodes}, p.shrink(c.KeepShards, c.KeepNodes)
	case shardctl.RemoveShard:
		c, err = shardctl.Change{Kind: c.Kind, Shard: c.Shard}, p.removeShard(c.Shard)
	case shardctl.MoveSlots:
		c, err = shardctl.Change{Kind: c.Kind, Shard: c.Shard, First: c.First, Last: c.Last}, p.moveSlots(c.First, c.Last, c.Shard)
	case shardctl.Rebalance:
		c, err = shardctl.Change{Kind: c.Kind, BySize: c.BySize}, p.rebalance(c.BySize)
	case shardctl.DrainNode, shardctl.RemoveNode:
		c = shardctl.Change{Kind: c.Kind, Node: c.Node}
		err = p.vacate(c)
	case shardctl.ReplaceNode:
		c = shardctl.Change{Kind: c.Kind, Node: c.Node, With: c.With}
		err = p.vacate(c)
	case shardctl.UndrainNode:
		c, err = shardctl.Change{Kind: c.Kind, Node: c.Node}, p.undrain(c.Node)
	case shardctl.TransferLeadership:
		c, err = shardctl.Change{Kind: c.Kind, Shard: c.Shard, Node: c.Node}, p.transferLeadership(c.Shard, c.Node)
	case shardctl.SwitchZone:
		c, err = shardctl.Change{Kind: c.Kind, Zone: c.Zone}, p.switchZone(c.Zone)
	case shardctl.StandbyZone:
		c, err = shardctl.Change{Kind: c.Kind, Zone: c.Zone}, p.setStandby(c.Zone)
	default:
		err = fmt.Errorf("%q is not a kind of change", c.Kind)
	}
	if err == nil {
		err = p.checkGroups()
	}
	if err != nil {
		return shardctl.Plan{}, err
	}
	return shardctl.Plan{Change: c, State: shardctl.PlanPlanned, Steps: p.steps, Warnings: append(p.warnings(), p.omissions...)}, nil
}

type planner struct {
	*Overview
	steps     []shardctl.Step
	slotBytes map[int]int64
	// gains are the bytes that each shard will gain or lose by moves of slots.
	gains map[wire.GroupID]int64
	// omissions are warnings about what the plan leaves undone.
	omissions []string
	// uncopied are the new shards for which the standby zone has no place.
	uncopied []int
}

func (p *planner) Live(id wire.NodeID) bool           { return p.Nodes[id].Live }
func (p *planner) Leader(id wire.GroupID) wire.NodeID { return p.Groups[id].Leader }
func (p *planner) Bytes(id wire.GroupID) int64        { return p.Groups[id].Report.Bytes + p.gains[id] }

func (p *planner) add(s shardctl.Step) {
	s.State = shardctl.StepWaiting
	p.steps = append(p.steps, s)
}

// groups returns the groups that a step works on.
func groupsOf(s shardctl.Step) []wire.GroupID {
	switch s.Kind {
	case shardctl.StepDrain, shardctl.StepUndrain, shardctl.StepRemoveNode, shardctl.StepPrefer, shardctl.StepStandby:
		return nil
	case shardctl.StepMoveSlots:
		return []wire.GroupID{wire.GroupID(s.Shard), wire.GroupID(s.ToShard)}
	}
	return []wire.GroupID{wire.GroupID(s.Shard)}
}

// checkGroups refuses steps that their groups could not carry out now.
func (p *planner) checkGroups() error {
	for _, step := range p.steps {
		for _, id := range groupsOf(step) {
			g := p.Map.Group(id)
			// An empty shard is deleted without its help, so a dead one can be got rid of.
			if g == nil || step.Kind == shardctl.StepRemoveShard {
				continue
			}
			if err := checkMajority(g, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkMajority says why a group cannot be counted on to agree on anything.
func checkMajority(g *layout.Group, facts placement.Facts) error {
	// While its members change, only a leader shows that enough of them are there.
	if !settled(g) {
		if facts.Leader(g.ID) == 0 {
			return fmt.Errorf("%s has no live majority: its replicas are changing, and it has no leader", phrase.Group(g.ID))
		}
		return nil
	}
	if live := countLive(nodesOf(g.Voters), facts); 2*live <= len(g.Voters) {
		return fmt.Errorf("%s has no live majority: %d of its %s can be reached", phrase.Group(g.ID), live, phrase.Count(len(g.Voters), "replica"))
	}
	return nil
}

func countLive(nodes []wire.NodeID, facts placement.Facts) (live int) {
	for _, id := range nodes {
		if facts.Live(id) {
			live++
		}
	}
	return live
}

func (p *planner) group(number int) (*layout.Group, error) {
	if g := p.Map.Group(wire.GroupID(number)); g != nil && int(g.ID) == number {
		return g, nil
	}
	return nil, errNoShard(number)
}

// shardIndex returns a shard's place among the shards, for a change to its slots.
func (p *planner) shardIndex(number int) (int, error) {
	if err := p.checkSlotsFree(); err != nil {
		return 0, err
	}
	i := slices.IndexFunc(p.Map.Shards(), func(g layout.Group) bool { return int(g.ID) == number })
	if i < 0 {
		return 0, errNoShard(number)
	}
	return i, nil
}

func (p *planner) checkSlotsFree() error {
	if p.Map.Machine != layout.StoreMachine {
		return errOneShard
	}
	if len(p.Map.Moves) > 0 {
		move := p.Map.Moves[0]
		return fmt.Errorf("a cancelled move of slots %s from shard %d to shard %d has yet to end, which needs a majority of both",
			move.Slots, move.From, move.To)
	}
	return nil
}

func (p *planner) node(name string) (*layout.Node, error) {
	if n := p.Map.NodeNamed(name); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}

// openNode returns a node that may be given replicas and leaders.
func (p *planner) openNode(name string) (*layout.Node, error) {
	n, err := p.node(name)
	switch {
	case err != nil:
		return nil, err
	case n.Router:
		return nil, errRouter(name)
	case n.State == layout.Draining:
		return nil, fmt.Errorf("node %s is draining", name)
	case !p.Live(n.ID):
		return nil, errSilent(name)
	}
	return n, nil
}

func errRouter(name string) error {
	return fmt.Errorf("node %s is a router, and holds no replicas", name)
}
func errSilent(name string) error { return fmt.Errorf("node %s is not answering", name) }

func namesOf(m *layout.Map, nodes []wire.NodeID) (names []string) {
	for _, id := range nodes {
		names = append(names, m.Node(id).Name)
	}
	return names
}

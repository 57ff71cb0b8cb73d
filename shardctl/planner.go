package shardctl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/layout"
	"github.com/patchouli/patchouli/internal/phrase"
	"github.com/patchouli/patchouli/internal/placement"
	"github.com/patchouli/patchouli/internal/slots"
	"github.com/patchouli/patchouli/internal/wire"
)

// maxPiece is the most slots that one step moves. A step starts over when its sender's
// leader changes, so this bounds the work that is lost.
const maxPiece = 1024

// Plan works out the steps of a change, or says why it cannot be made. It changes
// nothing, so on its own it is a dry run. A plan has no steps if there is nothing to do.
// slotBytes gives the sizes of the slots of the shards that [Overview.Measured] names, or is nil.
func (o *Overview) Plan(c Change, slotBytes map[int]int64) (Plan, error) {
	if err := checkNoPlan(o.Plans); err != nil {
		return Plan{}, err
	}
	p := &planner{Overview: o, steps: []Step{}, slotBytes: slotBytes}
	var err error
	// The plan keeps only the operands that count, which have all been checked.
	switch c.Kind {
	case AddShards:
		c, err = Change{Kind: c.Kind, Count: c.Count, Pool: c.Pool}, p.addShards(c.Count, c.Pool)
	case SplitShard:
		c, err = Change{Kind: c.Kind, Shard: c.Shard, Pool: c.Pool}, p.splitShard(c.Shard, c.Pool)
	case Shrink:
		c, err = Change{Kind: c.Kind, KeepShards: c.KeepShards, KeepNodes: c.KeepNodes}, p.shrink(c.KeepShards, c.KeepNodes)
	case RemoveShard:
		c, err = Change{Kind: c.Kind, Shard: c.Shard}, p.removeShard(c.Shard)
	case MoveSlots:
		c, err = Change{Kind: c.Kind, Shard: c.Shard, First: c.First, Last: c.Last}, p.moveSlots(c.First, c.Last, c.Shard)
	case Rebalance:
		c, err = Change{Kind: c.Kind, BySize: c.BySize}, p.rebalance(c.BySize)
	case DrainNode, RemoveNode:
		c = Change{Kind: c.Kind, Node: c.Node}
		err = p.vacate(c)
	case ReplaceNode:
		c = Change{Kind: c.Kind, Node: c.Node, With: c.With}
		err = p.vacate(c)
	case UndrainNode:
		c, err = Change{Kind: c.Kind, Node: c.Node}, p.undrain(c.Node)
	case TransferLeadership:
		c, err = Change{Kind: c.Kind, Shard: c.Shard, Node: c.Node}, p.transferLeadership(c.Shard, c.Node)
	case SwitchZone:
		c, err = Change{Kind: c.Kind, Zone: c.Zone}, p.switchZone(c.Zone)
	case StandbyZone:
		c, err = Change{Kind: c.Kind, Zone: c.Zone}, p.setStandby(c.Zone)
	default:
		err = fmt.Errorf("%q is not a kind of change", c.Kind)
	}
	if err == nil {
		err = p.checkGroups()
	}
	if err != nil {
		return Plan{}, err
	}
	return Plan{Change: c, State: PlanPlanned, Steps: p.steps, Warnings: append(p.warnings(), p.omissions...)}, nil
}

type planner struct {
	*Overview
	steps     []Step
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

func (p *planner) add(s Step) {
	s.State = StepWaiting
	p.steps = append(p.steps, s)
}

// groups returns the groups that a step works on.
func groupsOf(s Step) []wire.GroupID {
	switch s.Kind {
	case StepDrain, StepUndrain, StepRemoveNode, StepPrefer, StepStandby:
		return nil
	case StepMoveSlots:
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
			if g == nil || step.Kind == StepRemoveShard {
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

func (p *planner) owned() (owned []slots.Set) {
	for _, g := range p.Map.Shards() {
		owned = append(owned, g.Slots)
	}
	return owned
}

// transfer adds moves of slots, if the nodes have room for them.
func (p *planner) transfer(transfers []placement.Transfer) error {
	err := p.weigh(transfers)
	if err == nil {
		p.addTransfers(transfers)
	}
	return err
}

func (p *planner) addTransfers(transfers []placement.Transfer) {
	for _, t := range transfers {
		p.addMoves(p.shardAt(t.From), p.shardAt(t.To), t.Slots)
	}
}

func (p *planner) addMoves(from, to wire.GroupID, r slots.Range) {
	for first := r.Start; first < r.End; first += maxPiece {
		p.add(Step{Kind: StepMoveSlots, Shard: int(from), ToShard: int(to), First: first, Last: min(first+maxPiece, r.End) - 1})
	}
}

// addReplicaMoves takes a group's voters to where the board has them, each within its
// zone if it can, so that the group is no less spread on the way.
func (p *planner) addReplicaMoves(g *layout.Group, board *placement.Board) {
	before, after := nodesOf(g.Voters), board.Holders(g.ID)
	added := slices.DeleteFunc(slices.Clone(after), func(id wire.NodeID) bool { return slices.Contains(before, id) })
	removed := slices.DeleteFunc(before, func(id wire.NodeID) bool { return slices.Contains(after, id) })
	for _, anyZone := range [...]bool{false, true} {
		for _, from := range slices.Clone(removed) {
			if i := slices.IndexFunc(added, func(to wire.NodeID) bool { return anyZone || p.Map.Node(to).Zone == p.Map.Node(from).Zone }); i >= 0 {
				p.add(Step{Kind: StepMoveReplica, Shard: int(g.ID), Node: p.Map.Node(from).Name, ToNode: p.Map.Node(added[i]).Name})
				added, removed = without(added, added[i]), without(removed, from)
			}
		}
	}
}

func (p *planner) checkShardCount(added int) error {
	if have := len(p.Map.Shards()); added > layout.MaxShards-have {
		return fmt.Errorf("a cluster has at most %d shards, and this one has %d", layout.MaxShards, have)
	}
	return nil
}

func (p *planner) addShards(count int, pool string) error {
	if err := cmp.Or(p.checkSlotsFree(), p.checkShardCount(count)); err != nil {
		return err
	}
	if count < 1 {
		return errors.New("the number of shards to add must be at least 1")
	}
	transfers := placement.Grow(p.owned(), count)
	if err := p.weigh(transfers); err != nil {
		return err
	}
	board := placement.New(p.Map, p)
	for i := range count {
		id := p.lastGroup + wire.GroupID(1+i)
		if err := p.addShard(board, id, placement.Need{Pool: pool, Bytes: p.Bytes(id)}); err != nil {
			return err
		}
		p.reserveCopy(board, id)
	}
	p.addTransfers(transfers)
	return nil
}

func (p *planner) removeShard(number int) error {
	i, err := p.shardIndex(number)
	if err != nil {
		return err
	}
	if len(p.Map.Shards()) == 1 {
		return fmt.Errorf("shard %d is the last one", number)
	}
	if err := p.transfer(placement.Empty(p.owned(), i)); err != nil {
		return err
	}
	p.add(Step{Kind: StepRemoveShard, Shard: number})
	return nil
}

func (p *planner) moveSlots(first, last, number int) error {
	to, err := p.shardIndex(number)
	if err != nil {
		return err
	}
	if first < 0 || first > last || last >= slots.Count {
		return fmt.Errorf("%d-%d is not a range of the slots from 0 to %d", first, last, slots.Count-1)
	}
	var transfers []placement.Transfer
	for from, set := range p.owned() {
		for _, r := range set.Within(slots.Range{Start: first, End: last + 1}) {
			if from != to {
				transfers = append(transfers, placement.Transfer{From: from, To: to, Slots: r})
			}
		}
	}
	return p.transfer(transfers)
}

func (p *planner) rebalance(bySize bool) error {
	if err := p.checkSlotsFree(); err != nil && len(p.Map.Shards()) > 1 {
		return err
	}
	transfers := placement.Even(p.owned())
	if bySize {
		transfers = placement.BySize(p.owned(), p.slotBytes)
	}
	// Moves of replicas may make the room, for the next time.
	if err := p.transfer(transfers); err != nil {
		p.omissions = append(p.omissions, "the slots stay where they are, because "+err.Error())
	}
	board := placement.New(p.Map, p)
	board.SpreadReplicas()
	board.SpreadLeaders()
	for i := range p.Map.Groups {
		p.addReplicaMoves(&p.Map.Groups[i], board)
	}
	for _, g := range p.Map.Shards() {
		if leader := board.Leader(g.ID); leader != 0 && leader != p.Leader(g.ID) {
			p.add(Step{Kind: StepLead, Shard: int(g.ID), Node: p.Map.Node(leader).Name})
		}
	}
	return nil
}

// vacate drains a node, and removes it unless the change is only to drain it.
func (p *planner) vacate(c Change) error {
	n, err := p.node(c.Node)
	if err != nil {
		return err
	}
	if n.Router && c.Kind != RemoveNode {
		return errRouter(n.Name)
	}
	// The replicas of a lost folder are not the node's yet, and may have no other place to go.
	if slices.ContainsFunc(p.Map.Nodes, func(old layout.Node) bool { return old.Name == n.Name && old.State == layout.Superseded }) {
		return errRefilling(n.Name)
	}
	var heir wire.NodeID
	if c.With != "" {
		with, err := p.openNode(c.With)
		if err != nil {
			return err
		}
		if with == n {
			return fmt.Errorf("node %s cannot replace itself", n.Name)
		}
		heir = with.ID
	}
	if n.State == layout.Active && !n.Router {
		p.add(Step{Kind: StepDrain, Node: n.Name})
	}
	board := placement.New(p.Map, p)
	for i := range p.Map.Groups {
		g := &p.Map.Groups[i]
		if copied(g, n.ID) {
			p.moveCopy(board, g, n, heir)
		} else if votes(g, n.ID) {
			if err := p.evict(board, g, n, heir, c.Kind != ReplaceNode); err != nil {
				return err
			}
		}
	}
	if c.Kind != DrainNode {
		p.add(Step{Kind: StepRemoveNode, Node: n.Name})
	}
	return nil
}

// evict moves a group's voter off a node: to the heir, unless that would harm its zones.
// With mayShrink, the controller does without one that has nowhere to go.
func (p *planner) evict(board *placement.Board, g *layout.Group, n *layout.Node, heir wire.NodeID, mayShrink bool) error {
	if err := checkMajority(g, p); err != nil {
		return err
	}
	to := board.PickOr(g.ID, n.ID, heir)
	switch rest := without(board.Holders(g.ID), n.ID); {
	case to != 0:
		p.add(Step{Kind: StepMoveReplica, Shard: int(g.ID), Node: n.Name, ToNode: p.Map.Node(to).Name})
	case len(rest) > 0 && 2*countLive(rest, p) <= len(rest):
		return fmt.Errorf("%s would lose its majority without node %s, and no other node can take that replica", phrase.Group(g.ID), n.Name)
	case g.ID == layout.Controller && mayShrink && len(rest) > 0:
		p.add(Step{Kind: StepDropReplica, Node: n.Name})
	case board.Cramped(g.ID):
		return fmt.Errorf("%s would be short of replicas: no other node%s has room for the one on node %s, so add a node first", phrase.Group(g.ID), phrase.InPool(g.Pool), n.Name)
	default:
		return fmt.Errorf("%s would be short of replicas: no other node can take the one on node %s, so add a node first", phrase.Group(g.ID), n.Name)
	}
	board.Move(g.ID, n.ID, to)
	return nil
}

func (p *planner) undrain(name string) error {
	n, err := p.node(name)
	if err == nil && n.State == layout.Draining {
		p.add(Step{Kind: StepUndrain, Node: name})
	}
	return err
}

func (p *planner) transferLeadership(number int, name string) error {
	g, err := p.group(number)
	if err != nil {
		return err
	}
	n, err := p.openNode(name)
	if err != nil {
		return err
	}
	if err := p.checkLeaderStays(g, n); err != nil {
		return err
	}
	if !votes(g, n.ID) {
		return errNoReplica(name, g)
	}
	if p.Leader(g.ID) != n.ID {
		p.add(Step{Kind: StepLead, Shard: number, Node: name})
	}
	return nil
}

func errRefilling(name string) error {
	return fmt.Errorf("node %s is still being refilled after it lost its folder", name)
}

func errNoReplica(name string, g *layout.Group) error {
	return fmt.Errorf("node %s holds no replica of %s", name, phrase.Group(g.ID))
}

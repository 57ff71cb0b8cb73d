package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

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
		p.add(shardctl.Step{Kind: shardctl.StepMoveSlots, Shard: int(from), ToShard: int(to), First: first, Last: min(first+maxPiece, r.End) - 1})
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
				p.add(shardctl.Step{Kind: shardctl.StepMoveReplica, Shard: int(g.ID), Node: p.Map.Node(from).Name, ToNode: p.Map.Node(added[i]).Name})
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
	p.add(shardctl.Step{Kind: shardctl.StepRemoveShard, Shard: number})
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
			p.add(shardctl.Step{Kind: shardctl.StepLead, Shard: int(g.ID), Node: p.Map.Node(leader).Name})
		}
	}
	return nil
}

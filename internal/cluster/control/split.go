package control

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// An obstacle is a refusal that has an outcome of its own in the record of splits.
type obstacle struct {
	outcome shardctl.SplitOutcome
	error
}

func obstaclef(outcome shardctl.SplitOutcome, format string, args ...any) error {
	return obstacle{outcome, fmt.Errorf(format, args...)}
}

func outcomeOf(err error) shardctl.SplitOutcome {
	if o, ok := errors.AsType[obstacle](err); ok {
		return o.outcome
	}
	return shardctl.SplitUnavailable
}

func (p *planner) splitShard(number int, pool string) error {
	i, err := p.shardIndex(number)
	if err != nil {
		return err
	}
	g := &p.Map.Shards()[i]
	half := placement.Halve(g.Slots, func(slot int) int64 { return p.slotBytes[slot] })
	if p.slotBytes == nil {
		half.Bytes, half.Total = p.Bytes(g.ID)/2, p.Bytes(g.ID)
	}
	return p.split(g, half, pool, placement.New(p.Map, p))
}

// split gives a half of a shard to a new one. If it fails, the board is as it was.
func (p *planner) split(g *layout.Group, half layout.Half, pool string, board *placement.Board) error {
	if half.Slots.Len() == 0 {
		return obstaclef(shardctl.SplitIndivisible, "shard %d has %s, and a slot is never split", g.ID, phrase.Count(g.Slots.Len(), "slot"))
	}
	if err := cmp.Or(p.checkShardCount(1), checkMajority(g, p), p.checkShares(g, half)); err != nil {
		return err
	}
	// The old shard's nodes give up each piece as soon as it has moved.
	board.Grow(g.ID, -half.Bytes)
	id, need := p.lastGroup+1, placement.Need{Pool: cmp.Or(pool, g.Pool), Bytes: half.Bytes}
	err := p.addShard(board, id, need)
	// Another pool is the operator's choice, with whatever zones it has.
	if err == nil && need.Pool == g.Pool {
		if err = p.checkAsSafe(board, id, g); err != nil {
			board.Unplace(id)
		}
	}
	if err != nil {
		board.Grow(g.ID, half.Bytes)
		return err
	}
	p.reserveCopy(board, id)
	for _, r := range g.Slots.Within(half.Slots) {
		p.addMoves(g.ID, id, r)
	}
	return nil
}

// checkAsSafe refuses a new shard that would be in fewer zones than the old one.
func (p *planner) checkAsSafe(board *placement.Board, id wire.GroupID, old *layout.Group) error {
	zones := func(nodes []wire.NodeID) int {
		set := map[string]bool{}
		for _, id := range nodes {
			set[p.Map.Node(id).Zone] = true
		}
		return len(set)
	}
	voters := nodesOf(old.Voters)
	switch have := zones(board.Holders(id)); {
	case have >= zones(voters) && (len(old.Copies) == 0 || board.PickCopy(id) != 0):
		return nil
	case countLive(nodesOf(old.Replicas()), p) < len(old.Replicas()):
		return fmt.Errorf("a new shard would be in fewer zones than shard %d, while a node of that is not answering", old.ID)
	}
	return obstaclef(shardctl.SplitNoRoom, "a new shard would be in fewer zones than shard %d: in one, no node can take it", old.ID)
}

// checkShares refuses a split after which writes would be refused that are taken now.
func (p *planner) checkShares(g *layout.Group, half layout.Half) error {
	over := func(bytes int64, served int) bool {
		return float64(bytes) > float64(p.Map.Quota.Bytes)*float64(served)/slots.Count
	}
	all, moved := g.Slots.Len(), g.Slots.Len()/2
	if p.Map.Quota.Bytes > 0 && !over(half.Total, all) && (over(half.Bytes, moved) || over(half.Total-half.Bytes, all-moved)) {
		return obstaclef(shardctl.SplitOverQuota, "one half of shard %d would be past its share of the quota, so raise that first", g.ID)
	}
	return nil
}

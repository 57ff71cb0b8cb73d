package control

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// shrink first finds the nodes that can go, since small shards pack best, and then the
// shards that can be merged on the rest. Only the shards that stay have their replicas
// moved: the others leave their nodes by being merged.
func (p *planner) shrink(keepShards, keepNodes int) error {
	if keepShards < 0 || keepShards > layout.MaxShards || keepNodes < 0 || keepNodes > layout.MaxNodes {
		return fmt.Errorf("the shards to keep must be from 0 to %d, and the nodes from 0 to %d", layout.MaxShards, layout.MaxNodes)
	}
	if err := p.checkAtRest(); err != nil {
		return err
	}
	board := placement.New(p.Map, p)
	board.KeepHeadroom()
	gone := board.Vacate(func(id wire.NodeID) bool { return p.spare(board, id, keepNodes) })
	if full := board.Overfull(); full != 0 {
		p.omissions = append(p.omissions, "nodes with room stay, because node "+p.Map.Node(full).Name+" is more than three quarters full")
	}
	merges := board.Merges(max(1, keepShards), p.mergedLimit())

	for _, name := range namesOf(p.Map, gone) {
		p.add(shardctl.Step{Kind: shardctl.StepDrain, Node: name})
	}
	for i := range p.Map.Groups {
		g := &p.Map.Groups[i]
		if !slices.ContainsFunc(merges, func(m placement.Merge) bool { return m.From == g.ID }) {
			p.addReplicaMoves(g, board)
		}
	}
	for _, m := range merges {
		for _, r := range p.Map.Group(m.From).Slots {
			p.addMoves(m.From, m.To, r)
		}
		p.add(shardctl.Step{Kind: shardctl.StepRemoveShard, Shard: int(m.From)})
	}
	for _, name := range namesOf(p.Map, gone) {
		p.add(shardctl.Step{Kind: shardctl.StepRemoveNode, Node: name})
	}
	return nil
}

// mergedLimit is the most bytes that a merged shard may have. It must double before it is
// split again.
func (p *planner) mergedLimit() int64 {
	if size := p.Map.Settings.SplitSize; size > 0 {
		return max(1, size/2)
	}
	return math.MaxInt64
}

// spare reports whether the cluster would still have the nodes to keep, those that new
// shards need, and those that splits need in their pool.
func (p *planner) spare(board *placement.Board, id wire.NodeID, keep int) bool {
	settings, open, inPool := p.Map.Settings, 0, 0
	pool := p.Map.Node(id).Pool
	for _, n := range p.Map.Nodes {
		if board.Open(n.ID) {
			if open++; n.Pool == pool {
				inPool++
			}
		}
	}
	forSplits := settings.SplitSize > 0 && pool != "" && pool == settings.SplitPool
	return open > max(keep, settings.Replicas) && (!forSplits || inPool > settings.Replicas)
}

var errNotAtRest = errors.New("only a cluster that is whole can shrink")

// checkAtRest refuses to judge what is needed while sizes are unknown or repairs are due.
func (p *planner) checkAtRest() error {
	for _, n := range p.Map.Nodes {
		switch {
		case n.State == layout.Superseded:
			return fmt.Errorf("%w: %w", errNotAtRest, errRefilling(n.Name))
		case !p.Live(n.ID) && holdsAny(p.Map, n.ID):
			return fmt.Errorf("%w: %w", errNotAtRest, errSilent(n.Name))
		}
	}
	for i := range p.Map.Groups {
		switch g := &p.Map.Groups[i]; {
		case p.Leader(g.ID) == 0:
			return fmt.Errorf("%w: %s has no leader", errNotAtRest, phrase.Group(g.ID))
		case !settled(g) || g.Retiring || moveOf(p.Map, g.ID) != nil:
			return fmt.Errorf("%w: %s is still changing", errNotAtRest, phrase.Group(g.ID))
		}
	}
	return nil
}

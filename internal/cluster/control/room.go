package control

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// Measured returns the shards whose slots' sizes [Overview.Plan] should be given for a change.
func (o *Overview) Measured(c shardctl.Change) (shards []wire.GroupID) {
	for _, g := range o.Map.Shards() {
		split := c.Kind == shardctl.SplitShard && int(g.ID) == c.Shard && o.Groups[g.ID].Leader != 0
		if o.Map.Machine == layout.StoreMachine && (split || c.Kind == shardctl.Rebalance && c.BySize) {
			shards = append(shards, g.ID)
		}
	}
	return shards
}

// Cramped returns the shards that repair would give a replica, but for room or pools.
func (o *Overview) Cramped() (shards []wire.GroupID) {
	var board *placement.Board
	for _, g := range o.Map.Shards() {
		lacks := len(g.Voters) < o.Map.Settings.Replicas || slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool {
			return isLost(o.Map, o.Map.Node(id.Node()), o.Nodes[id.Node()].Silence)
		})
		if !lacks || g.Retiring || !settled(&g) {
			continue
		}
		if board == nil {
			board = placement.New(o.Map, &planner{Overview: o})
		}
		if board.Pick(g.ID, 0) == 0 && board.Cramped(g.ID) {
			shards = append(shards, g.ID)
		}
	}
	return shards
}

// bytesIn returns the size of some of a shard's slots. Unless they have been measured, it
// takes all its slots to be alike.
func (p *planner) bytesIn(g *layout.Group, r slots.Range) (bytes int64) {
	if p.slotBytes == nil {
		return shareOf(p.Groups[g.ID].Report.Bytes, r, g.Slots)
	}
	for slot := r.Start; slot < r.End; slot++ {
		bytes += max(0, p.slotBytes[slot])
	}
	return bytes
}

func shareOf(bytes int64, part slots.Range, all slots.Set) int64 {
	return int64(float64(bytes) * float64(part.Len()) / float64(max(1, all.Len())))
}

// shardAt returns the shard at an index of a transfer. Those past the shards are to be added.
func (p *planner) shardAt(i int) wire.GroupID {
	shards := p.Map.Shards()
	if i < len(shards) {
		return shards[i].ID
	}
	return p.lastGroup + wire.GroupID(1+i-len(shards))
}

// weigh makes Bytes answer as it will after some transfers, unless those would fill a
// node past its capacity.
func (p *planner) weigh(transfers []placement.Transfer) error {
	gains := map[wire.GroupID]int64{}
	for _, t := range transfers {
		bytes := p.bytesIn(&p.Map.Shards()[t.From], t.Slots)
		gains[p.shardAt(t.From)] -= bytes
		gains[p.shardAt(t.To)] += bytes
	}
	held, gained := map[wire.NodeID]int64{}, map[wire.NodeID]int64{}
	for _, g := range p.Map.Shards() {
		for _, id := range g.Replicas() {
			held[id.Node()] += p.Bytes(g.ID)
			gained[id.Node()] += gains[g.ID]
		}
	}
	for _, n := range p.Map.Nodes {
		if excess := held[n.ID] + gained[n.ID] - n.Capacity; n.Capacity > 0 && gained[n.ID] > 0 && excess > 0 {
			return fmt.Errorf("node %s has no room for the slots: it would be about %d bytes past its capacity", n.Name, excess)
		}
	}
	p.gains = gains
	return nil
}

// addShard places a new shard. If it fails, the board is as it was.
func (p *planner) addShard(board *placement.Board, id wire.GroupID, need placement.Need) error {
	var active, inPool, live int
	for _, n := range p.Map.Nodes {
		if n.Router || n.State != layout.Active || p.Map.Settings.OnStandby(&n) {
			continue
		}
		if active++; layout.InPool(need.Pool, &n) {
			if inPool++; p.Live(n.ID) {
				live++
			}
		}
	}
	replicas := max(1, min(p.Map.Settings.Replicas, active))
	board.Place(id, replicas, need)
	holders := leaderFirst(board, id)
	if len(holders) == replicas {
		p.add(shardctl.Step{Kind: shardctl.StepAddShard, Shard: int(id), Nodes: namesOf(p.Map, holders), Pool: need.Pool, Bytes: need.Bytes})
		return nil
	}
	board.Unplace(id)
	short := "a new shard would be short of replicas: it needs " + phrase.Count(replicas, "node")
	switch {
	case need.Pool != "" && inPool < replicas:
		return obstaclef(shardctl.SplitNoRoom, "%s, and pool %.64q has %d", short, need.Pool, inPool)
	case live < replicas:
		return fmt.Errorf("%s, and only %d can take one now", short, live)
	}
	return obstaclef(shardctl.SplitNoRoom, "%s with room for %d bytes, and only %d can take one now", short, need.Bytes, len(holders))
}

// mayInherit reports whether a new folder may have a replica of the lost one with its name.
// It need not have room, as long as it is no smaller: that is how things stood before.
func (r *review) mayInherit(g *layout.Group, n, lost *layout.Node) bool {
	return r.board().Suits(g.ID, n.ID) || layout.InPool(g.Pool, n) && lost.Capacity > 0 && n.Capacity >= lost.Capacity
}

// awaitRoom keeps a move of a replica waiting while other steps may yet make room for it.
func (r *review) awaitRoom(step *shardctl.Step, g *layout.Group, to wire.NodeID) (shardctl.StepState, error) {
	running := func(s shardctl.Step) bool { return s.State == shardctl.StepRunning }
	if slices.ContainsFunc(unfinished(r.draft.plans).Steps, running) || r.waited(wait{forRoom, g.ID, to}) < sizesSettle {
		return shardctl.StepWaiting, nil
	}
	return shardctl.StepSkipped, fmt.Errorf("node %s has no room for the replica, or has left its pool", step.ToNode)
}

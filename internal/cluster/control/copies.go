package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

var errNoCopy = errors.New("it has no copy that is live and has caught up")

// setCopies keeps the replicas that are on those nodes, leaving ones too, and makes new
// ones on the rest. A group has one copy, and two while that moves.
func (s *state) setCopies(g *layout.Group, nodes []wire.NodeID) error {
	if len(nodes) > 2 || len(nodes) == 2 && nodes[0] == nodes[1] {
		return fmt.Errorf("%s must have at most two copies, on different nodes", phrase.Group(g.ID))
	}
	for _, id := range nodes {
		switch n := s.layout.Node(id); {
		case n == nil:
			return errNodeGone
		case votes(g, id), g.ReplicaOn(id) == 0 && (n.Router || n.State != layout.Active):
			return fmt.Errorf("node %s takes no copy of %s", n.Name, phrase.Group(g.ID))
		}
	}
	s.setMembers(g, g.Voters, s.replicasOn(g, nodes))
	return nil
}

func copied(g *layout.Group, node wire.NodeID) bool { return slices.Contains(nodesOf(g.Copies), node) }

// belongs reports whether a copy is where it may stay.
func belongs(m *layout.Map, g *layout.Group, id wire.ReplicaID) bool {
	n := m.Node(id.Node())
	return m.Settings.OnStandby(n) && n.State == layout.Active && layout.InPool(g.Pool, n)
}

func keepsUp(report layout.GroupReport, id wire.ReplicaID) bool {
	return slices.ContainsFunc(report.Lag, func(lag layout.Lag) bool { return lag.Replica == id && lag.Current })
}

func (r *review) current(g *layout.Group, id wire.ReplicaID) bool {
	return r.Live(id.Node()) && keepsUp(r.driver.report(g.ID), id)
}

// tendCopies gives each group one copy in the standby zone, and no other. A group adds a
// copy without waiting for its data, so that a slow link holds up no repair of a voter.
func (r *review) tendCopies() {
	if r.m.Settings.StandbyZone == "" && !slices.ContainsFunc(r.m.Groups, func(g layout.Group) bool { return len(g.Copies) > 0 }) {
		return
	}
	r.anticipateMoves()
	planned, filling := r.plannedHeirs(), r.filling()
	for i := range r.m.Groups {
		g := &r.m.Groups[i]
		if g.Retiring || !settled(g) || !r.working(g) {
			continue
		}
		kept, added := r.nextCopies(g, planned[g.ID])
		nodes := nodesOf(kept)
		if leader := r.Leader(g.ID); added != 0 && max(filling[added], filling[leader]) < maxCopies {
			nodes = append(nodes, added)
			filling[added]++
			filling[leader]++
			r.board().AddCopy(g.ID, added)
		}
		if !slices.Equal(nodes, nodesOf(g.Copies)) {
			r.do(edit{kind: editCopies, group: g.ID, nodes: nodes})
		}
	}
}

// anticipateMoves gives the board's shards the sizes that the plan will leave them, since a
// new shard is still empty when it gets its copy.
func (r *review) anticipateMoves() {
	p := unfinished(r.draft.plans)
	if p == nil || !slices.ContainsFunc(r.m.Groups, func(g layout.Group) bool { return len(g.Copies) == 0 }) {
		return
	}
	for _, step := range p.Steps {
		if step.Kind != shardctl.StepMoveSlots || hasEnded(step) {
			continue
		}
		if from, to := r.m.Group(wire.GroupID(step.Shard)), r.m.Group(wire.GroupID(step.ToShard)); from != nil && to != nil {
			bytes := shareOf(r.Bytes(from.ID), slotsOf(step), from.Slots)
			r.board().Grow(from.ID, -bytes)
			r.board().Grow(to.ID, bytes)
		}
	}
}

// nextCopies returns the copies that a group should keep, and a node for one more or zero.
// A copy that is out of place stays until its successor has caught up.
func (r *review) nextCopies(g *layout.Group, planned []wire.NodeID) (kept []wire.ReplicaID, added wire.NodeID) {
	where := func(keep func(wire.ReplicaID, *layout.Node) bool) []wire.ReplicaID {
		return slices.DeleteFunc(slices.Clone(g.Copies), func(id wire.ReplicaID) bool {
			n := r.m.Node(id.Node())
			return n.State == layout.Superseded || !keep(id, n)
		})
	}
	// A plan may be about to give one a vote.
	awaited := func(_ wire.ReplicaID, n *layout.Node) bool { return slices.Contains(planned, n.ID) }
	if r.m.Settings.StandbyZone == "" {
		return where(awaited), 0
	}
	placed := where(func(id wire.ReplicaID, n *layout.Node) bool { return belongs(r.m, g, id) && !r.lost(n) })
	if i := slices.IndexFunc(placed, func(id wire.ReplicaID) bool { return r.current(g, id) }); i >= 0 {
		return where(func(id wire.ReplicaID, n *layout.Node) bool {
			return id == placed[i] || !belongs(r.m, g, id) && awaited(id, n)
		}), 0
	}
	if len(placed) > 0 {
		return where(func(wire.ReplicaID, *layout.Node) bool { return true }), 0
	}
	if added = r.board().PickCopy(g.ID, planned...); added == 0 || votesOnStandby(r.m, g) {
		return where(func(_ wire.ReplicaID, n *layout.Node) bool { return n.State == layout.Active }), 0
	}
	kept = where(func(_ wire.ReplicaID, n *layout.Node) bool { return r.Live(n.ID) })
	return kept[:min(len(kept), 1)], added
}

// plannedHeirs returns, by group, the nodes that the plan has yet to give a replica.
func (r *review) plannedHeirs() map[wire.GroupID][]wire.NodeID {
	heirs := map[wire.GroupID][]wire.NodeID{}
	if p := unfinished(r.draft.plans); p != nil {
		for _, step := range p.Steps {
			if id := wire.GroupID(step.Shard); step.ToNode != "" && !hasEnded(step) {
				heirs[id] = append(heirs[id], r.idOf(step.ToNode))
			}
		}
	}
	return heirs
}

// filling returns for how many copies that lag each node is the sender or the receiver.
func (r *review) filling() map[wire.NodeID]int {
	counts := map[wire.NodeID]int{}
	for i := range r.m.Groups {
		g := &r.m.Groups[i]
		for _, id := range g.Copies {
			if r.Live(id.Node()) && !r.current(g, id) && r.working(g) {
				counts[id.Node()]++
				counts[r.Leader(g.ID)]++
			}
		}
	}
	return counts
}

// demote lets a voter that is leaving the standby zone's node stay there as the copy.
func (r *review) demote(g *layout.Group, from wire.NodeID) {
	placed := func(id wire.ReplicaID) bool { return belongs(r.m, g, id) }
	if id := g.ReplicaOn(from); id != 0 && placed(id) && r.Live(from) && !slices.ContainsFunc(g.Copies, placed) {
		if r.try(edit{kind: editCopies, group: g.ID, nodes: append(nodesOf(g.Copies), from)}) == nil {
			r.board().AddCopy(g.ID, from)
		}
	}
}

// copyOutcome follows a StepCopy, whose work tendCopies does.
func (r *review) copyOutcome(step *shardctl.Step, g *layout.Group) (shardctl.StepState, error) {
	if !settled(g) || !r.working(g) {
		return shardctl.StepRunning, r.checkNotLost(step)
	}
	placed := slices.DeleteFunc(slices.Clone(g.Copies), func(id wire.ReplicaID) bool { return !belongs(r.m, g, id) })
	left := !copied(g, r.idOf(step.Node))
	switch i := slices.IndexFunc(placed, func(id wire.ReplicaID) bool { return r.current(g, id) }); {
	case left && step.ToNode == "":
		return shardctl.StepDone, nil
	case left && i >= 0:
		step.ToNode = r.m.Node(placed[i].Node()).Name
		return shardctl.StepDone, nil
	case slices.ContainsFunc(placed, func(id wire.ReplicaID) bool { return !r.gone(id.Node()) }):
	case len(placed) > 0:
		return shardctl.StepSkipped, errSilent(r.m.Node(placed[0].Node()).Name)
	case !left:
	case votesOnStandby(r.m, g):
		return shardctl.StepSkipped, fmt.Errorf("%s still has a voter in the standby zone", phrase.Group(g.ID))
	case r.board().PickCopy(g.ID) == 0:
		if next, err := r.awaitNodes(errors.New("no node is left to take the copy"), r.idOf(step.ToNode)); next == shardctl.StepSkipped {
			return next, err
		}
	}
	return shardctl.StepRunning, nil
}

package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// maxCopies is how many replicas a node sends and receives at once. The controller's
// is small and urgent, and never waits.
const maxCopies = 4

// repair gives each group that can still agree the replicas that it should have, one at
// a time. It needs no plan, and goes before the steps of one.
func (r *review) repair() {
	for i := range r.m.Groups {
		if g := &r.m.Groups[i]; !settled(g) && r.working(g) {
			r.turnBack(g)
		}
	}
	lost := r.lostNodes()
	for i := range r.m.Groups {
		g := &r.m.Groups[i]
		var from wire.NodeID
		if i := slices.IndexFunc(lost, func(id wire.NodeID) bool { return votes(g, id) }); i >= 0 {
			from = lost[i]
		}
		whole := from == 0 && len(g.Voters) >= r.m.Settings.Wanted(g.ID)
		if whole || g.Retiring || !settled(g) || !r.working(g) {
			continue
		}
		if to := r.heir(g, from); to != 0 && r.mayCopy(g, to) {
			_ = r.moveReplica(g, from, to) // The board picks only what the state accepts.
		}
	}
}

// lostNodes puts first the folders that have a live successor. That may be the only node
// with a place for their replicas, and another's must not take it or stand in its way.
func (r *review) lostNodes() []wire.NodeID {
	var succeeded, others []wire.NodeID
	for _, n := range r.m.Nodes {
		switch {
		case n.State == layout.Superseded && r.Live(r.idOf(n.Name)):
			succeeded = append(succeeded, n.ID)
		case r.lost(&n):
			others = append(others, n.ID)
		}
	}
	return append(succeeded, others...)
}

// lost reports whether a node's replicas are to be made anew.
func (r *review) lost(n *layout.Node) bool { return isLost(r.m, n, r.silence(n.ID)) }

func isLost(m *layout.Map, n *layout.Node, silence time.Duration) bool {
	after := m.Settings.ReplaceAfter
	return n.State == layout.Superseded || after > 0 && silence > max(after, silentAfter)
}

// heir returns the node for a replica that takes the place of the one on from, or zero if
// there is none yet. A lost folder's replicas go to the new folder with its name and zone,
// which cannot report until a moment after it is admitted. One that is draining or on standby
// takes only those that have nowhere else to go.
func (r *review) heir(g *layout.Group, from wire.NodeID) wire.NodeID {
	other := r.board().Pick(g.ID, from)
	if old := r.m.Node(from); old != nil && old.State == layout.Superseded {
		switch n := r.m.NodeNamed(old.Name); {
		case n == nil || votes(g, n.ID):
		case !r.Live(n.ID) && r.silence(n.ID) < silentAfter:
			return 0
		case !r.mayInherit(g, n, old):
		case r.board().Open(n.ID) && (n.Zone == old.Zone || other == 0):
			return n.ID
		case (n.State == layout.Draining || r.m.Settings.OnStandby(n)) && r.Live(n.ID) && !n.Router && (other == 0 || inherits(r.m, g, other)):
			return n.ID
		}
	}
	return other
}

// turnBack rescues a change of members that cannot end: a new replica will never catch
// up, or the new voters would have no majority. The members that were to leave stay
// instead, live ones first.
func (r *review) turnBack(g *layout.Group) {
	var kept []wire.ReplicaID
	gone := 0
	for _, id := range g.Voters {
		isGone := r.gone(id.Node())
		if isGone {
			gone++
		}
		if !isGone || r.member(g, id) {
			kept = append(kept, id)
		}
	}
	if len(kept) == len(g.Voters) && 2*gone < len(g.Voters) {
		return
	}
	staying := slices.DeleteFunc(slices.Concat(g.Leaving, g.Copies), func(id wire.ReplicaID) bool { return !r.member(g, id) })
	slices.SortStableFunc(staying, func(a, b wire.ReplicaID) int { return cmp.Compare(r.silence(a.Node()), r.silence(b.Node())) })
	kept = append(kept, staying...)
	if kept = kept[:min(len(kept), r.m.Settings.Wanted(g.ID))]; !slices.Equal(kept, g.Voters) {
		r.do(edit{kind: editVoters, group: g.ID, nodes: nodesOf(kept)})
	}
}

// gone reports whether nothing should wait for a node any longer.
func (r *review) gone(id wire.NodeID) bool {
	return r.silence(id) >= giveUpAfter || r.m.Node(id).State == layout.Superseded
}

// member reports whether a replica has a vote in its group, by its leader's account.
func (r *review) member(g *layout.Group, id wire.ReplicaID) bool {
	return id.Node() == r.Leader(g.ID) ||
		slices.ContainsFunc(r.driver.report(g.ID).Lag, func(lag layout.Lag) bool { return lag.Replica == id && !lag.Learner })
}

func (r *review) board() *placement.Board {
	if r.model == nil {
		r.model = placement.New(r.m, r)
	}
	return r.model
}

// copying returns how many copies of replicas each node takes part in.
func (r *review) copying() map[wire.NodeID]int {
	if r.copies != nil {
		return r.copies
	}
	r.copies = map[wire.NodeID]int{}
	for i := range r.m.Groups {
		// A group that has no leader copies nothing, and must not hold up the others.
		if g := &r.m.Groups[i]; !settled(g) && r.working(g) {
			for _, id := range g.Voters {
				if !r.member(g, id) {
					r.copies[id.Node()]++
					r.copies[r.Leader(g.ID)]++
				}
			}
		}
	}
	return r.copies
}

func (r *review) mayCopy(g *layout.Group, to wire.NodeID) bool {
	return g.ID == layout.Controller || max(r.copying()[to], r.copying()[r.Leader(g.ID)]) < maxCopies
}

// moveReplica replaces a voter. With from zero it adds one, and with to zero drops one.
func (r *review) moveReplica(g *layout.Group, from, to wire.NodeID) error {
	board, copies, nodes := r.board(), r.copying(), without(nodesOf(g.Voters), from)
	if to != 0 {
		nodes = append(nodes, to)
	}
	if err := r.try(edit{kind: editVoters, group: g.ID, nodes: nodes}); err != nil {
		return err
	}
	board.Move(g.ID, from, to)
	board.Linger(g.ID, from)
	r.demote(g, from)
	if to != 0 {
		copies[to]++
		copies[r.Leader(g.ID)]++
	}
	return nil
}

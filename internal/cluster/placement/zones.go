package placement

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// cost ranks n as the place of a group's voter, leaving aside the one on except. The zone
// with the fewest is best, and among equals the preferred one: so that gets a voter first,
// and the odd one where they cannot be even.
func (g *group) cost(n, except *node) int {
	cost := 1
	if n.preferred {
		cost = 0
	}
	for _, holder := range g.holders {
		if holder != except && holder.zone == n.zone {
			cost += 2
		}
	}
	return cost
}

// mayLead reports whether a holder is open, and in the preferred zone if any such is.
func (g *group) mayLead(n *node) bool {
	return n.open && (n.preferred || !slices.ContainsFunc(g.holders, func(other *node) bool { return other.open && other.preferred }))
}

// MayLead reports whether a node that holds a group would keep its leadership.
func (b *Board) MayLead(id wire.GroupID, node wire.NodeID) bool {
	return b.byGroup[id].mayLead(b.byNode[node])
}

// SpreadZones spreads a group over the zones, as far as its open holders can move.
func (b *Board) SpreadZones(id wire.GroupID) {
	for from, to := b.Improvement(id); to != 0; from, to = b.Improvement(id) {
		b.Move(id, from, to)
	}
}

// Improvement returns a move that takes a group's voter out of the standby zone, or
// spreads the group better. Both are zero if there is none.
func (b *Board) Improvement(id wire.GroupID) (from, to wire.NodeID) {
	g := b.byGroup[id]
	if i := slices.IndexFunc(g.holders, func(n *node) bool { return n.standby }); i >= 0 {
		if heir := b.best(g, g.holders[i]); heir != nil {
			return g.holders[i].id, heir.id
		}
	}
	worst := g.costliest(func(n *node) bool { return n.open })
	better := func(n *node) bool { return n != nil && g.cost(n, worst) < g.cost(worst, worst) }
	if worst != nil && slices.ContainsFunc(b.zoneSamples(), better) {
		if heir := b.best(g, worst); better(heir) {
			return worst.id, heir.id
		}
	}
	return 0, 0
}

// zoneSamples returns one open node of each zone. They show, without a look at every
// node, that a group has nothing to gain.
func (b *Board) zoneSamples() []*node {
	if b.samples == nil {
		for _, n := range b.nodes {
			if n.open && !slices.ContainsFunc(b.samples, func(other *node) bool { return other.zone == n.zone }) {
				b.samples = append(b.samples, n)
			}
		}
	}
	return b.samples
}

// costliest returns the holder that the group would miss least among some, or nil.
func (g *group) costliest(among func(*node) bool) (worst *node) {
	for _, n := range g.holders {
		if among(n) && (worst == nil || cmp.Or(g.cost(n, n)-g.cost(worst, worst), emptier(n, worst)) > 0) {
			worst = n
		}
	}
	return worst
}

// Spare returns the holder of a group that should make way for a voter in a new zone: a
// closed one, or else one of a crowded zone, and if possible not the leader.
func (b *Board) Spare(id wire.GroupID) wire.NodeID {
	g := b.byGroup[id]
	worst := g.costliest(func(*node) bool { return true })
	follower := func(n *node) bool { return n != g.leader && g.cost(n, n) == g.cost(worst, worst) }
	return cmp.Or(g.costliest(func(n *node) bool { return !n.open }), g.costliest(follower), worst).id
}

// PickOr is Pick, except that it returns wish if that can take the replica and is as
// good for the group's zones.
func (b *Board) PickOr(id wire.GroupID, from, wish wire.NodeID) wire.NodeID {
	g, old, best := b.byGroup[id], b.byNode[from], b.Pick(id, from)
	if n := b.byNode[wish]; n != nil && best != 0 && g.accepts(n) && g.cost(n, old) <= g.cost(b.byNode[best], old) {
		return wish
	}
	return best
}

// PickCopy returns a node of the standby zone for a group's copy: one of the wishes if it
// can take it, or else the emptiest. It returns zero if there is no room.
func (b *Board) PickCopy(id wire.GroupID, wishes ...wire.NodeID) wire.NodeID {
	g := b.byGroup[id]
	var best *node
	for _, n := range b.nodes {
		switch {
		case !n.takesCopies || !g.fits(n) || slices.Contains(g.copies, n):
		case slices.Contains(wishes, n.id):
			return n.id
		case best == nil || cmp.Or(n.copies-best.copies, emptier(n, best)) < 0:
			best = n
		}
	}
	if best == nil {
		return 0
	}
	return best.id
}

// AddCopy gives a node a copy of a group.
func (b *Board) AddCopy(id wire.GroupID, node wire.NodeID) {
	g, n := b.byGroup[id], b.byNode[node]
	g.copies, n.copies, n.bytes = append(g.copies, n), n.copies+1, n.bytes+g.bytes
}

func (g *group) dropCopy(n *node) {
	if i := slices.Index(g.copies, n); i >= 0 {
		g.copies, n.copies, n.bytes = slices.Delete(g.copies, i, i+1), n.copies-1, n.bytes-g.bytes
	}
}

// toSend is 1 if n would have to be sent a group's data, and 0 if it has a copy.
func (g *group) toSend(n *node) int {
	if slices.Contains(g.copies, n) {
		return 0
	}
	return 1
}

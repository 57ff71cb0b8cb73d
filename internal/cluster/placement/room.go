package placement

import (
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A Need is what a new group asks of each of its nodes.
type Need struct {
	// Pool is empty if any node will do.
	Pool  string
	Bytes int64
}

func (g *group) inPool(n *node) bool { return g.pool == "" || g.pool == n.pool }

// hasRoom reports whether a node may be given that many more bytes.
func (n *node) hasRoom(bytes int64) bool { return n.capacity <= 0 || bytes <= n.capacity-n.bytes }

// suits reports whether a node is in a group's pool, and has room for its data or has them already.
func (g *group) suits(n *node) bool {
	return g.inPool(n) && (n.hasRoom(g.bytes) || g.isController() || slices.Contains(g.copies, n))
}

// Suits reports whether a node is in a group's pool, and has room for a replica of it.
func (b *Board) Suits(id wire.GroupID, on wire.NodeID) bool { return b.byGroup[id].suits(b.byNode[on]) }

func (g *group) isController() bool { return g.id == layout.Controller }

// carriers returns the nodes that have a group's data.
func (g *group) carriers() []*node { return slices.Concat(g.holders, g.copies) }

// asSpreadOn reports whether a replica's move would do the group's zones no harm.
func (g *group) asSpreadOn(to, from *node) bool { return g.cost(to, from) <= g.cost(from, from) }

// Cramped reports whether some open node could have a replica of a group, but for its
// room or its pool.
func (b *Board) Cramped(id wire.GroupID) bool {
	g := b.byGroup[id]
	return slices.ContainsFunc(b.nodes, func(n *node) bool { return n.open && !slices.Contains(g.holders, n) && !g.suits(n) })
}

// Linger counts a replica that has left a node against its room, since the data is still there.
func (b *Board) Linger(id wire.GroupID, on wire.NodeID) {
	if g := b.byGroup[id]; on != 0 && !g.isController() {
		b.byNode[on].bytes += g.bytes
	}
}

// Grow adds to the bytes of a shard, or with a negative number takes from them.
func (b *Board) Grow(id wire.GroupID, bytes int64) {
	g := b.byGroup[id]
	g.bytes += bytes
	for _, n := range g.carriers() {
		n.bytes += bytes
	}
}

// Unplace takes back a group that Place has added.
func (b *Board) Unplace(id wire.GroupID) {
	g := b.byGroup[id]
	for _, n := range slices.Clone(g.holders) {
		g.remove(n)
	}
	b.groups = slices.DeleteFunc(b.groups, func(other *group) bool { return other == g })
	delete(b.byGroup, id)
}

// relieve moves replicas off open nodes that are outside their pool or past their
// capacity, as far as others can take them without harm to the zones.
func (b *Board) relieve() {
	for _, from := range b.nodes {
		for _, g := range largestFirst(from.shards) {
			if !from.open || g.inPool(from) && (from.hasRoom(0) || g.bytes == 0) {
				continue
			}
			if to := b.best(g, from); to != nil && (!g.inPool(from) || g.asSpreadOn(to, from)) {
				g.move(from, to)
			}
		}
	}
}

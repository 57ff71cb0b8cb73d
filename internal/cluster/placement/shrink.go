package placement

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// KeepHeadroom lets no node be filled past three quarters of its capacity.
func (b *Board) KeepHeadroom() {
	for _, n := range b.nodes {
		n.capacity -= n.capacity / 4
	}
}

// Overfull returns an open node that is past its capacity, or zero.
func (b *Board) Overfull() wire.NodeID {
	if i := slices.IndexFunc(b.nodes, (*node).overfull); i >= 0 {
		return b.nodes[i].id
	}
	return 0
}

func (n *node) overfull() bool { return n.open && !n.hasRoom(0) }

// Vacate empties and closes as many open nodes as it can, and returns them: those that are
// overfull and, unless one of those stays and so needs the others, the emptiest. No group
// loses a replica or any of its spread over zones. spare is asked before each whether the
// cluster can do without it.
func (b *Board) Vacate(spare func(wire.NodeID) bool) (gone []wire.NodeID) {
	order := slices.SortedFunc(slices.Values(b.nodes), func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.bytes, b.bytes), len(a.shards)-len(b.shards), cmp.Compare(b.id, a.id))
	})
	vacateAll := func(which func(*node) bool) {
		for _, n := range order {
			if which(n) && spare(n.id) && b.vacate(n) {
				gone = append(gone, n.id)
			}
		}
	}
	if vacateAll((*node).overfull); b.Overfull() == 0 {
		vacateAll(func(n *node) bool { return n.open })
	}
	return gone
}

// vacate moves every replica off a node, or none.
func (b *Board) vacate(from *node) bool {
	type move struct {
		*group
		to *node
	}
	var moves []move
	for _, g := range largestFirst(b.groups) {
		if !slices.Contains(g.holders, from) {
			continue
		}
		to := b.best(g, from)
		if to == nil || !g.asSpreadOn(to, from) {
			for _, m := range moves {
				m.move(m.to, from)
			}
			return false
		}
		g.move(from, to)
		moves = append(moves, move{g, to})
	}
	from.open = false
	return true
}

// A Merge gives all the slots of one shard to another.
type Merge struct{ From, To wire.GroupID }

// Merges returns the shards that can be merged into others of their pool, so that at least
// keep are left and none grows past limit. The largest stay, and each of the rest joins the
// lightest of those that can take it. The merges may run in any order: none counts on room
// that another frees.
func (b *Board) Merges(keep int, limit int64) (merges []Merge) {
	shards := slices.DeleteFunc(largestFirst(b.groups), (*group).isController)
	var total int64
	for _, g := range shards {
		total += g.bytes
	}
	keep = int(min(int64(len(shards)), max(int64(keep), (total-1)/limit+1)))
	staying := slices.Clone(shards[:keep])
	joined := map[*group]int{}
	for _, from := range shards[keep:] {
		slices.SortStableFunc(staying, func(a, b *group) int { return cmp.Or(cmp.Compare(a.bytes, b.bytes), joined[a]-joined[b]) })
		i := slices.IndexFunc(staying, func(to *group) bool { return from.bytes <= limit-to.bytes && to.canAbsorb(from) })
		if i < 0 {
			staying = append(staying, from)
			continue
		}
		to := staying[i]
		to.bytes += from.bytes
		for _, n := range to.carriers() {
			if !from.keepsBytesOn(n) {
				n.bytes += from.bytes
			}
		}
		joined[to]++
		merges = append(merges, Merge{from.id, to.id})
	}
	return merges
}

func (g *group) canAbsorb(other *group) bool {
	return g.pool == other.pool && !slices.ContainsFunc(g.carriers(), func(n *node) bool {
		return other.bytes > 0 && !other.keepsBytesOn(n) && !n.hasRoom(other.bytes)
	})
}

func (g *group) keepsBytesOn(n *node) bool { return slices.Contains(g.carriers(), n) }

func largestFirst(groups []*group) []*group {
	return slices.SortedFunc(slices.Values(groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.id, b.id))
	})
}

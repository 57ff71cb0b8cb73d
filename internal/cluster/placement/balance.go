package placement

import (
	"cmp"
	"slices"
)

// SpreadReplicas empties draining nodes as far as there is room, spreads each group
// over the zones, relieves nodes that are too full, and then evens out the open nodes until no replica can go to one
// that holds two fewer without harm to its zones. Replicas on other closed nodes stay.
func (b *Board) SpreadReplicas() {
	for _, g := range b.groups {
		for _, from := range slices.Clone(g.holders) {
			if !from.draining {
				continue
			}
			if to := b.best(g, from); to != nil {
				g.move(from, to)
			}
		}
		b.SpreadZones(g.id)
	}
	b.relieve()
	b.even(func(n *node) int { return len(n.shards) }, shedReplica)
}

func (g *group) move(from, to *node) {
	g.remove(from)
	g.add(to)
}

// even lets the most loaded open node shed a unit, over and over, until none can.
// shed is given the open nodes by ascending load.
func (b *Board) even(load func(*node) int, shed func(from *node, open []*node) bool) {
	open := slices.DeleteFunc(slices.Clone(b.nodes), func(n *node) bool { return !n.open })
	byLoad := func(a, b *node) int { return cmp.Or(load(a)-load(b), emptier(a, b)) }
	for progress := true; progress; {
		progress = false
		// A node that cannot shed is not asked again in this round.
		for donors := slices.Clone(open); len(donors) > 0; {
			slices.SortFunc(open, byLoad)
			from := slices.MaxFunc(donors, byLoad)
			if load(from) < load(open[0])+2 {
				break
			}
			if shed(from, open) {
				progress = true
			} else {
				donors = slices.DeleteFunc(donors, func(n *node) bool { return n == from })
			}
		}
	}
}

// shedReplica gives the emptiest node that can take one the replica that is cheapest
// to move: the smallest, and among equals one that does not lead.
func shedReplica(from *node, open []*node) bool {
	for _, to := range open {
		if len(to.shards)+2 > len(from.shards) {
			break
		}
		var cheapest *group
		for _, g := range from.shards {
			if !g.accepts(to) || !g.asSpreadOn(to, from) {
				continue
			}
			if cheapest == nil || g.bytes < cheapest.bytes || g.bytes == cheapest.bytes && cheapest.leader == from {
				cheapest = g
			}
		}
		if cheapest != nil {
			cheapest.move(from, to)
			return true
		}
	}
	return false
}

// SpreadLeaders gives every group that has an open holder a leader among them, in the
// preferred zone if it can, and spreads the shards' leaders as evenly as the replicas allow.
func (b *Board) SpreadLeaders() {
	for _, g := range b.groups {
		if idlest := g.idlestHolder(); idlest != nil && (g.leader == nil || !g.mayLead(g.leader)) {
			g.lead(idlest)
		}
	}
	b.even(func(n *node) int { return n.leads }, func(from *node, _ []*node) bool { return shedLeader(from) })
}

// shedLeader finds the shortest chain of handovers that ends at a node which leads two
// fewer. A chain is needed when the two have no shard in common.
func shedLeader(from *node) bool {
	reachedBy := map[*node]*group{from: nil}
	for level := []*node{from}; len(level) > 0; {
		var next []*node
		for _, n := range level {
			for _, g := range n.shards {
				for _, holder := range g.holders {
					if g.leader != n || !g.mayLead(holder) {
						continue
					}
					if _, reached := reachedBy[holder]; !reached {
						reachedBy[holder], next = g, append(next, holder)
					}
				}
			}
		}
		slices.SortStableFunc(next, func(a, b *node) int { return a.leads - b.leads })
		if len(next) > 0 && next[0].leads+2 <= from.leads {
			for to := next[0]; to != from; {
				g := reachedBy[to]
				previous := g.leader
				g.lead(to)
				to = previous
			}
			return true
		}
		level = next
	}
	return false
}

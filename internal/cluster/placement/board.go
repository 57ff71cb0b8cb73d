// Package placement decides where replicas, leaders and slots should be. It is pure
// arithmetic: the same input gives the same answer, and nothing is carried out.
//
// For replicas the rules are, strongest first: only on open nodes of the group's pool that have room,
// and never two of a group on one; a group's replicas spread over zones; the preferred zone first; emptier
// nodes first; as few moved as possible. Nodes without a zone count as one zone. Those of
// the standby zone are never open, and take only copies, which have no vote.
package placement

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A Board is a model of a cluster's replicas on which moves are tried out.
type Board struct {
	nodes   []*node
	groups  []*group
	byNode  map[wire.NodeID]*node
	byGroup map[wire.GroupID]*group
	samples []*node // see zoneSamples
}

type node struct {
	id         wire.NodeID
	zone, pool string
	// An open node may be given replicas and leaders.
	open, draining bool
	// One on standby takesCopies if it would be open elsewhere.
	preferred, standby, takesCopies bool
	copies                          int
	// The controller is too small to count towards a node's load.
	shards []*group
	// bytes are those of all its replicas. A capacity of zero is no limit.
	bytes, capacity int64
	leads           int
}

type group struct {
	id      wire.GroupID
	pool    string
	holders []*node
	copies  []*node
	leader  *node // nil if it is not known
	bytes   int64
}

// Facts are what is known of a cluster beyond its map.
type Facts interface {
	Live(wire.NodeID) bool
	// Leader returns zero if none is known.
	Leader(wire.GroupID) wire.NodeID
	Bytes(wire.GroupID) int64
}

// New models the voters of a map. Live, active nodes are open, unless they are routers or on standby.
func New(m *layout.Map, facts Facts) *Board {
	b := &Board{byNode: make(map[wire.NodeID]*node, len(m.Nodes)), byGroup: make(map[wire.GroupID]*group, len(m.Groups))}
	for _, n := range m.Nodes {
		able, standby := n.State == layout.Active && !n.Router && facts.Live(n.ID), m.Settings.OnStandby(&n)
		b.byNode[n.ID] = &node{
			id: n.ID, zone: n.Zone, pool: n.Pool, capacity: n.Capacity, draining: n.State == layout.Draining,
			open: able && !standby, takesCopies: able && standby, standby: standby, preferred: m.Settings.Prefers(&n),
		}
		b.nodes = append(b.nodes, b.byNode[n.ID])
	}
	for _, described := range m.Groups {
		g, leader := b.addGroup(described.ID, Need{described.Pool, facts.Bytes(described.ID)}), facts.Leader(described.ID)
		for _, voter := range described.Voters {
			g.add(b.byNode[voter.Node()])
			if voter.Node() == leader {
				g.lead(b.byNode[leader])
			}
		}
		for _, id := range described.Leaving {
			b.Linger(g.id, id.Node())
		}
		for _, id := range described.Copies {
			b.AddCopy(g.id, id.Node())
		}
	}
	return b
}

func (b *Board) addGroup(id wire.GroupID, need Need) *group {
	g := &group{id: id, pool: need.Pool, bytes: need.Bytes}
	b.groups, b.byGroup[id] = append(b.groups, g), g
	return g
}

// Open reports whether a node may be given replicas.
func (b *Board) Open(id wire.NodeID) bool { return b.byNode[id] != nil && b.byNode[id].open }

// Holders returns the nodes that hold a group.
func (b *Board) Holders(id wire.GroupID) (holders []wire.NodeID) {
	for _, n := range b.byGroup[id].holders {
		holders = append(holders, n.id)
	}
	return holders
}

// Leader returns the node that leads a group, or zero.
func (b *Board) Leader(id wire.GroupID) wire.NodeID {
	if leader := b.byGroup[id].leader; leader != nil {
		return leader.id
	}
	return 0
}

// Place adds a group with that many replicas, or as many as there is room for. It
// uses the preferred nodes as far as they are open and in the pool, whatever their room. The holder that leads the fewest
// shards is its leader.
func (b *Board) Place(id wire.GroupID, replicas int, need Need, preferred ...wire.NodeID) {
	g := b.addGroup(id, need)
	for _, id := range preferred {
		if b.Open(id) && g.inPool(b.byNode[id]) && len(g.holders) < replicas && !slices.Contains(g.holders, b.byNode[id]) {
			g.add(b.byNode[id])
		}
	}
	for len(g.holders) < replicas {
		n := b.best(g, nil)
		if n == nil {
			break
		}
		g.add(n)
	}
	g.lead(g.idlestHolder())
}

// Pick returns the best node for a replica of a group that takes the place of the one
// on from, or with zero for one more. It returns zero if there is no room.
func (b *Board) Pick(id wire.GroupID, from wire.NodeID) wire.NodeID {
	if n := b.best(b.byGroup[id], b.byNode[from]); n != nil {
		return n.id
	}
	return 0
}

// Move moves a group's replica. With from zero it adds one, and with to zero drops one.
func (b *Board) Move(id wire.GroupID, from, to wire.NodeID) {
	g := b.byGroup[id]
	if from != 0 {
		g.remove(b.byNode[from])
	}
	if to != 0 {
		g.add(b.byNode[to])
	}
}

func (b *Board) best(g *group, from *node) (best *node) {
	for _, n := range b.nodes {
		if g.accepts(n) && (best == nil || cmp.Or(g.cost(n, from)-g.cost(best, from), g.toSend(n)-g.toSend(best), emptier(n, best)) < 0) {
			best = n
		}
	}
	return best
}

func emptier(a, b *node) int {
	return cmp.Or(len(a.shards)-len(b.shards), cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.id, b.id))
}

func (g *group) accepts(n *node) bool { return n.open && g.fits(n) }

// fits reports whether n could hold a replica of the group, with a vote or without.
func (g *group) fits(n *node) bool { return !slices.Contains(g.holders, n) && g.suits(n) }

func (g *group) add(n *node) {
	g.dropCopy(n)
	g.holders = append(g.holders, n)
	if g.id != layout.Controller {
		n.shards, n.bytes = append(n.shards, g), n.bytes+g.bytes
	}
}

func (g *group) remove(n *node) {
	if g.leader == n {
		g.lead(nil)
	}
	g.holders = slices.DeleteFunc(g.holders, func(holder *node) bool { return holder == n })
	if i := slices.Index(n.shards, g); i >= 0 {
		n.shards, n.bytes = slices.Delete(n.shards, i, i+1), n.bytes-g.bytes
	}
}

func (g *group) lead(n *node) {
	if g.id != layout.Controller {
		if g.leader != nil {
			g.leader.leads--
		}
		if n != nil {
			n.leads++
		}
	}
	g.leader = n
}

// idlestHolder returns the holder that may lead and leads the fewest shards, or nil.
func (g *group) idlestHolder() (idlest *node) {
	for _, n := range g.holders {
		if g.mayLead(n) && (idlest == nil || n.leads < idlest.leads) {
			idlest = n
		}
	}
	return idlest
}

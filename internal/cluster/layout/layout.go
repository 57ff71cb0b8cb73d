// Package layout is the map of a cluster, which the controller publishes and every
// node keeps a copy of, and the reports with which the nodes answer it.
//
// The map says what should be. Nobody is sent orders: each node makes its own part
// of its newest map come true, and reports how far it has got. So any step can be
// repeated, and a new leader of any group simply carries on.
//
// The map is never the truth about data. Each shard's own log says which slots it
// serves and who its members are; a node with an old map is only redirected.
package layout

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Controller is the ID of the controller's group. Shards count from 1.
const Controller wire.GroupID = 0

// A Map is one version of a cluster's layout. It never changes once published, so
// loops may share it.
type Map struct {
	Cluster uint64
	// Version is 1 at founding, and grows with every change.
	Version uint64
	// Level is the highest that all its nodes have known. It never falls.
	Level Level
	// Machine names the kind of state machine that the shards run.
	Machine string
	// Founders are the names that the cluster was founded with.
	Founders []string
	Lineage  Lineage
	// FoundingQuota is what every shard starts with. Quota replaces it.
	FoundingQuota int64
	Quota         Quota
	Settings      Settings

	Nodes  []Node  // by ascending ID; an ID is never reused
	Groups []Group // likewise, so the controller is first
	Moves  []Move  // a shard has at most one, in either role

	Registry []Document // replaced as a whole, never changed
}

// Quota is the cluster's quota. A greater Serial is a later setting.
type Quota struct {
	Serial uint64
	Bytes  int64
}

// The Settings that a cluster is founded with.
const (
	DefaultMoveRate       = 32 << 20
	DefaultReplaceAfter   = 10 * time.Minute
	DefaultSplitMaxShards = 64
	DefaultSplitPause     = 5 * time.Minute
)

// Settings are what an operator may tune.
type Settings struct {
	// Replicas is how many each shard should have: 1, 3 or 5.
	Replicas int
	// MoveRate is how many bytes a second one move may copy.
	MoveRate int64
	// ReplaceAfter is the silence after which a node's replicas are made anew
	// elsewhere. Zero means never.
	ReplaceAfter time.Duration

	// SplitSize is the size past which a shard is split. Zero means never.
	SplitSize int64
	// SplitMaxShards is the number of shards at which splitting stops. Zero means MaxShards.
	SplitMaxShards int
	// SplitPause is the least time from the end of any plan to a split.
	SplitPause time.Duration
	// SplitPool is the pool of the shards that splits make. Empty means that of the old one.
	SplitPool string

	// PreferredZone holds the leaders while it can. StandbyZone holds a copy of each group,
	// and is given no voters. Either may be empty, and otherwise they differ.
	PreferredZone, StandbyZone string
}

// A Node is one data folder's membership.
type Node struct {
	ID    wire.NodeID
	Name  string
	Store uint64
	Zone  string
	// Pool is the label that a group may ask of its nodes.
	Pool string
	// Capacity is how many bytes of data the node may be given. Zero means any number.
	Capacity int64
	// Level is that of the release that it last ran.
	Level Level
	// Router says that the node holds no replicas.
	Router bool
	// Addr is where the node listened in its boot number Boot.
	Addr  string
	Boot  uint64
	State NodeState
}

// NodeState says whether a node is to hold replicas.
type NodeState byte

// The numbers are stored: add states at the end.
const (
	Active NodeState = iota
	// Draining nodes get no new replicas.
	Draining
	// Superseded nodes have lost their name to a newer folder. The record goes once
	// no group names it.
	Superseded
)

// A Group is a shard, or the controller.
type Group struct {
	ID wire.GroupID
	// Slots are those that the controller last knew it to serve.
	Slots slots.Set
	// Pool, unless empty, is that of every node which is given a replica. It never changes.
	Pool string

	// The Founders start, whenever they hear of it, from one and the same state that
	// serves FoundingSlots, with Epoch 1. The first of them campaigns first. Any other
	// replica starts empty and waits for a snapshot. Neither field ever changes.
	Founders      []wire.ReplicaID
	FoundingSlots slots.Range

	// Voters are the members that the group is to have. Its leader logs them with
	// their Epoch, which grows with each change, and then works towards them.
	Voters []wire.ReplicaID
	// Copies are the members that it is to have without a vote. They share the Epoch.
	Copies []wire.ReplicaID
	Epoch  uint64
	// Settled is the last Epoch that the group has reported reaching.
	Settled uint64
	// Leaving are the replicas that have been among those two since then and are no
	// longer. A node deletes its replica only when it is in no list, and that
	// ID never returns. A node has at most one replica of a group in the three.
	// Until then the controller may take it back.
	Leaving []wire.ReplicaID

	// Lead, unless zero, asks the leader to hand over to that node.
	Lead wire.NodeID
	// Retiring says that the shard serves no slots and is about to go.
	Retiring bool
}

// A Move asks the leader of From to give slots to To. It stays in the map until From
// reports it finished. A later move has a greater ID.
type Move struct {
	ID       uint64
	From, To wire.GroupID
	Slots    slots.Range
	// Paused holds up the copying, and Cancelled gives the move up, unless it has
	// gone too far for that.
	Paused, Cancelled bool
}

// Node returns the node with that ID, or nil.
func (m *Map) Node(id wire.NodeID) *Node {
	if i, ok := slices.BinarySearchFunc(m.Nodes, id, func(n Node, id wire.NodeID) int { return cmp.Compare(n.ID, id) }); ok {
		return &m.Nodes[i]
	}
	return nil
}

// NodeNamed returns the node that has the name now, or nil.
func (m *Map) NodeNamed(name string) *Node {
	if i := slices.IndexFunc(m.Nodes, func(n Node) bool { return n.Name == name && n.State != Superseded }); i >= 0 {
		return &m.Nodes[i]
	}
	return nil
}

// Group returns the group with that ID, or nil.
func (m *Map) Group(id wire.GroupID) *Group {
	if i, ok := slices.BinarySearchFunc(m.Groups, id, func(g Group, id wire.GroupID) int { return cmp.Compare(g.ID, id) }); ok {
		return &m.Groups[i]
	}
	return nil
}

// Shards returns the groups but the controller.
func (m *Map) Shards() []Group { return m.Groups[1:] }

// Replicas returns all that should exist: the voters, the copies, and those that are leaving.
func (g *Group) Replicas() []wire.ReplicaID { return slices.Concat(g.Voters, g.Copies, g.Leaving) }

// ReplicaOn returns the replica that should exist on a node, or zero.
func (g *Group) ReplicaOn(node wire.NodeID) wire.ReplicaID {
	for _, list := range [...][]wire.ReplicaID{g.Voters, g.Copies, g.Leaving} {
		for _, id := range list {
			if id.Node() == node {
				return id
			}
		}
	}
	return 0
}

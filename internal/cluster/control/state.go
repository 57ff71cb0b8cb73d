package control

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	// keptPlans is how many plans are remembered, the unfinished one among them.
	keptPlans = 5
	// keptStores is how many removed and superseded stores are kept from coming back.
	keptStores = 1024
	// maxSteps allows for every slot, replica and leader moving on its own.
	maxSteps = slots.Count + 8*layout.MaxShards
)

var (
	errNotFounded   = errors.New("the controller has not started yet")
	errOneShard     = errors.New("a cluster that runs its own state machine has exactly one shard")
	errTooManyNodes = fmt.Errorf("a cluster has at most %d nodes", layout.MaxNodes)
)

// A state is all that the controller replicates. Once a Machine holds it, it never
// changes: edits are made to a draft, and replace any inner slice that they alter.
type state struct {
	layout *layout.Map
	counters
	plans    []shardctl.Plan  // oldest first; only the last may be unfinished
	departed []uint64         // stores, oldest first
	splits   []shardctl.Split // oldest first

	// now is the time of the operation that a draft is for.
	now time.Time
	// A draft notes what its edits have touched.
	mapChanged, shapeChanged bool
}

type counters struct {
	// revision grows with every operation that is accepted, and fences the leader's.
	revision uint64
	// shape grows with every change that a plan may rest on, and fences submissions.
	shape uint64
	// These are the last IDs that were given out.
	lastNode           wire.NodeID
	lastGroup          wire.GroupID
	lastReplica        uint32
	lastMove, lastPlan uint64
}

// draft returns a copy that may be edited.
func (s *state) draft() *state {
	m := *s.layout
	m.Nodes, m.Groups, m.Moves = slices.Clone(m.Nodes), slices.Clone(m.Groups), slices.Clone(m.Moves)
	draft := &state{layout: &m, counters: s.counters, plans: slices.Clone(s.plans), departed: s.departed, splits: s.splits}
	if p := unfinished(draft.plans); p != nil {
		p.Steps = slices.Clone(p.Steps)
	}
	return draft
}

// seal makes a draft the successor of the state that it was copied from.
func (s *state) seal(previous *state) {
	s.revision++
	if s.shapeChanged {
		s.shape++
	}
	if s.mapChanged {
		s.layout.Version++
	} else {
		s.layout = previous.layout
	}
}

// reshape notes a change that both nodes and planners must see.
func (s *state) reshape() { s.mapChanged, s.shapeChanged = true, true }

// firstState returns the state of a cluster that has only been founded, or recovered.
func firstState(m *layout.Map) (*state, error) {
	if !m.IsFirst() || len(m.Shards()) == 0 || len(m.Moves) > 0 {
		return nil, errors.New("that is not a cluster's first map")
	}
	s := &state{layout: m, counters: counters{lastNode: m.Nodes[len(m.Nodes)-1].ID, lastGroup: m.Groups[len(m.Groups)-1].ID}}
	for _, g := range m.Groups {
		for _, id := range g.Replicas() {
			s.lastReplica = max(s.lastReplica, uint32(id>>32))
		}
	}
	return s, checkSettings(m.Settings)
}

func (s *state) newReplica(node wire.NodeID) wire.ReplicaID {
	s.lastReplica++
	return wire.NewReplicaID(node, s.lastReplica)
}

func (s *state) appendGroup(id wire.GroupID, nodes []wire.NodeID, served slots.Range) {
	g := layout.Group{ID: id, Slots: slots.Set(nil).With(served), FoundingSlots: served, Epoch: 1, Settled: 1}
	for _, node := range nodes {
		g.Founders = append(g.Founders, s.newReplica(node))
	}
	g.Voters = g.Founders
	s.layout.Groups, s.lastGroup = append(s.layout.Groups, g), id
}

func newNode(id wire.NodeID, j layout.Join) layout.Node {
	return layout.Node{
		ID: id, Name: j.Name, Store: j.Store, Zone: j.Zone, Pool: j.Pool, Capacity: j.Capacity, Level: j.Level,
		Router: j.Router, Addr: j.Addr, Boot: j.Boot,
	}
}

func checkJoin(j layout.Join) error {
	if j.Name == "" || max(len(j.Name), len(j.Zone), len(j.Pool), len(j.Addr)) > layout.MaxLabel {
		return fmt.Errorf("a node needs a name, and its name, zone, pool and address may each have at most %d bytes", layout.MaxLabel)
	}
	return nil
}

func unfinished(plans []shardctl.Plan) *shardctl.Plan {
	if last := len(plans) - 1; last >= 0 && !plans[last].Finished() {
		return &plans[last]
	}
	return nil
}

func checkNoPlan(plans []shardctl.Plan) error {
	if p := unfinished(plans); p != nil {
		return fmt.Errorf("plan %d (%s) is still %s, and only one runs at a time", p.ID, p.Change, p.State)
	}
	return nil
}

// moveOf returns the move that a shard takes part in, or nil.
func moveOf(m *layout.Map, id wire.GroupID) *layout.Move {
	if i := slices.IndexFunc(m.Moves, func(move layout.Move) bool { return move.From == id || move.To == id }); i >= 0 {
		return &m.Moves[i]
	}
	return nil
}

func settled(g *layout.Group) bool { return g.Settled == g.Epoch }

func nodesOf(replicas []wire.ReplicaID) []wire.NodeID {
	nodes := make([]wire.NodeID, len(replicas))
	for i, id := range replicas {
		nodes[i] = id.Node()
	}
	return nodes
}

func votes(g *layout.Group, node wire.NodeID) bool {
	return slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool { return id.Node() == node })
}

// inherits reports whether a lost folder with a node's name is still a voter of a group.
func inherits(m *layout.Map, g *layout.Group, node wire.NodeID) bool {
	return slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool {
		old := m.Node(id.Node())
		return old.State == layout.Superseded && old.Name == m.Node(node).Name
	})
}

// holdsAny reports whether any group has a replica on a node, if only a leaving one.
func holdsAny(m *layout.Map, node wire.NodeID) bool {
	for i := range m.Groups {
		if m.Groups[i].ReplicaOn(node) != 0 {
			return true
		}
	}
	return false
}

// without returns a copy of list that lacks item.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// keepLast returns a copy of list with item added, and at most limit long.
func keepLast[T any](list []T, item T, limit int) []T {
	return slices.Concat(list[max(0, len(list)+1-limit):], []T{item})
}

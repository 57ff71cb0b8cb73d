package control

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// An edit is one small change that the leader has decided on. It is checked against
// the state, and changes nothing if it fails. What it does is part of the stored format.
type edit struct {
	kind      editKind
	group, to wire.GroupID
	node      wire.NodeID
	nodes     []wire.NodeID
	slots     slots.Range
	moved     bool
	join      layout.Join
	quota     layout.Quota
	index     int
	step      shardctl.Step
	pool      string
	split     shardctl.Split
	plan      shardctl.Plan
	zone      string
}

type editKind byte

// The numbers are stored: add kinds at the end.
const (
	editAdmit      editKind = iota // join, superseding the node that has its name
	editAddress                    // node takes the boot, address, zone, pool, capacity and level of join
	editRemoveNode                 // node
	editQuota                      // quota
	editAddShard                   // group, on nodes and in pool
	editStep                       // the unfinished plan's step at index becomes step
	editFinishPlan                 // the unfinished plan has no step left
	editVoters                     // group is to be on nodes
	editSettle                     // group has reached its epoch
	editLead                       // group is to be led by node, or by any if that is zero
	editStartMove                  // slots, from group to to
	editFinishMove                 // the move out of group has ended, and has moved or not
	editRetire                     // group
	editDropShard                  // group
	editCancelMove                 // the move out of group is to be given up
	editCopies                     // group is to have its copies on nodes
	editPrefer                     // zone is the preferred one, and not on standby
	editStandby                    // zone is the standby one
	editSplit                      // split is recorded, and starts plan if it says so
	editLevel                      // the level rises to what all nodes know
)

func (s *state) edit(e edit) error {
	switch e.kind {
	case editAdmit:
		return s.admit(e.join)
	case editAddress:
		return s.readdress(e.node, e.join)
	case editRemoveNode:
		return s.removeNode(e.node)
	case editQuota:
		if e.quota.Serial <= s.layout.Quota.Serial {
			return errors.New("a later quota is set")
		}
		s.layout.Quota, s.mapChanged = e.quota, true
		return nil
	case editAddShard:
		return s.addShard(e.group, e.nodes, e.pool)
	case editSplit:
		return s.recordSplit(e.split, e.plan)
	case editStep:
		return s.updateStep(e.index, e.step)
	case editFinishPlan:
		return s.finishPlan()
	case editLevel:
		return s.raiseLevel()
	case editPrefer, editStandby:
		return s.setZone(e.kind, e.zone)
	}
	g := s.layout.Group(e.group)
	if g == nil {
		return errNoShard(e.group)
	}
	switch e.kind {
	case editVoters:
		return s.setVoters(g, e.nodes)
	case editCopies:
		return s.setCopies(g, e.nodes)
	case editSettle:
		g.Settled, g.Leaving, s.mapChanged = g.Epoch, nil, true
		return nil
	case editLead:
		if e.node != 0 && !votes(g, e.node) {
			return fmt.Errorf("the node holds no replica of %s", phrase.Group(g.ID))
		}
		g.Lead, s.mapChanged = e.node, true
		return nil
	case editStartMove:
		return s.startMove(g, e.to, e.slots)
	case editFinishMove:
		return s.finishMove(g, e.moved)
	case editCancelMove:
		return s.cancelMove(g)
	case editRetire:
		return s.retire(g)
	case editDropShard:
		if !g.Retiring {
			return fmt.Errorf("%s is in use", phrase.Group(g.ID))
		}
		s.layout.Groups = slices.DeleteFunc(s.layout.Groups, func(g layout.Group) bool { return g.ID == e.group })
		s.reshape()
		return nil
	}
	return codec.ErrMalformed
}

func errNoShard[T ~int | ~uint32](id T) error { return fmt.Errorf("there is no shard %d", id) }

var errNodeGone = errors.New("the node is not in the cluster")

func (s *state) admit(j layout.Join) error {
	m := s.layout
	if err := checkJoin(j); err != nil {
		return err
	}
	if err := m.CheckLevel(j.Level); err != nil {
		return err
	}
	if slices.Contains(s.departed, j.Store) || slices.ContainsFunc(m.Nodes, func(n layout.Node) bool { return n.Store == j.Store }) {
		return errors.New("the store has joined before")
	}
	old, node, named := m.NodeNamed(j.Name), newNode(s.lastNode+1, j), 0
	for _, n := range m.Nodes {
		if n.State != layout.Superseded {
			named++
		}
	}
	if len(m.Nodes) >= 2*layout.MaxNodes || old == nil && named >= layout.MaxNodes {
		return errTooManyNodes
	}
	if old != nil {
		// An operator drains a name, whichever folder has it.
		node.State, old.State = old.State, layout.Superseded
	}
	m.Nodes, s.lastNode = append(m.Nodes, node), node.ID
	s.reshape()
	return nil
}

func (s *state) readdress(id wire.NodeID, j layout.Join) error {
	n := s.layout.Node(id)
	switch {
	case n == nil:
		return errNodeGone
	case j.Boot < n.Boot:
		return errors.New("the node has started again since")
	case max(len(j.Addr), len(j.Zone), len(j.Pool)) > layout.MaxLabel:
		return errors.New("the address, the zone or the pool is too long")
	case j.Zone != n.Zone || j.Pool != n.Pool || j.Capacity != n.Capacity:
		s.reshape()
	}
	n.Boot, n.Addr, n.Zone, s.mapChanged = j.Boot, j.Addr, j.Zone, true
	n.Pool, n.Capacity, n.Level = j.Pool, j.Capacity, j.Level
	return nil
}

func (s *state) raiseLevel() error {
	common := s.layout.CommonLevel()
	if common <= s.layout.Level {
		return errors.New("a node knows no higher level")
	}
	s.layout.Level, s.mapChanged = common, true
	return nil
}

func (s *state) removeNode(id wire.NodeID) error {
	n := s.layout.Node(id)
	if n == nil {
		return errNodeGone
	}
	if holdsAny(s.layout, id) {
		return fmt.Errorf("node %s still holds replicas", n.Name)
	}
	s.departed = keepLast(s.departed, n.Store, keptStores)
	s.layout.Nodes = slices.DeleteFunc(s.layout.Nodes, func(n layout.Node) bool { return n.ID == id })
	s.reshape()
	return nil
}

// checkHolders checks that a group may be on those nodes. It may stay wherever it is,
// and a draining node may have back what its lost folder held.
func (s *state) checkHolders(g *layout.Group, nodes []wire.NodeID) error {
	if most := s.layout.Settings.Wanted(g.ID); len(nodes) == 0 || len(nodes) > most {
		return fmt.Errorf("%s must have 1 to %d replicas", phrase.Group(g.ID), most)
	}
	for i, id := range nodes {
		switch n := s.layout.Node(id); {
		case n == nil:
			return errNodeGone
		case slices.Contains(nodes[:i], id):
			return fmt.Errorf("node %s already holds a replica of %s", n.Name, phrase.Group(g.ID))
		case g.ReplicaOn(id) != 0:
		case n.Router, n.State == layout.Superseded, n.State == layout.Draining && !inherits(s.layout, g, id):
			return fmt.Errorf("node %s takes no replicas", n.Name)
		case !layout.InPool(g.Pool, n):
			return fmt.Errorf("node %s is not in the pool of %s", n.Name, phrase.Group(g.ID))
		}
	}
	return nil
}

func (s *state) addShard(id wire.GroupID, nodes []wire.NodeID, pool string) error {
	switch {
	case s.layout.Machine != layout.StoreMachine:
		return errOneShard
	case len(s.layout.Shards()) >= layout.MaxShards:
		return fmt.Errorf("a cluster has at most %d shards", layout.MaxShards)
	case id <= s.lastGroup:
		return fmt.Errorf("the number %d has been used", id)
	}
	if err := s.checkHolders(&layout.Group{ID: id, Pool: pool}, nodes); err != nil {
		return err
	}
	s.appendGroup(id, nodes, slots.Range{})
	s.layout.Group(id).Pool = pool
	s.reshape()
	return nil
}

// setVoters keeps the replicas that are on those nodes, copies and leaving ones too, and makes
// new ones on the rest.
func (s *state) setVoters(g *layout.Group, nodes []wire.NodeID) error {
	if err := s.checkHolders(g, nodes); err != nil {
		return err
	}
	copies := slices.DeleteFunc(slices.Clone(g.Copies), func(id wire.ReplicaID) bool { return slices.Contains(nodes, id.Node()) })
	s.setMembers(g, s.replicasOn(g, nodes), copies)
	return nil
}

// replicasOn returns a group's replica on each node, and makes those that are missing.
func (s *state) replicasOn(g *layout.Group, nodes []wire.NodeID) (replicas []wire.ReplicaID) {
	for _, node := range nodes {
		id := g.ReplicaOn(node)
		if id == 0 {
			id = s.newReplica(node)
		}
		replicas = append(replicas, id)
	}
	return replicas
}

func (s *state) setMembers(g *layout.Group, voters, copies []wire.ReplicaID) {
	g.Leaving = slices.DeleteFunc(g.Replicas(), func(id wire.ReplicaID) bool { return slices.Contains(voters, id) || slices.Contains(copies, id) })
	g.Voters, g.Copies = voters, copies
	g.Epoch++
	if !votes(g, g.Lead) {
		g.Lead = 0
	}
	s.reshape()
}

func (s *state) startMove(from *layout.Group, toID wire.GroupID, r slots.Range) error {
	m := s.layout
	switch to := m.Group(toID); {
	case to == nil || toID == layout.Controller || to.Retiring:
		return errNoShard(toID)
	case to == from || from.ID == layout.Controller || r.Len() == 0 || !from.Slots.Covers(r):
		return fmt.Errorf("%s does not have those slots to give", phrase.Group(from.ID))
	case moveOf(m, from.ID) != nil || moveOf(m, toID) != nil:
		return errors.New("another move is under way")
	}
	s.lastMove++
	m.Moves, s.mapChanged = append(m.Moves, layout.Move{ID: s.lastMove, From: from.ID, To: toID, Slots: r}), true
	return nil
}

func (s *state) moveOutOf(from *layout.Group) (*layout.Move, error) {
	if move := moveOf(s.layout, from.ID); move != nil && move.From == from.ID {
		return move, nil
	}
	return nil, fmt.Errorf("%s is giving no slots away", phrase.Group(from.ID))
}

func (s *state) cancelMove(from *layout.Group) error {
	move, err := s.moveOutOf(from)
	if err == nil {
		move.Paused, move.Cancelled, s.mapChanged = false, true, true
	}
	return err
}

func (s *state) finishMove(from *layout.Group, moved bool) error {
	move, err := s.moveOutOf(from)
	if err != nil {
		return err
	}
	if moved {
		to := s.layout.Group(move.To)
		from.Slots, to.Slots = from.Slots.Without(move.Slots), to.Slots.With(move.Slots)
		s.reshape()
	}
	s.layout.Moves, s.mapChanged = without(s.layout.Moves, *move), true
	return nil
}

func (s *state) retire(g *layout.Group) error {
	if g.ID == layout.Controller || len(g.Slots) > 0 || moveOf(s.layout, g.ID) != nil {
		return fmt.Errorf("%s is not empty", phrase.Group(g.ID))
	}
	g.Retiring = true
	s.reshape()
	return nil
}

func (s *state) updateStep(index int, step shardctl.Step) error {
	p := unfinished(s.plans)
	if p == nil || index >= len(p.Steps) || hasEnded(p.Steps[index]) || p.Steps[index].Kind != step.Kind {
		return errors.New("there is no such unfinished step")
	}
	p.Steps[index] = step
	return nil
}

func (s *state) finishPlan() error {
	p := unfinished(s.plans)
	switch {
	case p == nil || slices.ContainsFunc(p.Steps, func(step shardctl.Step) bool { return !hasEnded(step) }):
		return errors.New("no plan has come to its end")
	case p.State == shardctl.PlanCancelling:
		p.State = shardctl.PlanCancelled
	default:
		p.State = shardctl.PlanDone
	}
	return nil
}

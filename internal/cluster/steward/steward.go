// Package steward makes one worker's part of the cluster's map come true. It starts
// and deletes replicas, and for the groups that the worker leads it moves slots,
// passes the quotas on, ends forsaken transactions, drives the controller and says how far all that has got.
//
// It keeps nothing that matters: whatever it was doing, a steward on the next leader
// finds in the map and in the group's own state.
package steward

import (
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/raftnode"
)

// Config connects a Steward to its node.
type Config struct {
	// Host is the configuration of the worker's replicas, less OnChange.
	Host consensus.HostConfig
	// Assign returns the replicas that a map gives to this worker.
	Assign func(*layout.Map) []consensus.Assignment
	// Controller is set on the worker that would hold the controller's replica.
	Controller *Controller
	// Submit and Cancel reach the node's router, from any loop.
	Submit func(router.Task)
	Cancel func(t router.Task, reason string)
	// Announce is given the keyspace events of the shards that the worker leads. It calls
	// handled, from any loop, once it has dealt with them.
	Announce func(n pubsub.Notice, handled func())

	OnStanding func(wire.GroupID, wire.Standing)
	// OnReports is given all that the worker leads, at intervals, and at once if urgent.
	OnReports func(led []layout.GroupReport, urgent bool)
	// OnMap is given each map that the controller's replica reaches.
	OnMap func(m *layout.Map, leading bool)
}

// A Steward runs on its worker's loop.
type Steward struct {
	Config
	// Replicas is the worker's Host.
	Replicas *consensus.Host
	loop     loop.Loop
	layout   *layout.Map
	// changed has the steward look at its groups again, and report.
	changed *loop.Trigger
	movers  []*mover
	// pending holds the groups that have an errand of ours in flight.
	pending map[wire.GroupID]bool
	sweeper sweeper
	events  keyevent.Flags // in effect
	// announcing is the size of the notices that are not handled yet.
	announcing int
	counts     counts
}

// Start runs the replicas that m assigns, from what was stored of them.
func Start(cfg Config, m *layout.Map, stored map[wire.ReplicaID]consensus.Stored) *Steward {
	s := &Steward{Config: cfg, loop: cfg.Host.Loop, layout: m, pending: map[wire.GroupID]bool{}, sweeper: newSweeper()}
	s.changed = loop.NewTrigger(s.loop, func() { s.review(true) })
	cfg.Host.OnChange = func(group wire.GroupID, standing wire.Standing) {
		s.OnStanding(group, standing)
		s.changed.Pull()
	}
	cfg.Host.OnState = func(group wire.GroupID, index, hash uint64, machine raftnode.StateMachine) {
		s.count(group, machine)
		s.passEvents(group, index, machine)
		if s.ring(group, machine); s.Host.OnState != nil {
			s.Host.OnState(group, index, hash, machine)
		}
	}
	s.Replicas = consensus.NewHost(cfg.Host)
	s.setEvents(pubsub.SettingIn(m).InEffect())
	s.Replicas.Assign(s.Assign(m), stored)
	loop.Every(s.loop, layout.ReportInterval/2, func() { s.review(false) })
	if s.Controller != nil {
		s.Controller.start(s)
	}
	return s
}

// SetMap takes a newer map, which is durable.
func (s *Steward) SetMap(m *layout.Map) {
	s.layout = m
	s.setEvents(pubsub.SettingIn(m).InEffect())
	s.Replicas.Assign(s.Assign(m), nil)
	s.changed.Pull()
}

// Receive handles a frame for this worker.
func (s *Steward) Receive(h wire.Header, body []byte) {
	switch {
	case !s.Host.Peers.Accepts(h):
	case h.Kind != wire.Report && h.Kind != wire.Join:
		s.Replicas.Receive(h, body)
	case s.Controller != nil:
		s.Controller.receive(h.Kind, body)
	}
}

// Close releases what the replicas and movers hold. The loop and its jobs must have ended.
func (s *Steward) Close() {
	for _, m := range s.movers {
		m.stop()
	}
	s.Replicas.Close()
}

func (s *Steward) review(urgent bool) {
	s.dismissMovers()
	var led []layout.GroupReport
	for _, status := range s.Replicas.Status() {
		if !status.InOffice {
			continue
		}
		var report layout.GroupReport
		if store := s.ledStore(status.Group); store != nil {
			s.tendSoon(status.Group, store)
			report = store.tended
		}
		report.Group, report.Term, report.Settled, report.Bytes = status.Group, status.Term, status.Settled, status.Bytes
		for _, m := range status.Members {
			report.Lag = append(report.Lag, layout.Lag{Replica: m.Replica, Entries: m.Lag, Learner: m.Learner, Current: m.Current})
		}
		led = append(led, report)
	}
	s.OnReports(led, urgent)
}

// ledStore returns a shard's state, if this node leads it.
func (s *Steward) ledStore(group wire.GroupID) *Store {
	machine, inOffice := s.Replicas.Machine(group)
	if store, ok := machine.(*Store); ok && inOffice {
		return store
	}
	return nil
}

// tendSoon tends a shard now or, if that waits for the disk in the middle of an entry, once
// it is through. Until then its last report stands.
func (s *Steward) tendSoon(group wire.GroupID, store *Store) {
	if store.awaited {
		return
	}
	store.awaited = true
	late := s.Replicas.MidEntry(group)
	s.Replicas.BetweenEntries(group, func() {
		if store.awaited = false; s.ledStore(group) != store {
			return
		}
		finished := store.tended.Finished
		store.tended = layout.GroupReport{Group: group}
		s.tend(store, &store.tended)
		if s.beat(store); late && store.tended.Finished != finished {
			s.changed.Pull()
		}
	})
}

// tend starts what a shard has to do, and adds to its report.
func (s *Steward) tend(store *Store, report *layout.GroupReport) {
	s.sweep(report.Group, store)
	report.Quota.Serial, report.Quota.Bytes = store.Quota()
	report.Finished, report.Moved = store.Source().Finished()
	report.Half = s.halfOf(store)
	if quota := s.layout.Quota; quota.Serial > report.Quota.Serial {
		s.errand(report.Group, handoff.AdoptQuota(quota.Serial, quota.Bytes), func() {})
	}
	if d := s.layout.Document(layout.Allowances); d.Revision > store.AllowancesSerial() {
		s.errand(report.Group, sm.AdoptAllowances(d.Revision, d.Data), func() {})
	}
	if m := s.moverOf(report.Group); m != nil {
		report.Moving = m.progress
	} else if order, ordered := s.orderFor(report.Group); handoff.Pending(store.Source(), order, ordered) {
		s.startMover(report.Group, store)
	}
}

// errand logs an operation in a group, unless the last one is still in flight.
func (s *Steward) errand(group wire.GroupID, data []byte, done func()) {
	if s.pending[group] {
		return
	}
	s.pending[group] = true
	s.write(group, data, func([]byte, *router.Failure) {
		delete(s.pending, group)
		done()
	})
}

// write runs done on the worker's loop.
func (s *Steward) write(group wire.GroupID, data []byte, done func([]byte, *router.Failure)) *router.Op {
	op := &router.Op{Group: group, Data: data, Mode: router.Write, Done: func(reply []byte, failure *router.Failure) {
		s.loop.Post(func() { done(reply, failure) })
	}}
	s.Submit(op)
	return op
}

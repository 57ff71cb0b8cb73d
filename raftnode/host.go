package raftnode

import (
	"log/slog"

	"github.com/patchouli/patchouli/internal/clock"
	"github.com/patchouli/patchouli/internal/journal"
	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/tuning"
	"github.com/patchouli/patchouli/internal/wire"
)

// HostConfig connects a Host to its node.
type HostConfig struct {
	World      loop.World
	Loop       loop.Loop
	Peers      *wire.Peers
	Journal    *journal.Journal
	Files      *snapshot.Store
	Tuning     tuning.Tuning
	Logger     *slog.Logger
	NewMachine func() StateMachine
	// OnLeader is told of each new leader or term; the leader is zero when unknown.
	OnLeader func(group wire.GroupID, leader wire.NodeID)
	// OnState, if set, is told the hash of each state that a replica passes through.
	OnState func(group wire.GroupID, index, hash uint64)
}

// A Host runs replicas of any number of groups on one loop, from which all its
// methods must be called.
type Host struct {
	cfg      HostConfig
	replicas []*replica
	byGroup  map[wire.GroupID]*replica
	agreed   clock.Agreed
	retiring bool
}

// NewHost returns a Host with no replicas.
func NewHost(cfg HostConfig) *Host {
	h := &Host{cfg: cfg, byGroup: map[wire.GroupID]*replica{}}
	loop.Every(cfg.Loop, cfg.Tuning.Tick, func() {
		for _, r := range h.replicas {
			r.tick()
		}
	})
	return h
}

// Start runs a recovered replica.
func (h *Host) Start(stored Stored) error {
	r, err := startReplica(h, stored)
	if err != nil {
		return err
	}
	h.replicas = append(h.replicas, r)
	h.byGroup[stored.Group()] = r
	return nil
}

// Receive handles a frame for one of the groups. Like the network, it drops what
// it cannot use.
func (h *Host) Receive(header wire.Header, body []byte) {
	r := h.byGroup[header.Group]
	if r == nil || !h.cfg.Peers.Accepts(header) {
		return
	}
	var err error
	switch header.Kind {
	case wire.RaftMessage:
		err = r.receiveRaft(body)
	case wire.Proposal:
		err = r.receiveBatch(body)
	case wire.SnapshotChunk:
		err = r.receiveChunk(body)
	case wire.SnapshotAck:
		err = r.receiveChunkAck(body)
	}
	if err != nil {
		r.log.Debug("dropped a frame", "kind", header.Kind, "from", header.From, "error", err)
	}
	r.advance.Pull()
}

// Read answers queries from a group that runs here, and calls done with the
// replies to the first of them; the caller asks again for the rest. Unless stale,
// it waits, for as long as it takes, until the answers are linearizable.
func (h *Host) Read(group wire.GroupID, queries wire.List, stale bool, done func(replies wire.List)) {
	r := h.byGroup[group]
	if stale {
		done(r.query(queries, r.state.time))
		return
	}
	r.startRead(queries, done)
}

// SetTime gives the replicas the node's latest knowledge of the time.
func (h *Host) SetTime(agreed clock.Agreed) {
	wasPending := h.agreed.State == clock.Pending
	h.agreed = agreed
	if wasPending {
		for _, r := range h.replicas {
			r.advance.Pull()
		}
	}
}

// Retire makes the replicas hand over leadership and stay out of it for good.
// They still vote and follow.
func (h *Host) Retire() {
	h.retiring = true
	for _, r := range h.replicas {
		r.handOver()
	}
}

// Status describes the replicas.
func (h *Host) Status() []wire.ReplicaStatus {
	statuses := make([]wire.ReplicaStatus, len(h.replicas))
	for i, r := range h.replicas {
		statuses[i] = r.status()
	}
	return statuses
}

// Close releases what unfinished snapshot transfers hold. The loop and its jobs
// must have ended.
func (h *Host) Close() {
	for _, r := range h.replicas {
		r.abandonTransfers()
	}
}

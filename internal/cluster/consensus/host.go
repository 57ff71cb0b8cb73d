package consensus

import (
	"log/slog"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/clock"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/journal"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

// Every founder of a group starts from the same state at this position. It needs no
// snapshot file, since the assignment describes it.
const (
	foundingIndex = 1
	foundingTerm  = 1
)

// HostConfig connects a Host to its node.
type HostConfig struct {
	Loop    loop.Loop
	Peers   *wire.Peers
	Journal *journal.Journal
	Files   *snapshot.Store
	Tuning  tuning.Tuning
	Logger  *slog.Logger
	// Budget is the memory for the replicas whose machines can leave rows on disk, or zero for no bound.
	Budget int64
	// OnChange is told when a replica's standing changes, when it takes or loses
	// office, and when its group reaches an epoch. It must not call the Host.
	OnChange func(wire.GroupID, wire.Standing)
	// OnDamage is told if a replica turns out to have lost what it had acknowledged or saved.
	// The Host does nothing more from then on.
	OnDamage func(reason error)
	// OnState, if set, is shown each state that a replica passes through.
	OnState func(group wire.GroupID, index, hash uint64, machine raftnode.StateMachine)
}

// An Assignment says that a replica is to exist, and what its group is to become.
type Assignment struct {
	Group wire.GroupID
	ID    wire.ReplicaID
	// NewMachine returns the state that the group was founded with.
	NewMachine func() raftnode.StateMachine
	// Founders were the voters then. Any other replica waits for a snapshot.
	Founders []wire.ReplicaID
	// Voters and Copies are the members to work towards; a greater Epoch is a later wish.
	// Copies follow the log and answer reads, but neither lead nor count in a majority.
	Voters, Copies []wire.ReplicaID
	Epoch          uint64
	// Preferred are the voters that should lead, as long as one of them can.
	Preferred []wire.ReplicaID
	// Lead, unless zero, is the node to hand leadership to.
	Lead wire.NodeID
}

func (a Assignment) firstState() *state {
	s := newState(a.NewMachine())
	s.group = a.Group
	if slices.Contains(a.Founders, a.ID) {
		s.applied = wal.Position{Index: foundingIndex, Term: foundingTerm}
		s.members = members{voters: a.Founders, target: a.Founders, epoch: 1, settled: 1}
	}
	return s
}

// A Host runs replicas of any number of groups on one loop, from which all its
// methods must be called.
type Host struct {
	cfg      HostConfig
	replicas []*replica
	byGroup  map[wire.GroupID]*replica
	removed  []*replica // until their files are gone
	agreed   clock.Agreed
	retiring bool
	damaged  bool
	ticks    int
	// While saving, the node has been writing another file since savingSince.
	saving      bool
	savingSince time.Duration
}

// NewHost returns a Host with no replicas.
func NewHost(cfg HostConfig) *Host {
	h := &Host{cfg: cfg, byGroup: map[wire.GroupID]*replica{}}
	loop.Every(cfg.Loop, cfg.Tuning.Tick, h.tick)
	return h
}

func (h *Host) tick() {
	if h.damaged {
		return
	}
	for _, r := range h.replicas {
		r.tick()
	}
	if h.ticks++; h.ticks%h.cfg.Tuning.HeartbeatTicks == 0 {
		h.sendBeats()
	}
}

// share shrinks one replica's allowance of memory or disk when there are many.
func (h *Host) share(bytes int64) int64 {
	const fewestDividing, mostShares = 4, 32
	return bytes / int64(min(max(len(h.replicas)/fewestDividing, 1), mostShares))
}

// Assign makes the Host run exactly these replicas. It starts each new one from what
// stored has for it, or afresh, and deletes all others for good. So the caller must
// have made durable whatever the assignments come from, and never go back on it.
func (h *Host) Assign(assignments []Assignment, stored map[wire.ReplicaID]Stored) {
	previous := h.replicas
	h.replicas = nil
	for _, a := range assignments {
		r := h.byGroup[a.Group]
		if r == nil || r.ID != a.ID {
			r = startReplica(h, a, stored[a.ID])
		}
		if !slices.Equal(r.Preferred, a.Preferred) {
			r.offers = 0
		}
		r.Assignment = a
		h.replicas = append(h.replicas, r)
	}
	clear(h.byGroup)
	for _, r := range h.replicas {
		h.byGroup[r.Group] = r
		r.reshape()
	}
	h.SetBudget(h.cfg.Budget)
	for _, r := range previous {
		if h.byGroup[r.Group] != r {
			h.removed = append(h.removed, r)
			r.remove(func() { h.removed = slices.DeleteFunc(h.removed, func(other *replica) bool { return other == r }) })
		}
	}
}

// Receive handles a frame for one of the groups. Like the network, it drops what
// it cannot use.
func (h *Host) Receive(header wire.Header, body []byte) {
	r := h.byGroup[header.Group]
	switch {
	case h.damaged:
	case header.Kind == wire.Beat:
		h.receiveBeats(header.From, body)
	case r != nil:
		if err := r.receive(header, body); err != nil {
			r.log.Debug("dropped a frame", "kind", header.Kind, "from", header.From, "error", err)
		}
	case header.Kind == wire.Proposal || header.Kind == wire.Query:
		h.cfg.Peers.Tell(wire.LeaderClaim, header.From, header.Group, wire.Claim{}.Append(nil))
	}
}

func (r *replica) receive(header wire.Header, body []byte) error {
	r.advance.Pull()
	switch header.Kind {
	case wire.RaftMessage:
		return r.receiveRaft(body)
	case wire.Proposal:
		return r.receiveBatch(body)
	case wire.Query, wire.StaleQuery:
		if r.leader == 0 {
			r.sendClaim(header.From)
		}
		return r.receiveQuery(body, header.Kind == wire.StaleQuery)
	case wire.SnapshotChunk:
		return r.receiveChunk(body)
	case wire.SnapshotAck:
		return r.receiveChunkAck(body)
	case wire.LeaderQuestion:
		if r.inOffice() {
			r.sendClaim(header.From)
		}
	case wire.Wake:
		r.wake()
	default:
	}
	return nil
}

// Machine returns a group's live state, or nil if there is no replica here, and
// whether that replica is in office. The caller must change nothing that is replicated.
func (h *Host) Machine(group wire.GroupID) (machine raftnode.StateMachine, inOffice bool) {
	if r := h.byGroup[group]; r != nil {
		return r.state.machine, r.inOffice()
	}
	return nil, false
}

// MidEntry reports whether a group's machine waits for the disk in the middle of an entry.
// Its state is then none that the log knows, and must not be looked at.
func (h *Host) MidEntry(group wire.GroupID) bool {
	r := h.byGroup[group]
	return r != nil && r.midEntry
}

// BetweenEntries runs use at once, or else as soon as the group is no longer mid-entry. By
// then it may have another machine, or no replica here.
func (h *Host) BetweenEntries(group wire.GroupID, use func()) {
	if r := h.byGroup[group]; r != nil {
		r.betweenEntries(use)
	} else {
		use()
	}
}

// SetTime gives the replicas the node's latest knowledge of the time.
func (h *Host) SetTime(agreed clock.Agreed) {
	wasKnown := h.agreed.Known
	h.agreed = agreed
	if !wasKnown {
		for _, r := range h.replicas {
			r.advance.Pull()
		}
	}
}

// Suspect says that a node's process has probably died.
func (h *Host) Suspect(node wire.NodeID) {
	for _, r := range h.replicas {
		if !h.damaged && !r.leading() && r.leader != 0 && r.leader.Node() == node {
			r.suspectLeader()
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

// SetSaving says that the node has begun or ended a write of its own, without which it
// cannot go on. One that takes too long counts as a stalled disk, even in an idle group.
func (h *Host) SetSaving(saving bool) { h.saving, h.savingSince = saving, h.cfg.Loop.Now() }

// Status describes the replicas.
func (h *Host) Status() []wire.ReplicaStatus {
	statuses := make([]wire.ReplicaStatus, len(h.replicas))
	for i, r := range h.replicas {
		statuses[i] = r.status()
	}
	return statuses
}

// Close releases what unfinished entries and snapshot transfers hold. The loop and its jobs
// must have ended.
func (h *Host) Close() {
	for _, r := range slices.Concat(h.replicas, h.removed) {
		r.abandonTransfers()
		if r.applier != nil {
			r.applier.stop()
		}
	}
}

package raftnode

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/loop"
	"github.com/patchouli/patchouli/internal/vfs"
	"github.com/patchouli/patchouli/internal/wire"
)

// Flow control towards one follower: how much may be sent and not yet synced.
const (
	maxInflightMessages = 256
	maxInflightBytes    = 32 << 20
)

var errOtherReplica = errors.New("meant for another replica")

// A replica is one member of one group. This file is its dialogue with Raft; each
// embedded struct is the state of the job in the file of that name.
type replica struct {
	*HostConfig
	host  *Host
	id    wire.ReplicaID
	log   *slog.Logger
	raft  *raft.RawNode
	state *state
	// advance runs the replica on, once the events that are waiting have been fed in.
	advance *loop.Trigger

	// Raft's state as of the last Ready.
	hard   *pb.HardState
	role   raft.StateType
	leader wire.ReplicaID

	// epoch added to the monotonic clock carries the group's time on between stamps.
	epoch time.Duration

	tail
	persisting
	election
	proposing
	applying
	reading
	compacting
	sending
	receiving
}

func startReplica(h *Host, stored Stored) (*replica, error) {
	r := &replica{
		HostConfig: &h.cfg,
		host:       h,
		id:         stored.id,
		log:        h.cfg.Logger.With("group", stored.Group()),
		hard:       stored.log.HardState,
	}
	r.advance = loop.NewTrigger(r.Loop, r.run)
	r.adopt(stored.state, stored.bytes)
	// The commit index is logged only in passing, so it may trail the snapshot.
	r.hard.Commit = new(max(r.hard.GetCommit(), r.base.Index))
	if err := r.entries.Append(stored.log.Entries); err != nil {
		return nil, err
	}
	var err error
	r.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        uint64(r.id),
		ElectionTick:              r.Tuning.ElectionTicks,
		HeartbeatTick:             r.Tuning.HeartbeatTicks,
		Storage:                   raftStorage{r},
		Applied:                   r.base.Index,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             uint64(r.Tuning.EntrySize),
		MaxCommittedSizePerReady:  uint64(r.Tuning.EntrySize),
		MaxInflightMsgs:           maxInflightMessages,
		MaxInflightBytes:          maxInflightBytes,
		CheckQuorum:               true,
		PreVote:                   true,
		ReadOnlyOption:            raft.ReadOnlySafe,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    raftLogger{r.log},
	})
	if err != nil {
		return nil, err
	}
	r.readNonce = r.Loop.Rand().Uint64()
	r.startElections()
	r.advance.Pull()
	return r, nil
}

// adopt makes the replica continue from a snapshot of the given size.
func (r *replica) adopt(s *state, bytes int64) {
	r.state = s
	r.resetTail()
	r.setBase(s.applied, bytes, s.size())
	r.logged = 0
	r.noteState()
}

func (r *replica) leading() bool { return r.role == raft.StateLeader }

func (r *replica) tick() {
	r.tickElection()
	r.retryReads()
	r.tickSending()
	r.tickReceiving()
	r.trimTail()
	r.maybeCompact()
	r.advance.Pull()
}

func (r *replica) receiveRaft(body []byte) error {
	m := &pb.Message{}
	if err := proto.Unmarshal(body, m); err != nil {
		return err
	}
	switch {
	case m.GetTo() != uint64(r.id):
		return errOtherReplica
	case m.GetType() == pb.MsgSnap, m.GetType() == pb.MsgProp, raft.IsLocalMsg(m.GetType()):
		return fmt.Errorf("%v does not travel as a Raft message", m.GetType())
	case m.GetType() == pb.MsgTimeoutNow && r.unfit():
		return nil
	case m.GetType() == pb.MsgHeartbeat && m.GetCommit() > r.lastIndex():
		// A leader tells us of commits only as far as we have acknowledged.
		r.World.Stop(fmt.Errorf("%w: the log of group %d ends at entry %d, but this node had acknowledged entry %d",
			vfs.ErrDamaged, r.state.group, r.lastIndex(), m.GetCommit()))
		return nil
	}
	return r.step(m)
}

func (r *replica) step(m *pb.Message) error {
	r.noteContact(m)
	return r.raft.Step(m)
}

// run does one round of work, and yields to the loop before the next.
func (r *replica) run() {
	r.propose()
	if r.raft.HasReady() {
		r.handleReady()
		r.advance.Pull()
	}
	r.serveReads()
}

// handleReady uses Raft's asynchronous storage interface, so that heartbeats,
// reads and committed entries never wait behind a sync.
func (r *replica) handleReady() {
	rd := r.raft.Ready()
	voted := r.observe(rd)
	// The write goes first: it decides whether the other messages must wait.
	for _, m := range rd.Messages {
		if m.GetType() == pb.MsgStorageAppend {
			r.persist(m, voted)
		}
	}
	for _, m := range rd.Messages {
		switch m.GetType() {
		case pb.MsgStorageAppend:
		case pb.MsgStorageApply:
			r.applyAll(m.GetEntries())
			r.deliver(m.GetResponses()...)
		default:
			r.sendOnceVoted(m)
		}
	}
	for _, answer := range rd.ReadStates {
		r.confirmRead(answer)
	}
}

// observe takes in Raft's changes of state, and reports whether the term or the
// vote is among them.
func (r *replica) observe(rd raft.Ready) (voted bool) {
	term, role, leader := r.hard.GetTerm(), r.role, r.leader
	if !raft.IsEmptyHardState(rd.HardState) {
		voted = rd.GetTerm() != term || rd.GetVote() != r.hard.GetVote()
		r.hard = rd.HardState
	}
	if rd.SoftState != nil {
		r.role, r.leader = rd.RaftState, wire.ReplicaID(rd.Lead)
	}
	if voted || r.role != role {
		r.resetElectionTimer()
	}
	if r.leader != leader || r.hard.GetTerm() != term {
		r.changeLeader(leader)
	}
	return voted
}

func (r *replica) changeLeader(previous wire.ReplicaID) {
	if r.leader != 0 {
		r.log.Info("new leader", "leader", r.Peers.Find(r.leader.Node()).Name, "term", r.hard.GetTerm())
	} else if previous != 0 {
		r.log.Info("no leader", "term", r.hard.GetTerm())
	}
	r.proposing = proposing{}
	r.stopSending()
	r.reaskReads()
	r.OnLeader(r.state.group, r.leader.Node())
}

// deliver hands messages to their addressees, of which this replica may be one.
func (r *replica) deliver(messages ...*pb.Message) {
	for _, m := range messages {
		to := wire.ReplicaID(m.GetTo())
		switch {
		case to == r.id:
			must(r.raft.Step(m))
		case m.GetType() == pb.MsgSnap:
			r.startSending(to)
		default:
			frame := r.newFrame(wire.RaftMessage, to.Node(), proto.Size(m))
			frame, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, m)
			must(err)
			r.Peers.Send(to.Node(), frame)
		}
	}
}

func (r *replica) newFrame(kind wire.Kind, to wire.NodeID, size int) []byte {
	return r.Peers.NewFrame(kind, to, r.state.group, size)
}

func (r *replica) status() wire.ReplicaStatus {
	s := wire.ReplicaStatus{
		Group:         r.state.group,
		Leader:        r.leader.Node(),
		Term:          r.hard.GetTerm(),
		Commit:        r.hard.GetCommit(),
		Applied:       r.state.applied.Index,
		Snapshot:      r.base.Index,
		Bytes:         r.state.size(),
		DivergedAt:    r.divergedAt,
		AheadOfClocks: r.aheadOfClocks(),
		DiskStalled:   r.diskStalled(),
	}
	for _, voter := range r.state.voters {
		s.Voters = append(s.Voters, voter.Node())
	}
	return s
}

// must is for errors that only a bug of ours can cause. The panic stops the node,
// not its host.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("raftnode: broken invariant: %w", err))
	}
}

package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// maxInflightBytes is how much may have been sent to one follower and not yet synced.
const maxInflightBytes = 32 << 20

var errOtherReplica = errors.New("meant for another replica")

// A replica is one member of one group. This file is its dialogue with Raft; each
// embedded struct is the state of the job in the file of that name.
type replica struct {
	*HostConfig
	Assignment
	host  *Host
	log   *slog.Logger
	raft  *raft.RawNode
	state *state
	// advance runs the replica on, once the events that are waiting have been fed in.
	advance *loop.Trigger
	// removed says that the replica only waits for its files to go.
	removed bool

	// Raft's state as of the last Ready.
	hard   *pb.HardState
	role   raft.StateType
	leader wire.ReplicaID
	// told is what the node last heard of this replica.
	told news

	tail
	spooling
	persisting
	election
	timekeeping
	proposing
	probing
	notifying
	applying
	backlogging
	suspending
	reading
	coldReading
	fetching
	budgeting
	reshaping
	pacing
	preferring
	resting
	compacting
	cutting
	merging
	sending
	receiving
}

// news is the part of a replica's status whose changes its node must hear of.
type news struct {
	wire.Standing
	inOffice bool
	settled  uint64
}

func startReplica(h *Host, a Assignment, stored Stored) *replica {
	r := &replica{HostConfig: &h.cfg, Assignment: a, host: h, log: h.cfg.Logger.With("group", a.Group), hard: &pb.HardState{}}
	r.advance = loop.NewTrigger(r.Loop, r.run)
	if stored.state == nil {
		stored.state = a.firstState().tier(h.cfg.Budget, r.Tuning)
		stored.base.Position = stored.state.applied
	}
	r.adopt(stored.state, stored.base)
	r.mergeable = r.base.Index
	if stored.log != nil {
		r.hard = stored.log.HardState
		r.countUnapplied(stored.log.Entries)
		must(r.entries.Append(stored.log.Entries))
	}
	// The commit index is logged only in passing, so it may trail the snapshot.
	r.hard.Term, r.hard.Commit = new(max(r.hard.GetTerm(), r.base.Term)), new(max(r.hard.GetCommit(), r.base.Index))
	if stored.log == nil && r.base.Index == foundingIndex {
		r.write(wal.Update{Installed: new(r.base.Position)}, nil)
	}
	var err error
	r.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        uint64(r.ID),
		ElectionTick:              r.Tuning.ElectionTicks,
		HeartbeatTick:             r.Tuning.HeartbeatTicks,
		Storage:                   raftStorage{r},
		Applied:                   r.base.Index,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             uint64(r.Tuning.EntrySize),
		MaxCommittedSizePerReady:  uint64(r.Tuning.EntrySize),
		MaxInflightMsgs:           r.Tuning.Appends,
		MaxInflightBytes:          maxInflightBytes,
		CheckQuorum:               true,
		PreVote:                   true,
		ReadOnlyOption:            raft.ReadOnlySafe,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    raftLogger{r.log},
	})
	must(err)
	r.readNonce = r.Loop.Rand().Uint64()
	r.startElections()
	r.maybeMerge()
	r.advance.Pull()
	return r
}

// adopt makes the replica continue from a snapshot.
func (r *replica) adopt(s *state, b base) {
	r.state, r.base, r.baseSize, r.logged = s, b, s.size(), 0
	if r.isTiered() {
		r.baseSize = s.wholeBytes()
		s.tree.SetDisk(r.disk())
		s.tree.SetWait(r.await)
	}
	r.resetTail()
	r.noteState()
}

// remove deletes the replica, behind the file jobs that are under way.
func (r *replica) remove(done func()) {
	r.log.Info("deleting a replica")
	r.Loop.Reach(probe.ReplicaDeleted)
	r.removed = true
	r.stopSending()
	r.endSpool()
	r.retireState()
	r.Loop.Post(r.admitOnlookers)
	if r.incoming != nil && !r.incoming.busy {
		r.dropIncoming()
	}
	r.OnChange(r.Group, wire.Standing{})
	r.queueFileJob(func(context.Context) error { return nil }, func() {
		r.Journal.Write(r.Loop, wal.Update{Replica: uint64(r.ID), Forget: true}, func() {
			r.letGo(r.base)
			r.queueFileJob(func(context.Context) error { return nil }, done)
		})
	})
}

func (r *replica) leading() bool { return r.role == raft.StateLeader }

// inOffice reports whether the replica leads, and has applied an entry of its own
// term. Only then does it know the group's time, members and state.
func (r *replica) inOffice() bool { return r.leading() && r.state.applied.Term == r.hard.GetTerm() }

// tick is all that an idle replica does, so it stays cheap.
func (r *replica) tick() {
	r.tickProbing()
	r.tickElection()
	r.tickReads()
	r.tickSending()
	r.tickReceiving()
	r.tickViews()
	r.trimTail()
	r.maybeCompact()
	r.tickPacing()
	r.reshape()
	r.tickPreferring()
	if r.raft.HasReady() || len(r.reads) > 0 || (r.leading() && r.mayPropose()) {
		r.advance.Pull()
	}
}

func (r *replica) receiveRaft(body []byte) error {
	m, err := decodeMessage(body)
	switch {
	case err != nil:
		return err
	case m.GetTo() != uint64(r.ID):
		return errOtherReplica
	case m.GetType() == pb.MsgSnap, m.GetType() == pb.MsgProp, raft.IsLocalMsg(m.GetType()):
		return fmt.Errorf("%v does not travel as a Raft message", m.GetType())
	case m.GetType() == pb.MsgTimeoutNow && r.unfit():
		return nil
	case m.GetType() == pb.MsgHeartbeatResp && r.holdIfProbing(m):
		return nil
	case m.GetType() == pb.MsgHeartbeat && m.GetCommit() > r.lastIndex():
		// A leader tells us of commits only as far as we have acknowledged.
		r.host.damaged = true
		r.OnDamage(fmt.Errorf("%w: the log of group %d ends at entry %d, but this node had acknowledged entry %d",
			vfs.ErrDamaged, r.Group, r.lastIndex(), m.GetCommit()))
		return nil
	}
	return errors.Join(r.step(m), r.heedReminder(m))
}

func (r *replica) step(m *pb.Message) error {
	r.noteContact(m)
	if m.GetType() != pb.MsgHeartbeatResp {
		r.wake()
	}
	return r.raft.Step(m)
}

// run does one round of work, and yields to the loop before the next.
func (r *replica) run() {
	if r.removed {
		return
	}
	r.propose()
	if r.raft.HasReady() {
		r.handleReady()
		r.advance.Pull()
	} else {
		r.scheduleNotices()
	}
	if r.isTiered() {
		r.runTiered()
	} else {
		r.serveReads()
	}
	if now := (news{r.standing(), r.inOffice(), r.state.members.settled}); now != r.told {
		r.told = now
		r.OnChange(r.Group, now.Standing)
	}
}

func (r *replica) standing() wire.Standing {
	m := &r.state.members
	voter := m.votes(r.ID)
	member := voter || m.learns(r.ID) && slices.Contains(m.copies, r.ID)
	return wire.Standing{Leader: r.leader.Node(), Term: r.hard.GetTerm(), Voter: voter, Current: member && r.caughtUp}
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
			r.applyAll(m)
		default:
			if !r.holdIfNotice(m) {
				r.sendOnceVoted(m)
			}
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
		r.lastLeader = r.leader
		r.log.Info("new leader", "leader", r.Peers.Find(r.leader.Node()).Name, "term", r.hard.GetTerm())
	} else if previous != 0 {
		r.log.Info("no leader", "term", r.hard.GetTerm())
	}
	if r.leading() {
		r.Loop.Reach(probe.Elected)
	}
	r.proposing, r.reshaping, r.leaderSince = proposing{}, reshaping{}, r.Loop.Now()
	r.pacing, r.lastHeir = pacing{}, 0
	r.wake()
	r.stopSending()
	r.endSpool()
	r.askAgain(0)
}

// deliver hands messages to their addressees, of which this replica may be one.
func (r *replica) deliver(messages ...*pb.Message) {
	for _, m := range messages {
		to := wire.ReplicaID(m.GetTo())
		switch {
		case to == r.ID:
			if err := r.raft.Step(m); !errors.Is(err, raft.ErrStepPeerNotFound) { // we may have been removed
				must(err)
			}
		case to == 0: // the answer to a reminder
		case m.GetType() == pb.MsgSnap:
			r.startSending(to)
		case r.holdIfOverloaded(m):
		default:
			r.remind(m)
			r.Peers.Send(to.Node(), appendMessage(r.newFrame(wire.RaftMessage, to.Node(), messageSize(m)), m))
		}
	}
}

func (r *replica) newFrame(kind wire.Kind, to wire.NodeID, size int) []byte {
	return r.Peers.NewFrame(kind, to, r.Group, size)
}

func (r *replica) status() wire.ReplicaStatus {
	s := wire.ReplicaStatus{
		Group:        r.Group,
		Standing:     r.standing(),
		InOffice:     r.inOffice(),
		Settled:      r.state.members.settled,
		Commit:       r.hard.GetCommit(),
		Applied:      r.state.applied.Index,
		Snapshot:     r.base.Index,
		Bytes:        r.wholeSize(),
		DivergedAt:   r.divergedAt,
		OnItsOwnTime: r.onItsOwnTime(),
		DiskStalled:  r.diskStalled(),
		Tier:         r.tierStatus(),
	}
	if s.InOffice {
		r.raft.WithProgress(func(raftID uint64, _ raft.ProgressType, pr tracker.Progress) {
			id := wire.ReplicaID(raftID)
			s.Members = append(s.Members, wire.MemberStatus{Replica: id, Lag: s.Commit - min(s.Commit, pr.Match), Learner: pr.IsLearner, Current: r.keepsUp(id, pr)})
		})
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

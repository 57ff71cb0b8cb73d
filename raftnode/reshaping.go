package raftnode

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/probe"
	"github.com/patchouli/patchouli/internal/wire"
)

// A learner may vote once it is within this many entries of the commit index.
const promotionLag = 16

// reshaping is a leader's work, for one term, on the group's membership.
type reshaping struct {
	// stepAt is the index of the last step proposed. Raft allows one at a time.
	stepAt uint64
	// offeredTo is the node that the assignment last had us offer the office to.
	offeredTo wire.NodeID
}

// reshape takes the next step towards the assignment, if there is one to take.
func (r *replica) reshape() {
	m := r.state.members
	if !r.inOffice() || r.state.applied.Index < r.stepAt {
		return
	}
	switch {
	case r.Epoch > m.epoch:
		r.proposeStep(r.raft.Propose(encodeTarget(r.Epoch, r.Voters)))
	case m.settled < m.epoch && m.reached():
		r.proposeStep(r.raft.Propose(encodeSettled(m.epoch)))
	case m.settled < m.epoch:
		if kind, id := r.nextStep(); id == r.ID {
			r.offerOffice(m.wants) // a leader that removed itself would leave a gap
		} else if id != 0 {
			r.proposeStep(r.raft.ProposeConfChange(&pb.ConfChange{Type: kind.Enum(), NodeId: new(uint64(id))}))
		}
	case r.Lead != r.offeredTo:
		// Only once: each offer that is not taken holds up writes for an election timeout.
		if r.Lead == 0 || r.offerOffice(func(id wire.ReplicaID) bool { return id.Node() == r.Lead }) {
			r.offeredTo = r.Lead
		}
	}
}

// proposeStep takes the outcome of a proposal. One that was dropped is made again
// at the next tick.
func (r *replica) proposeStep(err error) {
	if err == nil {
		r.wake()
		r.handleReady()
		r.advance.Pull()
		r.stepAt = r.lastIndex()
	}
}

// nextStep returns the change to make now, or no replica if the group must wait. A
// voter goes only once its successor has the data.
func (r *replica) nextStep() (pb.ConfChangeType, wire.ReplicaID) {
	m := r.state.members
	if stray := m.unwanted(m.learners); len(stray) > 0 {
		return pb.ConfChangeRemoveNode, stray[0]
	}
	for _, id := range m.target {
		if !m.votes(id) && !m.learns(id) {
			return pb.ConfChangeAddLearnerNode, id
		}
	}
	leaving, fit := m.unwanted(m.voters), r.fitLearner()
	if len(m.learners) > 0 && fit == 0 {
		return 0, 0
	}
	// A dead voter goes before its successor votes. The other way round, the group
	// would for a time need every one of its live members.
	for _, id := range leaving {
		if !r.reachable(id) && r.hasLiveMajority(without(m.voters, id)) {
			return pb.ConfChangeRemoveNode, id
		}
	}
	if fit != 0 {
		return pb.ConfChangeAddNode, fit
	}
	if others := without(leaving, r.ID); len(others) > 0 {
		leaving = others
	}
	if len(leaving) > 0 && r.hasLiveMajority(without(m.voters, leaving[0])) {
		return pb.ConfChangeRemoveNode, leaving[0]
	}
	return 0, 0
}

func (r *replica) fitLearner() (fit wire.ReplicaID) {
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		if pr.IsLearner && pr.RecentActive && pr.State == tracker.StateReplicate && pr.Match+promotionLag >= r.hard.GetCommit() {
			fit = wire.ReplicaID(id)
		}
	})
	return fit
}

func (r *replica) reachable(id wire.ReplicaID) bool { return r.Peers.Find(id.Node()).Reachable }

func (r *replica) hasLiveMajority(voters []wire.ReplicaID) bool {
	live := 0
	for _, id := range voters {
		if r.reachable(id) {
			live++
		}
	}
	return live > len(voters)/2
}

func (r *replica) applyChange(data []byte) error {
	change := &pb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	id := wire.ReplicaID(change.GetNodeId())
	if !r.state.members.change(change.GetType(), id) {
		return nil
	}
	r.raft.ApplyConfChange(change)
	r.Loop.Reach(probe.MembersChanged)
	if out := r.outgoingTo(id); out != nil && change.GetType() == pb.ConfChangeRemoveNode {
		r.endSending(out)
	}
	if r.leading() {
		r.log.Info("changed the members", "step", change.GetType(), "on", r.Peers.Find(id.Node()).Name)
	}
	return nil
}

// offerOffice starts to hand leadership to a live voter that is acceptable, and to
// another at each call, since the first may be unfit. Raft gives up on an offer after
// an election timeout.
func (r *replica) offerOffice(acceptable func(wire.ReplicaID) bool) (offered bool) {
	if s := r.raft.BasicStatus(); s.RaftState != raft.StateLeader || s.LeadTransferee != raft.None {
		return false
	}
	var heirs []wire.ReplicaID
	r.raft.WithProgress(func(raftID uint64, _ raft.ProgressType, pr tracker.Progress) {
		id := wire.ReplicaID(raftID)
		if id != r.ID && !pr.IsLearner && pr.RecentActive && pr.State == tracker.StateReplicate && acceptable(id) {
			heirs = append(heirs, id)
		}
	})
	if len(heirs) == 0 {
		return false
	}
	r.lastHeir = heirs[(slices.Index(heirs, r.lastHeir)+1)%len(heirs)]
	r.Loop.Reach(probe.OfficeOffered)
	r.raft.TransferLeader(uint64(r.lastHeir))
	r.wake()
	r.advance.Pull()
	return true
}

package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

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
		r.proposeStep(r.raft.Propose(encodeTarget(r.Epoch, r.Voters, r.Copies)))
	case m.settled < m.epoch && m.reached():
		r.proposeStep(r.raft.Propose(encodeSettled(m.epoch)))
	case m.settled < m.epoch:
		if change, loser := r.nextStep(); loser == r.ID {
			// A leader that gave up its own vote would leave a gap.
			r.offerOffice(func(id wire.ReplicaID) bool { return m.wants(id) || id == m.swap.in })
		} else if change != nil {
			r.proposeStep(r.raft.ProposeConfChange(change))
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

// nextStep returns the change to make now, or nil if the group must wait, and who loses
// a vote by it. A voter goes only once its successor has the data. Nothing waits for a copy.
func (r *replica) nextStep() (change pb.ConfChangeI, loser wire.ReplicaID) {
	m := r.state.members
	if m.swapping() {
		return &pb.ConfChangeV2{}, m.swap.out
	}
	if stray := slices.DeleteFunc(slices.Clone(m.learners), m.keeps); len(stray) > 0 {
		return singleChange(pb.ConfChangeRemoveNode, stray[0]), 0
	}
	for _, id := range slices.Concat(m.target, m.copies) {
		if !m.votes(id) && !m.learns(id) {
			return singleChange(pb.ConfChangeAddLearnerNode, id), 0
		}
	}
	switch out, fit := r.nextToLeave(), r.fitLearner(); {
	case fit != 0 && out != 0:
		return swap{fit, out}.begin(), 0
	case fit != 0:
		return singleChange(pb.ConfChangeAddNode, fit), 0
	case out != 0 && !slices.ContainsFunc(m.learners, m.wants) && r.hasLiveMajority(without(m.voters, out)):
		return singleChange(pb.ConfChangeRemoveNode, out), out
	}
	return nil, 0
}

func singleChange(kind pb.ConfChangeType, id wire.ReplicaID) *pb.ConfChange {
	return &pb.ConfChange{Type: kind.Enum(), NodeId: new(uint64(id))}
}

// nextToLeave returns an unwanted voter, or zero: a dead one first, and the leader last.
func (r *replica) nextToLeave() (next wire.ReplicaID) {
	for _, id := range r.state.members.unwanted(r.state.members.voters) {
		if !r.reachable(id) {
			return id
		}
		if next == 0 || next == r.ID {
			next = id
		}
	}
	return next
}

func (r *replica) fitLearner() (fit wire.ReplicaID) {
	r.raft.WithProgress(func(raftID uint64, _ raft.ProgressType, pr tracker.Progress) {
		if id := wire.ReplicaID(raftID); pr.IsLearner && r.state.members.wants(id) && pr.RecentActive && r.keepsUp(id, pr) {
			fit = id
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
	// The preferred come first, and a term's first offer goes to the first.
	heirs = slices.Concat(slices.DeleteFunc(slices.Clone(heirs), func(id wire.ReplicaID) bool { return !r.prefers(id) }), slices.DeleteFunc(heirs, r.prefers))
	r.lastHeir = heirs[(slices.Index(heirs, r.lastHeir)+1)%len(heirs)]
	r.Loop.Reach(probe.OfficeOffered)
	r.raft.TransferLeader(uint64(r.lastHeir))
	r.wake()
	r.advance.Pull()
	return true
}

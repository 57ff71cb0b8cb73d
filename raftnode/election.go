package raftnode

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// election replaces Raft's election timer, which draws from crypto/rand and so
// would not replay. Only a leader's Raft is ever ticked.
type election struct {
	silentTicks int
	campaignAt  int
	// lastHeir was offered the office last, and has not taken it if we still lead.
	lastHeir uint64
}

// startElections skips the wait for a leader that was never heard. Should there
// be one, pre-voting keeps an early campaign from disturbing it.
func (r *replica) startElections() {
	r.resetElectionTimer()
	r.silentTicks = r.Tuning.ElectionTicks
	if len(r.state.voters) == 1 {
		r.campaign()
	}
}

func (r *replica) resetElectionTimer() {
	r.silentTicks = 0
	r.campaignAt = r.Tuning.ElectionTicks + r.Loop.Rand().IntN(r.Tuning.ElectionTicks)
}

// noteContact restarts the timer if m comes from a leader that is not outdated.
func (r *replica) noteContact(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat, pb.MsgSnap:
		if m.GetTerm() >= r.hard.GetTerm() {
			r.resetElectionTimer()
		}
	default:
	}
}

func (r *replica) tickElection() {
	// Raft may have stepped down since the last Ready, so ask it.
	if r.raft.BasicStatus().RaftState == raft.StateLeader {
		r.raft.Tick()
		r.handOver()
		return
	}
	if r.unsyncedVote != nil {
		return // nobody can have answered what our disk still holds back
	}
	r.silentTicks++
	if r.silentTicks == r.Tuning.ElectionTicks {
		must(r.raft.ForgetLeader()) // or it would refuse every candidate
	}
	if r.silentTicks >= r.campaignAt && !r.unfit() {
		r.campaign()
	}
}

func (r *replica) campaign() {
	r.resetElectionTimer()
	must(r.raft.Campaign())
}

// unfit reports whether the replica should not lead.
func (r *replica) unfit() bool { return r.host.retiring || r.diskStalled() }

// handOver offers an unfit leader's office to each live voter in turn, since the
// first may be unfit too. Raft gives up on each after an election timeout.
func (r *replica) handOver() {
	if !r.unfit() {
		return
	}
	if s := r.raft.BasicStatus(); s.RaftState != raft.StateLeader || s.LeadTransferee != raft.None {
		return
	}
	var heirs []uint64
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		if id != uint64(r.id) && !pr.IsLearner && pr.RecentActive && pr.State == tracker.StateReplicate {
			heirs = append(heirs, id)
		}
	})
	if len(heirs) > 0 {
		r.lastHeir = heirs[(slices.Index(heirs, r.lastHeir)+1)%len(heirs)]
		r.raft.TransferLeader(r.lastHeir)
		r.advance.Pull()
	}
}

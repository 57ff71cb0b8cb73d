package raftnode

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// election replaces Raft's election timer, which draws from crypto/rand and so
// would not replay. Only a leader's Raft is ever ticked.
type election struct {
	silentTicks int
	campaignAt  int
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
	if r.silentTicks >= r.campaignAt && !r.host.retiring {
		r.campaign()
	}
}

func (r *replica) campaign() {
	r.resetElectionTimer()
	must(r.raft.Campaign())
}

// handOver offers a retiring leader's office to the voter that has the most of
// the log. Raft gives up after an election timeout, and the next tick tries again.
func (r *replica) handOver() {
	if !r.host.retiring {
		return
	}
	if s := r.raft.BasicStatus(); s.RaftState != raft.StateLeader || s.LeadTransferee != raft.None {
		return
	}
	var heir, heirMatch uint64
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		if id != uint64(r.id) && !pr.IsLearner && pr.RecentActive && pr.Match > heirMatch {
			heir, heirMatch = id, pr.Match
		}
	})
	if heir != raft.None {
		r.raft.TransferLeader(heir)
		r.advance.Pull()
	}
}

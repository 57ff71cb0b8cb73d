package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// election replaces Raft's election timer, which draws from crypto/rand and so
// would not replay. Only a leader's Raft is ever ticked.
type election struct {
	silentTicks int
	campaignAt  int
	// lastHeir was offered the office last, and has not taken it if we still lead.
	lastHeir wire.ReplicaID
}

// startElections skips the wait for a leader that was never heard. Should there
// be one, pre-voting keeps an early campaign from disturbing it.
func (r *replica) startElections() {
	r.resetElectionTimer()
	if slices.Equal(r.state.members.voters, []wire.ReplicaID{r.ID}) {
		r.campaign()
	} else if !r.neverLed() {
		r.silentTicks = r.Tuning.ElectionTicks
	}
}

func (r *replica) neverLed() bool { return r.hard.GetTerm() <= foundingTerm }

func (r *replica) resetElectionTimer() {
	r.silentTicks = 0
	r.campaignAt = r.Tuning.ElectionTicks + r.Loop.Rand().IntN(r.Tuning.ElectionTicks)
	if r.neverLed() && len(r.Founders) > 0 && r.Founders[0] == r.ID {
		r.campaignAt = r.Tuning.HeartbeatTicks // so that new groups' leaders are spread
	}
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

// suspectLeader skips the wait for a leader's silence. Should the leader be alive, its
// next message sets things right, and until then those who hear it refuse to vote.
func (r *replica) suspectLeader() {
	const spreadTicks = 4 // so that two followers seldom campaign at once
	r.Loop.Reach(probe.LeaderSuspected)
	r.silentTicks = max(r.silentTicks, r.Tuning.ElectionTicks-1)
	r.campaignAt = min(r.campaignAt, r.Tuning.ElectionTicks+1+r.Loop.Rand().IntN(spreadTicks))
}

func (r *replica) tickElection() {
	if r.leading() {
		// Raft may have stepped down since the last Ready, so ask it.
		if !r.tickResting() && r.raft.BasicStatus().RaftState == raft.StateLeader {
			r.raft.Tick()
			r.handOver()
		}
		return
	}
	if r.unsyncedVote != nil {
		return // nobody can have answered what our disk still holds back
	}
	r.silentTicks++
	if r.silentTicks == r.Tuning.ElectionTicks {
		must(r.raft.ForgetLeader()) // or it would refuse every candidate
	}
	if r.silentTicks >= r.campaignAt && r.silentTicks >= r.campaignAt+r.deference() && !r.unfit() && r.state.members.votes(r.ID) {
		r.campaign()
	}
}

func (r *replica) campaign() {
	r.resetElectionTimer()
	must(r.raft.Campaign())
}

// unfit reports whether the replica should leave leading to another.
func (r *replica) unfit() bool {
	return len(r.state.members.voters) > 1 && (r.host.retiring || r.diskStalled())
}

func (r *replica) handOver() {
	if r.unfit() {
		r.offerOffice(func(wire.ReplicaID) bool { return true })
	}
}

package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// probing paces a leader that has yet to learn where a follower's log ends. Until then
// Raft sends a full message of entries for each heartbeat that the follower answers.
// Every read costs a heartbeat, so that would be thousands of copies a second. Such
// answers wait for the next tick instead, and a later one stands for those before it.
type probing struct {
	heldAnswers []*pb.Message // at most one from each follower
}

// holdIfProbing reports whether it has taken over a heartbeat's answer.
func (r *replica) holdIfProbing(answer *pb.Message) (held bool) {
	if !r.leading() {
		return false
	}
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		held = held || id == answer.GetFrom() && pr.State == tracker.StateProbe
	})
	if held {
		r.heldAnswers = slices.DeleteFunc(r.heldAnswers, func(m *pb.Message) bool { return m.GetFrom() == answer.GetFrom() })
		r.heldAnswers = append(r.heldAnswers, answer)
	}
	return held
}

func (r *replica) tickProbing() {
	r.deliver(r.heldAnswers...)
	r.heldAnswers = nil
}

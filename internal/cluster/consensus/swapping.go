package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A swap passes a vote from one replica to another by joint consensus: while it lasts,
// a decision takes a majority of the old voters and one of the new. Adding one voter and
// then removing the other would pass through four, of which two may share a zone, and
// the loss of that zone would then stop the group for good.
type swap struct{ in, out wire.ReplicaID }

func (m members) swapping() bool { return m.swap != swap{} }

// begin is the change that starts the swap. The empty change ends it.
func (s swap) begin() *pb.ConfChangeV2 {
	return &pb.ConfChangeV2{
		Transition: pb.ConfChangeTransitionJointExplicit.Enum(),
		Changes: []*pb.ConfChangeSingle{
			{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(uint64(s.in))},
			{Type: pb.ConfChangeAddLearnerNode.Enum(), NodeId: new(uint64(s.out))},
		},
	}
}

// beginSwap refuses one that does not lead to the target, as change does.
func (m *members) beginSwap(s swap) (ok bool) {
	if ok = !m.swapping() && m.wants(s.in) && m.learns(s.in) && m.votes(s.out) && !m.wants(s.out); ok {
		m.voters, m.learners, m.swap = append(slices.Clone(m.voters), s.in), without(m.learners, s.in), s
	}
	return ok
}

// endSwap leaves the old voter a learner, whatever the target has become.
func (m *members) endSwap() (ok bool) {
	if ok = m.swapping(); ok {
		m.voters, m.learners, m.swap = without(m.voters, m.swap.out), append(slices.Clone(m.learners), m.swap.out), swap{}
	}
	return ok
}

func (r *replica) applySwap(data []byte) error {
	change := &pb.ConfChangeV2{}
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	m := &r.state.members
	switch s, steps := m.swap, change.GetChanges(); {
	case len(steps) == 2 && m.beginSwap(swap{wire.ReplicaID(steps[0].GetNodeId()), wire.ReplicaID(steps[1].GetNodeId())}):
		r.Loop.Reach(probe.SwapBegun)
	case len(steps) == 0 && m.endSwap():
		r.Loop.Reach(probe.MembersChanged)
		if r.leading() {
			r.log.Info("moved a vote", "from", r.Peers.Find(s.out.Node()).Name, "to", r.Peers.Find(s.in.Node()).Name)
		}
	default:
		return nil
	}
	r.raft.ApplyConfChange(change)
	return nil
}

package raftnode

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/wire"
)

// members is the replicated record of who is in a group, and who is to be. Its
// lists are replaced, never changed, so a view may share them.
type members struct {
	voters, learners []wire.ReplicaID
	// target is the voters that the group is working towards, and epoch its number.
	target []wire.ReplicaID
	epoch  uint64
	// settled is the last epoch whose target was reached for good: no replica outside
	// it will be needed again, so their data may be deleted.
	settled uint64
}

func (m members) votes(id wire.ReplicaID) bool  { return slices.Contains(m.voters, id) }
func (m members) learns(id wire.ReplicaID) bool { return slices.Contains(m.learners, id) }
func (m members) wants(id wire.ReplicaID) bool  { return slices.Contains(m.target, id) }

func encodeTarget(epoch uint64, voters []wire.ReplicaID) []byte {
	return appendIDs(codec.AppendUvarints([]byte{targetEntry}, epoch), voters)
}

func (m *members) applyTarget(data []byte) error {
	r := codec.NewReader(data[1:])
	epoch, target := r.Uvarint(), readIDs(&r)
	if r.Finish() == nil && epoch > m.epoch {
		m.epoch, m.target = epoch, target
	}
	return r.Err()
}

// change takes one step towards the target, and refuses any other. A step may have
// been proposed under an older target, and a senseless one would make Raft panic.
func (m *members) change(kind pb.ConfChangeType, id wire.ReplicaID) (ok bool) {
	switch {
	case kind == pb.ConfChangeAddLearnerNode && m.wants(id) && !m.votes(id) && !m.learns(id):
		m.learners = append(slices.Clone(m.learners), id)
	case kind == pb.ConfChangeAddNode && m.wants(id) && m.learns(id):
		m.voters, m.learners = append(slices.Clone(m.voters), id), without(m.learners, id)
	case kind == pb.ConfChangeRemoveNode && !m.wants(id) && (m.learns(id) || m.votes(id) && len(m.voters) > 1):
		m.voters, m.learners = without(m.voters, id), without(m.learners, id)
	default:
		return false
	}
	return true
}

func (m members) reached() bool {
	return len(m.learners) == 0 && len(m.voters) == len(m.target) && len(m.unwanted(m.voters)) == 0
}

// encodeSettled makes the entry that follows an epoch's last change. That the change
// is committed does not suffice: replicas that restart without knowing so go back to
// the members before, and may need a deleted one's vote. Whoever logs this entry logs
// the change's commit with it.
func encodeSettled(epoch uint64) []byte { return codec.AppendUvarints([]byte{settledEntry}, epoch) }

func (m *members) applySettled(data []byte) error {
	r := codec.NewReader(data[1:])
	if r.Uvarint() == m.epoch && m.reached() {
		m.settled = m.epoch
	}
	return r.Finish()
}

func (m members) unwanted(ids []wire.ReplicaID) []wire.ReplicaID {
	return slices.DeleteFunc(slices.Clone(ids), m.wants)
}

func without(ids []wire.ReplicaID, id wire.ReplicaID) []wire.ReplicaID {
	return slices.DeleteFunc(slices.Clone(ids), func(other wire.ReplicaID) bool { return other == id })
}

func (m members) confState() *pb.ConfState {
	state := &pb.ConfState{}
	for _, id := range m.voters {
		state.Voters = append(state.Voters, uint64(id))
	}
	for _, id := range m.learners {
		state.Learners = append(state.Learners, uint64(id))
	}
	return state
}

func (m members) append(dst []byte) []byte {
	return codec.AppendUvarints(appendIDs(appendIDs(appendIDs(dst, m.voters), m.learners), m.target), m.epoch, m.settled)
}

func readMembers(r *codec.Reader) members {
	return members{voters: readIDs(r), learners: readIDs(r), target: readIDs(r), epoch: r.Uvarint(), settled: r.Uvarint()}
}

func appendIDs(dst []byte, ids []wire.ReplicaID) []byte {
	dst = codec.AppendUvarints(dst, uint64(len(ids)))
	for _, id := range ids {
		dst = codec.AppendUvarints(dst, uint64(id))
	}
	return dst
}

func readIDs(r *codec.Reader) (ids []wire.ReplicaID) {
	for range r.Count() {
		ids = append(ids, wire.ReplicaID(r.Uvarint()))
	}
	return ids
}

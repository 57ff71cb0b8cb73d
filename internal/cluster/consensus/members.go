package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// members is the replicated record of who is in a group, and who is to be. Its
// lists are replaced, never changed, so a view may share them.
type members struct {
	voters, learners []wire.ReplicaID
	// swap is zero unless a vote is changing hands. Both its replicas are among the voters.
	swap swap
	// target is the voters that the group is working towards, copies the learners that
	// are to stay so, and epoch the number of the two.
	target, copies []wire.ReplicaID
	epoch          uint64
	// settled is the last epoch whose target was reached for good: no replica outside
	// it will be needed again, so their data may be deleted.
	settled uint64
}

func (m members) votes(id wire.ReplicaID) bool  { return slices.Contains(m.voters, id) }
func (m members) learns(id wire.ReplicaID) bool { return slices.Contains(m.learners, id) }
func (m members) wants(id wire.ReplicaID) bool  { return slices.Contains(m.target, id) }

// keeps reports whether a replica is to be a member, with a vote or without.
func (m members) keeps(id wire.ReplicaID) bool { return m.wants(id) || slices.Contains(m.copies, id) }

func encodeTarget(epoch uint64, voters, copies []wire.ReplicaID) []byte {
	return appendIDs(appendIDs(codec.AppendUvarints([]byte{targetEntry}, epoch), voters), copies)
}

func (m *members) applyTarget(data []byte) error {
	r := codec.NewReader(data[1:])
	epoch, target, copies := r.Uvarint(), readIDs(&r), readIDs(&r)
	if r.Finish() == nil && epoch > m.epoch {
		m.epoch, m.target, m.copies = epoch, target, copies
	}
	return r.Err()
}

// change takes one step towards the target, and refuses any other. A step may have
// been proposed under an older target, and a senseless one would make Raft panic.
func (m *members) change(kind pb.ConfChangeType, id wire.ReplicaID) (ok bool) {
	switch {
	case m.swapping():
		return false
	case kind == pb.ConfChangeAddLearnerNode && m.keeps(id) && !m.votes(id) && !m.learns(id):
		m.learners = append(slices.Clone(m.learners), id)
	case kind == pb.ConfChangeAddNode && m.wants(id) && m.learns(id):
		m.voters, m.learners = append(slices.Clone(m.voters), id), without(m.learners, id)
	case kind == pb.ConfChangeRemoveNode && (m.learns(id) && !m.keeps(id) || m.votes(id) && !m.wants(id) && len(m.voters) > 1):
		m.voters, m.learners = without(m.voters, id), without(m.learners, id)
	default:
		return false
	}
	return true
}

func (m members) reached() bool {
	return !m.swapping() && sameIDs(m.voters, m.target) && sameIDs(m.learners, m.copies)
}

func sameIDs(a, b []wire.ReplicaID) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(id wire.ReplicaID) bool { return !slices.Contains(b, id) })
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
	state := &pb.ConfState{Voters: raftIDs(without(m.voters, m.swap.out)), Learners: raftIDs(m.learners)}
	if m.swapping() {
		state.VotersOutgoing, state.LearnersNext = raftIDs(without(m.voters, m.swap.in)), []uint64{uint64(m.swap.out)}
	}
	return state
}

func raftIDs(ids []wire.ReplicaID) (plain []uint64) {
	for _, id := range ids {
		plain = append(plain, uint64(id))
	}
	return plain
}

func (m members) append(dst []byte) []byte {
	for _, ids := range [...][]wire.ReplicaID{m.voters, m.learners, m.target, m.copies} {
		dst = appendIDs(dst, ids)
	}
	return codec.AppendUvarints(dst, uint64(m.swap.in), uint64(m.swap.out), m.epoch, m.settled)
}

func readMembers(r *codec.Reader) members {
	return members{
		voters: readIDs(r), learners: readIDs(r), target: readIDs(r), copies: readIDs(r),
		swap: swap{wire.ReplicaID(r.Uvarint()), wire.ReplicaID(r.Uvarint())}, epoch: r.Uvarint(), settled: r.Uvarint(),
	}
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

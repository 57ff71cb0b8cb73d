package consensus

import (
	"math"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A Holding says how much of its group's log a replica has, for a recovery to choose by.
type Holding struct {
	Group   wire.GroupID
	Replica wire.ReplicaID
	// Applied is known to be committed, and Time is the group's there, in Unix milliseconds.
	Applied wal.Position
	Time    int64
	// Tail has the last entry of each term beyond that.
	Tail []wal.Position
	// Electorates are the sets of voters from Applied to the end, each of which may have to agree.
	Electorates [][]wire.ReplicaID
}

// Holdings describes the replicas. It fails while one has a state that a restart would not
// bring back, or is still replaying its log, or is in the middle of an entry.
func (h *Host) Holdings() (all []Holding, ok bool) {
	for _, r := range h.replicas {
		applied := r.state.applied.Index
		if slices.ContainsFunc(r.unsynced, func(w *write) bool { return w.installs }) || r.midEntry || r.leader == 0 && applied < r.hard.GetCommit() {
			return nil, false
		}
		var tail []*pb.Entry
		if last := r.lastIndex(); last > applied {
			var err error
			tail, err = r.entries.Entries(applied+1, last+1, math.MaxUint64)
			must(err)
		}
		holding, err := r.state.holding(r.ID, tail)
		must(err)
		all = append(all, holding)
	}
	return all, true
}

func (s *state) holding(id wire.ReplicaID, tail []*pb.Entry) (Holding, error) {
	h, m := Holding{Group: s.group, Replica: id, Applied: s.applied, Time: s.time}, s.members
	h.noteElectorates(m)
	for i, e := range tail {
		if i+1 == len(tail) || tail[i+1].GetTerm() != e.GetTerm() {
			h.Tail = append(h.Tail, wal.Position{Index: e.GetIndex(), Term: e.GetTerm()})
		}
		if err := m.follow(e); err != nil {
			return Holding{}, err
		}
		h.noteElectorates(m)
	}
	return h, nil
}

func (h *Holding) noteElectorates(m members) {
	for _, voters := range [...][]wire.ReplicaID{without(m.voters, m.swap.in), without(m.voters, m.swap.out)} {
		if !slices.ContainsFunc(h.Electorates, func(known []wire.ReplicaID) bool { return sameIDs(known, voters) }) {
			h.Electorates = append(h.Electorates, voters)
		}
	}
}

// follow makes the change of members that an entry makes, if any, without Raft.
func (m *members) follow(logged *pb.Entry) error {
	switch data := logged.GetData(); {
	case logged.GetType() == pb.EntryConfChange:
		change := &pb.ConfChange{}
		if err := proto.Unmarshal(data, change); err != nil {
			return err
		}
		m.change(change.GetType(), wire.ReplicaID(change.GetNodeId()))
	case logged.GetType() == pb.EntryConfChangeV2:
		change := &pb.ConfChangeV2{}
		if err := proto.Unmarshal(data, change); err != nil {
			return err
		}
		if steps := change.GetChanges(); len(steps) == 2 {
			m.beginSwap(swap{wire.ReplicaID(steps[0].GetNodeId()), wire.ReplicaID(steps[1].GetNodeId())})
		} else {
			m.endSwap()
		}
	case len(data) > 0 && data[0] == targetEntry:
		return m.applyTarget(data)
	}
	return nil
}

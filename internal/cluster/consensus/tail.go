package consensus

import (
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// tail is the end of the log, in memory. It is trimmed apart from the log on disk,
// and much sooner: that one is read only at a restart, and a follower that needs
// more than the tail and its spool gets a snapshot of the current state.
type tail struct {
	entries *raft.MemoryStorage
	// tailBytes is the footprint of the entries that are applied and still here.
	tailBytes int64
}

// footprint is about what an entry costs to keep. The constant also makes a run
// of tiny entries, which are slow to replay for their size, bring on a snapshot.
func footprint(e *pb.Entry) int64 { return int64(len(e.GetData())) + 128 }

func (r *replica) resetTail() {
	r.endSpool()
	r.tail = tail{entries: raft.NewMemoryStorage()}
	if r.state.applied.Index > 0 {
		must(r.entries.ApplySnapshot(r.state.raftSnapshot()))
	}
}

func (r *replica) lastIndex() uint64 {
	index, err := r.entries.LastIndex()
	must(err)
	return index
}

func (r *replica) firstInMemory() uint64 {
	index, err := r.entries.FirstIndex()
	must(err)
	return index
}

func (r *replica) firstIndex() uint64 {
	if r.spool.isEmpty() {
		return r.firstInMemory()
	}
	return r.spool.files[0].After + 1
}

func (r *replica) trimTail() {
	keep := r.host.share(r.Tuning.LogTail)
	short := r.tailBytes < 2*keep // trimming copies what stays, so do it seldom
	if short && r.spool == nil {
		return
	}
	catchUp := r.host.share(r.Tuning.CatchUp)
	_, spooled := r.spool.size()
	needless := uint64(math.MaxUint64)
	// A tiered leader whose spool cannot be written fast enough gives up on the follower.
	if r.leading() && r.tailBytes+spooled < max(catchUp, r.base.bytes) && (!r.isTiered() || r.tailBytes < catchUp) {
		if r.spool != nil && r.spool.writing {
			return
		}
		needless = r.slowestFollower(r.firstIndex() - 1)
	}
	if r.releaseSpool(needless); short {
		return
	}
	if old := r.oldestEntries(needless, keep); len(old) > 0 {
		r.dropFromMemory(old)
	}
	if r.isTiered() && r.tailBytes >= max(catchUp/4, 2*keep) {
		if old := r.oldestEntries(math.MaxUint64, keep); len(old) > 0 {
			r.spoolEntries(old)
		}
	}
}

// oldestEntries returns the applied ones up to an index that may go before only keep bytes are left.
func (r *replica) oldestEntries(through uint64, keep int64) []*pb.Entry {
	first, last := r.firstInMemory(), min(through, r.state.applied.Index)
	if last < first {
		return nil
	}
	old, err := r.entries.Entries(first, last+1, math.MaxUint64)
	must(err)
	count := 0
	for left := r.tailBytes; count < len(old) && left > keep; count++ {
		left -= footprint(old[count])
	}
	return old[:count]
}

func (r *replica) dropFromMemory(oldest []*pb.Entry) {
	for _, e := range oldest {
		r.tailBytes -= footprint(e)
	}
	must(r.entries.Compact(oldest[len(oldest)-1].GetIndex()))
}

// slowestFollower returns the least index that a follower has or is being sent a
// snapshot of, among those that the tail can still serve.
func (r *replica) slowestFollower(floor uint64) uint64 {
	slowest := uint64(math.MaxUint64)
	r.raft.WithProgress(func(_ uint64, _ raft.ProgressType, pr tracker.Progress) {
		has := pr.Match
		switch pr.State {
		case tracker.StateProbe:
			has = pr.Next - 1
		case tracker.StateSnapshot:
			has = pr.PendingSnapshot
		case tracker.StateReplicate:
		}
		if has >= floor {
			slowest = min(slowest, has)
		}
	})
	return slowest
}

// raftStorage is the replica's log as Raft reads it.
type raftStorage struct{ r *replica }

func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return s.r.hard, s.r.state.members.confState(), nil
}

func (s raftStorage) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	if s.r.spool.has(lo) { // only ever to be sent, with all that follows
		return s.r.spooledEntries(lo)
	}
	return s.r.entries.Entries(lo, hi, maxSize)
}

func (s raftStorage) Term(index uint64) (uint64, error) {
	if s.r.spool.has(index + 1) {
		return s.r.spool.term(index), nil
	}
	return s.r.entries.Term(index)
}

// FirstIndex is what Raft asks first of all when it turns to a follower.
func (s raftStorage) FirstIndex() (uint64, error) {
	s.r.pageMissed = false
	return s.r.firstIndex(), nil
}

func (s raftStorage) LastIndex() (uint64, error) { return s.r.entries.LastIndex() }

// Snapshot describes the current state, which is what a transfer will send. Raft asks for
// it whenever it is refused entries, and this is the only way to have it try those again.
func (s raftStorage) Snapshot() (*pb.Snapshot, error) {
	if s.r.pageMissed {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return s.r.state.raftSnapshot(), nil
}

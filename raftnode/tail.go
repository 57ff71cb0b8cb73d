package raftnode

import (
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// tail is the end of the log, in memory. It is trimmed apart from the log on disk,
// and much sooner: that one is read only at a restart, and a follower that needs
// more than the tail gets a snapshot of the current state.
type tail struct {
	entries *raft.MemoryStorage
	// tailBytes is the footprint of the entries that are applied and still here.
	tailBytes int64
}

// footprint is about what an entry costs to keep. The constant also makes a run
// of tiny entries, which are slow to replay for their size, bring on a snapshot.
func footprint(e *pb.Entry) int64 { return int64(len(e.GetData())) + 128 }

func (r *replica) resetTail() {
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

func (r *replica) trimTail() {
	keep := r.host.share(r.Tuning.LogTail)
	if r.tailBytes < 2*keep { // trimming copies what stays, so do it seldom
		return
	}
	first, err := r.entries.FirstIndex()
	must(err)
	limit := r.state.applied.Index
	if r.leading() && r.tailBytes < r.longestTail() {
		limit = min(limit, r.slowestFollower(first-1))
	}
	if limit < first {
		return
	}
	old, err := r.entries.Entries(first, limit+1, math.MaxUint64)
	must(err)
	var trimmed uint64
	for _, e := range old {
		if r.tailBytes <= keep {
			break
		}
		r.tailBytes -= footprint(e)
		trimmed = e.GetIndex()
	}
	must(r.entries.Compact(trimmed))
}

// longestTail is how much a leader keeps for a follower that lags.
func (r *replica) longestTail() int64 {
	cheaperThanSnapshot := r.base.bytes
	if r.isTiered() {
		cheaperThanSnapshot = min(cheaperThanSnapshot, r.budget/2)
	}
	return max(r.host.share(r.Tuning.CatchUp), cheaperThanSnapshot)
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
	return s.r.entries.Entries(lo, hi, maxSize)
}

func (s raftStorage) Term(index uint64) (uint64, error) { return s.r.entries.Term(index) }
func (s raftStorage) FirstIndex() (uint64, error)       { return s.r.entries.FirstIndex() }
func (s raftStorage) LastIndex() (uint64, error)        { return s.r.entries.LastIndex() }

// Snapshot describes the current state, which is what a transfer will send.
func (s raftStorage) Snapshot() (*pb.Snapshot, error) { return s.r.state.raftSnapshot(), nil }

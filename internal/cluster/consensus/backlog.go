package consensus

import (
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// backlogging applies a tiered replica's entries at the pace of its disk, while Raft goes on.
type backlogging struct {
	// backlog is what Raft has handed over and is not applied. It holds back what is beyond EntrySize.
	backlog []*pb.Entry
	ahead   *foresight
	// unapplied is the footprint of all the log after the state, and heldAck what the leader is
	// not told while that is too much.
	unapplied int64
	heldAck   *pb.Message
}

// A foresight fetches the rows that an entry will need, while the state is whole and serves reads.
type foresight struct {
	entry    wal.Position
	rounds   int
	fetching bool
}

// runTiered does what of a tiered replica's work is not waiting for the disk.
func (r *replica) runTiered() {
	if r.host.damaged {
		return
	}
	if !r.midEntry {
		r.serveBetweenEntries()
	}
	applied := 0
	for applied < len(r.backlog) && r.tryApply(r.backlog[applied]) {
		applied++
		// These come after each entry, or one that is suspended could follow another for ever.
		r.serveBetweenEntries()
		r.trim()
	}
	if applied > 0 {
		r.clearBacklog(applied)
		r.advance.Pull()
	}
	if !r.midEntry {
		r.foreseeUncommitted()
		r.trim()
	}
	r.releaseAck()
}

func (r *replica) serveBetweenEntries() {
	r.admitOnlookers()
	r.retryColdReads()
	r.serveReads()
	r.maybeCut()
}

// tryApply reports whether the entry has been applied to its end.
func (r *replica) tryApply(e *pb.Entry) bool {
	switch {
	case r.midEntry:
	case r.changesFull():
		r.Loop.Reach(probe.ChangesFull)
		return false
	case !r.foresee(e):
		return false
	}
	if !r.applySuspending(e) {
		return false
	}
	r.unapplied -= footprint(e)
	r.noteApplied(e)
	return true
}

// clearBacklog tells Raft that the first entries are done with. It must know of all that
// are, since it looks for changes of members in those after them, which the tail must still have.
func (r *replica) clearBacklog(count int) {
	r.deliver(&pb.Message{
		Type: pb.MsgStorageApplyResp.Enum(), From: new(raft.LocalApplyThread), To: new(uint64(r.ID)),
		Entries: r.backlog[:count],
	})
	r.backlog = slices.Delete(r.backlog, 0, count)
}

// foreseeUncommitted has the disk read for the next entry while that is being synced.
func (r *replica) foreseeUncommitted() {
	if next := r.state.applied.Index + 1; len(r.backlog) == 0 && next <= r.lastIndex() {
		entries, err := r.entries.Entries(next, next+1, math.MaxUint64)
		must(err)
		r.foresee(entries[0])
	}
}

// foresee reports whether all has been fetched that will be, for the entry after the state.
func (r *replica) foresee(logged *pb.Entry) (done bool) {
	data := logged.GetData()
	if r.state.tree.Cold() == 0 || logged.GetType() != pb.EntryNormal || len(data) == 0 || data[0] != stampedEntry {
		return true
	}
	if at := (wal.Position{Index: logged.GetIndex(), Term: logged.GetTerm()}); r.ahead == nil || r.ahead.entry != at {
		r.ahead = &foresight{entry: at}
	}
	f := r.ahead
	if f.fetching || f.rounds == maxRounds {
		return !f.fetching
	}
	e, _ := decodeEntry(data) // applying will say what is wrong with it
	r.state.tiered.ForeseeAdvance(max(r.state.time, e.stamp))
	for _, b := range e.batches {
		for op := range b.Ops.All() {
			r.state.tiered.Foresee(op)
		}
	}
	if f.fetching = r.fetchWanted(entryJobs, func() { f.fetching = false }); !f.fetching {
		f.rounds = maxRounds
		return true
	}
	f.rounds++
	r.Loop.Reach(probe.Prefetched)
	return false
}

// countUnapplied comes before entries are appended to the tail, where they may replace others.
func (r *replica) countUnapplied(entries []*pb.Entry) {
	if !r.isTiered() || len(entries) == 0 {
		return
	}
	if first, last := entries[0].GetIndex(), r.lastIndex(); first <= last {
		replaced, err := r.entries.Entries(first, last+1, math.MaxUint64)
		must(err)
		for _, e := range replaced {
			r.unapplied -= footprint(e)
		}
	}
	for _, e := range entries {
		r.unapplied += footprint(e)
	}
}

// overloaded reports whether a follower logs faster than it applies. What is not committed
// never makes it so alone, since only its acknowledgement might end that.
func (r *replica) overloaded() bool {
	return r.unapplied > 2*int64(r.Tuning.EntrySize) && r.state.applied.Index < r.hard.GetCommit()
}

// holdIfOverloaded takes over an acknowledgement of entries. The leader then stops at its
// bound on what is in flight, and sends nothing twice. To Raft it is only a slow network.
func (r *replica) holdIfOverloaded(m *pb.Message) (held bool) {
	if !r.overloaded() || m.GetType() != pb.MsgAppResp || m.GetReject() {
		return false
	}
	if old := r.heldAck; m.GetTerm() > old.GetTerm() || m.GetTerm() == old.GetTerm() && m.GetIndex() > old.GetIndex() {
		r.heldAck = m
	}
	r.Loop.Reach(probe.AckWithheld)
	return true
}

func (r *replica) releaseAck() {
	if m := r.heldAck; m != nil && !r.overloaded() {
		r.heldAck = nil
		r.deliver(m)
	}
}

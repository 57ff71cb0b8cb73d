package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// persisting tracks a replica's writes to the log, and what waits for them.
type persisting struct {
	unsynced []*write // oldest first
	// unsyncedVote is the last of them that changes the term or the vote.
	unsyncedVote *write
}

type write struct {
	began time.Duration
	// installs says that the state is ahead of the disk until then.
	installs bool
	// waiting are the messages to deliver once this write is synced.
	waiting []*pb.Message
}

// persist carries out a MsgStorageAppend. Memory changes at once; the responses,
// Raft's own acknowledgement to itself among them, wait for the disk.
func (r *replica) persist(m *pb.Message, voted bool) {
	update := wal.Update{Entries: m.GetEntries()}
	var afterSync func()
	if !raft.IsEmptySnap(m.GetSnapshot()) {
		afterSync = r.install()
		update.Installed = new(r.base.Position)
	}
	if len(update.Entries) > 0 && update.Entries[0].GetIndex() <= r.lastIndex() {
		r.Loop.Reach(probe.TailOverwritten)
	}
	r.countUnapplied(update.Entries)
	must(r.entries.Append(update.Entries))

	// A new commit index alone is not worth a sync; it goes with the next write.
	if voted || len(update.Entries) > 0 || update.Installed != nil {
		w := r.write(update, afterSync)
		if voted {
			r.unsyncedVote = w
			r.Loop.Reach(probe.Voted)
		}
	}
	// Even with nothing to write, a response may vouch for an earlier write.
	if n := len(r.unsynced); n > 0 {
		r.unsynced[n-1].waiting = append(r.unsynced[n-1].waiting, m.GetResponses()...)
	} else {
		r.deliver(m.GetResponses()...)
	}
}

// write logs an update, with the current hard state. afterSync may be nil.
func (r *replica) write(update wal.Update, afterSync func()) *write {
	update.Replica, update.HardState = uint64(r.ID), r.hard
	w := &write{began: r.Loop.Now(), installs: update.Installed != nil}
	r.unsynced = append(r.unsynced, w)
	r.Journal.Write(r.Loop, update, func() {
		r.unsynced = slices.Delete(r.unsynced, 0, 1)
		if r.unsyncedVote == w {
			r.unsyncedVote = nil
		}
		if afterSync != nil {
			afterSync()
		}
		r.deliver(w.waiting...)
		r.advance.Pull()
	})
	return w
}

// diskStalled reports whether the disk has kept the replica waiting for so long that the group
// is better off with another leader: one applies only what its own disk has taken or given.
func (r *replica) diskStalled() bool {
	const electionTimeouts = 4
	overdue := r.Loop.Now() - electionTimeouts*r.Tuning.ElectionTimeout()
	return len(r.unsynced) > 0 && r.unsynced[0].began < overdue || r.host.saving && r.host.savingSince < overdue ||
		len(r.fetches) > 0 && r.fetches[0] < overdue || r.saving && r.cutDue < overdue && r.changesFull()
}

// sendOnceVoted holds a message back until the term and the vote are synced. Raft
// would let a candidate ask for votes sooner. But the others' votes alone can
// elect it, and if it then forgot the term in a crash it could win that term a
// second time, and log different entries under the same index and term.
func (r *replica) sendOnceVoted(m *pb.Message) {
	if w := r.unsyncedVote; w != nil {
		w.waiting = append(w.waiting, m)
	} else {
		r.deliver(m)
	}
}

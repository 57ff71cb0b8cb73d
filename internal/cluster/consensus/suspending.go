package consensus

import (
	"errors"
	"iter"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/data/rows"
)

var (
	errUnwound    = errors.New("the state is no longer wanted")
	errGapOnALoop = errors.New("a cold row was needed outside Apply")
)

// suspending lets an entry wait for cold rows that nobody foresaw.
//
// Meanwhile the machine and the sessions hold part of its work, and nothing may read, hash or
// capture them. The summary is that of the last entry, so Raft, elections and proposals go on.
type suspending struct {
	applier  *applier // nil before the first entry of a state
	midEntry bool
	// onlookers wait for the entry's end.
	onlookers []func()
}

// An applier is a coroutine that applies entries to one state. It is kept between them, since
// a new one would have to grow its stack again.
type applier struct {
	entry *pb.Entry
	// before and sizeBefore describe the state without the entry.
	before     summary
	sizeBefore int64
	// awaited is the fetch that it is suspended for, which is running unless arrived.
	awaited *rows.Fetch
	arrived bool
	err     error

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// applySuspending begins or goes on with an entry, and reports whether it has ended.
func (r *replica) applySuspending(e *pb.Entry) (ended bool) {
	if r.applier == nil {
		r.applier = r.newApplier()
	}
	a := r.applier
	if !r.midEntry {
		r.midEntry, a.entry, a.before, a.sizeBefore = true, e, r.state.summary, r.state.size()
	} else if !a.arrived {
		return false
	}
	if a.resume(); a.err != nil {
		r.state.summary = a.before
		r.host.ReadFailed(a.err) // and the state stays mid-entry for good
		return false
	}
	r.midEntry = a.entry != nil
	return !r.midEntry
}

func (r *replica) newApplier() *applier {
	a := &applier{}
	a.resume, a.stop = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = yield
		a.err = rows.Guard(func() {
			for more := true; more; more = yield(struct{}{}) {
				must(r.apply(a.entry))
				a.entry = nil
			}
		})
	})
	return a
}

// await is how the tree waits for the disk. It runs in the applier.
func (r *replica) await(f *rows.Fetch) error {
	a, s := r.applier, r.state
	if !r.midEntry || a.awaited != nil {
		must(errGapOnALoop)
	}
	r.Loop.Reach(probe.ApplySuspended)
	a.awaited = f
	r.runFetch(f, func() {
		if a.arrived = true; r.applier != a {
			forgo(f)
		}
	})
	halfway := s.summary
	s.summary = a.before
	if !a.yield(struct{}{}) {
		return errUnwound
	}
	s.summary, a.awaited, a.arrived = halfway, nil, false
	return nil
}

// retireState ends all work on a tiered state that is being replaced or deleted, and lets go
// of the files that it holds. It may be left with half an entry, so nothing may use it again.
func (r *replica) retireState() {
	if !r.isTiered() {
		return
	}
	if a := r.applier; a != nil {
		if a.stop(); a.arrived {
			forgo(a.awaited)
		}
	}
	if r.midEntry {
		r.Loop.Reach(probe.ApplyUnwound)
	}
	if len(r.backlog) > 0 {
		r.clearBacklog(len(r.backlog))
	}
	r.applier, r.midEntry, r.ahead, r.unapplied = nil, false, nil, 0
	r.counted.ColdReads, r.admitted = r.counted.ColdReads+r.state.tree.Stats().Fetched, 0
	r.state.tiered.Close()
	r.state.tree.Release()
}

func (r *replica) betweenEntries(use func()) {
	if r.midEntry {
		r.onlookers = append(r.onlookers, use)
	} else {
		use()
	}
}

func (r *replica) admitOnlookers() {
	waiting := r.onlookers
	r.onlookers = nil
	for _, use := range waiting {
		use()
	}
}

// wholeSize is the machine's size after the last whole entry.
func (r *replica) wholeSize() int64 {
	if r.midEntry {
		return r.applier.sizeBefore
	}
	return r.state.size()
}

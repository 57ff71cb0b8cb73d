package consensus

import (
	"bytes"
	"context"
	"iter"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

// cutting is compacting for a tiered replica, whose snapshot grows by a file of what has changed.
type cutting struct {
	// saving says that a cut is being written, which is overdue at cutDue.
	saving bool
	cutDue time.Duration
}

// A cut is a state at one index, with only those of the tree's rows that differ from its files.
type cut struct {
	summary
	sessions sessions
	loose    iter.Seq2[[]byte, []byte]
	changes  iter.Seq[rows.Change]
}

// maybeCut needs no growth in proportion to the snapshot, since merges bound what is rewritten.
func (r *replica) maybeCut() {
	s := r.state
	if r.saving || r.midEntry || r.incoming != nil || s.applied.Index <= r.base.Index || len(r.base.chain) >= maxChain {
		return
	}
	floor, changed, size := r.host.share(r.Tuning.SnapshotAfter), s.tree.Usage().Changes, s.wholeBytes()
	shrunk := r.base.bytes >= floor && size < r.baseSize/4 && !s.hasWork(0)
	if r.logged < floor && changed < r.changesAllowed() && !shrunk {
		return
	}
	c := cut{s.summary, s.sessions.clone(), s.tiered.Loose(), s.tree.Cut()}
	id := snapshot.ID{Replica: uint64(r.ID), After: r.base.chain.Index(), Index: c.applied.Index}
	r.logged, r.saving, r.cutDue = 0, true, r.Loop.Now()+r.Tuning.Patience(int(changed))
	r.Loop.Reach(probe.SnapshotBegun)
	var file *snapshot.File
	r.queueFileJob(func(ctx context.Context) (err error) {
		file, err = c.save(ctx, r.Files, id)
		return err
	}, func() {
		chain := r.base.chain.With(file)
		r.moveBase(base{Position: c.applied, chain: chain, bytes: chain.Bytes()}, size)
		if r.saving = false; !r.removed {
			s.tree.Saved(r.disk())
			r.setBudget(r.budget)
		}
		r.counted.CutBytes += uint64(file.Bytes())
		r.log.Debug("saved changes", "index", id.Index, "bytes", file.Bytes(), "files", len(chain))
		r.advance.Pull()
	})
}

func (c cut) save(ctx context.Context, files *snapshot.Store, id snapshot.ID) (*snapshot.File, error) {
	w, err := files.Create(id)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	for key, value := range c.sessions.rows {
		if err := w.Put(key, value); err != nil {
			return nil, err
		}
	}
	key := []byte{machineTable}
	for change := range c.machineChanges {
		if key = append(key[:1], change.Key...); change.Deleted {
			err = w.Delete(key)
		} else {
			err = w.Put(key, change.Value)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	if err := w.Commit(c.encode()); err != nil {
		return nil, err
	}
	return files.Open(id)
}

// machineChanges yields the loose rows in their places among the tree's.
func (c cut) machineChanges(yield func(rows.Change) bool) {
	var loose []rows.Change
	for key, value := range c.loose {
		loose = append(loose, rows.Change{Key: bytes.Clone(key), Value: bytes.Clone(value)})
	}
	for change := range c.changes {
		for ; len(loose) > 0 && bytes.Compare(loose[0].Key, change.Key) < 0; loose = loose[1:] {
			if !yield(loose[0]) {
				return
			}
		}
		if !yield(change) {
			return
		}
	}
	for _, change := range loose {
		if !yield(change) {
			return
		}
	}
}

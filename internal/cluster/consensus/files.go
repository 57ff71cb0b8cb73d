package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// A base is a snapshot on disk. The founding state is one without files.
type base struct {
	wal.Position
	// A tiered state's files are open, and retained once. Any other's are closed.
	chain  snapshot.Chain
	closed []snapshot.ID
	// bytes is the size of the rows, with those that newer files hide.
	bytes int64
}

func wholeFile(id wire.ReplicaID, index uint64) snapshot.ID {
	return snapshot.ID{Replica: uint64(id), Index: index}
}

// letGo removes a snapshot's files, each as soon as nothing else holds it.
func (r *replica) letGo(b base) {
	for _, id := range b.closed {
		r.queueFileJob(func(context.Context) error { return r.Files.Remove(id) }, func() {})
	}
	r.discard(b.chain.Release())
}

func (r *replica) discard(files []*snapshot.File) {
	for _, f := range files {
		r.queueFileJob(func(context.Context) error { return f.Discard() }, func() {})
	}
}

// A disk is a chain as a machine's tree sees it.
type disk struct {
	snapshot.Chain
	discard func([]*snapshot.File)
}

func (r *replica) disk() disk { return disk{r.base.chain, r.discard} }

func (d disk) Release() { d.discard(d.Chain.Release()) }

func (d disk) Scan(first, last []byte, yield func(key, value []byte) bool) error {
	bounds := slices.Concat([]byte{machineTable}, first, []byte{machineTable}, last)
	return d.Chain.Scan(bounds[:1+len(first)], bounds[1+len(first):], func(key, value []byte) bool { return yield(key[1:], value) })
}

// ReadFailed takes the error of a job that was reading a replica's files. The Host does
// nothing more from then on, and its node stops.
func (h *Host) ReadFailed(err error) {
	if h.damaged {
		return
	}
	h.damaged = true
	if errors.Is(err, rows.ErrMismatch) {
		err = fmt.Errorf("%w: %w", vfs.ErrDamaged, err)
	}
	if errors.Is(err, vfs.ErrDamaged) {
		h.cfg.OnDamage(err)
	} else {
		h.cfg.Loop.Go(func(context.Context) error { return err }, nil)
	}
}

// A replica's file jobs run one at a time, in order, so that no two meet at one file.
type fileJob struct {
	run  func(context.Context) error
	done func()
}

func (r *replica) queueFileJob(run func(context.Context) error, done func()) {
	r.fileJobs = append(r.fileJobs, fileJob{run, done})
	if len(r.fileJobs) == 1 {
		r.startFileJob()
	}
}

func (r *replica) startFileJob() {
	job := r.fileJobs[0]
	r.Loop.Go(func(ctx context.Context) error {
		if err := job.run(ctx); err != nil {
			return fmt.Errorf("storing a snapshot: %w", err)
		}
		return nil
	}, func() {
		job.done()
		if r.fileJobs = slices.Delete(r.fileJobs, 0, 1); len(r.fileJobs) > 0 {
			r.startFileJob()
		}
	})
}

package raftnode

import (
	"context"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/probe"
	"github.com/patchouli/patchouli/internal/wal"
)

// compacting replaces the log on disk with a snapshot, from time to time.
type compacting struct {
	// base is the snapshot that the log builds on, or will once its writes are
	// synced. baseBytes is the size of its rows, and baseSize what the machine
	// gave as its own size then.
	base      wal.Position
	baseBytes int64
	baseSize  int64
	// logged is the footprint of the entries applied since.
	logged int64
	// fileJobs run one at a time, in order, so that no two meet at one file.
	fileJobs []fileJob
}

type fileJob struct {
	run  func(context.Context) error
	done func()
}

func (r *replica) setBase(base wal.Position, bytes, size int64) {
	r.base, r.baseBytes, r.baseSize = base, bytes, size
}

// maybeCompact takes a snapshot when the log has outgrown the last one, which
// bounds both write amplification and the time to restart; or when three quarters
// of a large state are gone, and the machine has cleared them away.
func (r *replica) maybeCompact() {
	floor := r.host.share(r.Tuning.SnapshotAfter)
	grown := r.logged >= max(floor, r.baseBytes)
	shrunk := r.baseBytes >= floor && r.state.size() < r.baseSize/4 && !r.state.hasWork(0)
	if (!grown && !shrunk) || len(r.fileJobs) > 0 || r.incoming != nil {
		return
	}
	v, size := r.state.view(), r.state.size()
	r.logged = 0
	r.Loop.Reach(probe.SnapshotBegun)
	var bytes int64
	r.queueFileJob(func(ctx context.Context) (err error) {
		bytes, err = saveView(ctx, r.Files, r.ID, v, r.Tuning.ChunkSize)
		return err
	}, func() {
		// No received snapshot can have overtaken this one: its jobs queue behind.
		previous := r.base
		r.setBase(v.applied, bytes, size)
		r.write(wal.Update{Compacted: &v.applied}, func() { r.removeFile(previous.Index) })
		r.Loop.Reach(probe.SnapshotSaved)
		r.log.Info("saved a snapshot", "index", v.applied.Index, "bytes", bytes)
	})
}

func (r *replica) removeFile(index uint64) {
	if index <= foundingIndex {
		return
	}
	r.queueFileJob(func(context.Context) error { return r.Files.Remove(fileOf(r.ID, index)) }, func() {})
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

package consensus

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// compacting replaces the log on disk with a snapshot, from time to time.
type compacting struct {
	// base is the snapshot that the log builds on, or will once its writes are synced, and
	// baseSize what the state gave as its own size then.
	base     base
	baseSize int64
	// logged is the footprint of the entries applied since.
	logged   int64
	fileJobs []fileJob
}

// maybeCompact takes a snapshot when the log has outgrown the last one, which
// bounds both write amplification and the time to restart; or when three quarters
// of a large state are gone, and the machine has cleared them away.
func (r *replica) maybeCompact() {
	if r.isTiered() {
		r.maybeCut()
		return
	}
	floor := r.host.share(r.Tuning.SnapshotAfter)
	grown := r.logged >= max(floor, r.base.bytes)
	shrunk := r.base.bytes >= floor && r.state.size() < r.baseSize/4 && !r.state.hasWork(0)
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
		r.moveBase(base{Position: v.applied, closed: []snapshot.ID{wholeFile(r.ID, v.applied.Index)}, bytes: bytes}, size)
		r.log.Info("saved a snapshot", "index", v.applied.Index, "bytes", bytes)
	})
}

// moveBase tells the log of a snapshot that a file job has saved. No received one can have
// overtaken it: their jobs queue behind.
func (r *replica) moveBase(next base, size int64) {
	previous := r.base
	r.base, r.baseSize = next, size
	r.write(wal.Update{Compacted: &next.Position}, func() { r.baseSynced(next.Index, previous) })
	r.Loop.Reach(probe.SnapshotSaved)
}

// baseSynced follows the log's record of a snapshot, after which the one before may go.
func (r *replica) baseSynced(index uint64, previous base) {
	r.letGo(previous)
	r.mergeable = index
	r.maybeMerge()
}

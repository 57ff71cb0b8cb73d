package consensus

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

// Stored is a replica as it was read from disk, for a Host to start.
type Stored struct {
	log   *wal.State
	state *state // nil if the replica has no snapshot yet
	base  base
}

// A Folder is a node's storage at a start, and its settings for what is read from there.
type Folder struct {
	Log    *wal.Log
	Logged map[uint64]*wal.State
	Files  *snapshot.Store
	Tuning tuning.Tuning
	// Budget is the memory for each replica, or zero for no bound.
	Budget int64
}

// Recover loads the snapshot that the log names for each assigned replica. It makes
// the log forget the other replicas, whose deletion was cut short, and removes all
// other snapshots: a file that the log does not name was never acted on. It waits
// for the disk.
func Recover(ctx context.Context, f Folder, assignments []Assignment) (_ map[wire.ReplicaID]Stored, err error) {
	replicas := map[wire.ReplicaID]Stored{}
	var inUse snapshot.Chain
	defer func() {
		if err != nil {
			inUse.Close()
		}
	}()
	for _, a := range assignments {
		s := Stored{log: f.Logged[uint64(a.ID)]}
		if s.log != nil && s.log.Base.Index > foundingIndex {
			chain, err := f.Files.OpenChain(uint64(a.ID), s.log.Base.Index)
			if err == nil {
				inUse = append(inUse, chain...)
				s.state = newState(a.NewMachine()).tier(f.Budget, f.Tuning)
				err = s.load(ctx, chain)
			}
			if err != nil {
				return nil, fmt.Errorf("loading a snapshot: %w", err)
			}
		}
		replicas[a.ID] = s
	}
	var deletions []wal.Update
	for _, id := range slices.Sorted(maps.Keys(f.Logged)) {
		if _, assigned := replicas[wire.ReplicaID(id)]; !assigned {
			deletions = append(deletions, wal.Update{Replica: id, Forget: true})
		}
	}
	if len(deletions) > 0 {
		if err := f.Log.Append(deletions); err != nil {
			return nil, err
		}
	}
	return replicas, f.Files.Prune(inUse.IDs())
}

func (s *Stored) load(ctx context.Context, chain snapshot.Chain) error {
	err := chain.Rows(isRestated, func(key, value []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.state.restore(key, value)
	})
	if err != nil {
		return err
	}
	s.state.summary, err = decodeSummary(chain.Meta())
	if s.base = (base{Position: s.state.applied, bytes: chain.Bytes()}); s.state.tiered != nil {
		s.base.chain = chain
	} else {
		s.base.closed = chain.IDs()
		chain.Close()
	}
	return err
}

// saveView writes a durable file of a whole state and returns the size of its rows.
func saveView(ctx context.Context, files *snapshot.Store, id wire.ReplicaID, v view, chunkSize int) (bytes int64, err error) {
	w, err := files.Create(wholeFile(id, v.applied.Index))
	if err != nil {
		return 0, err
	}
	defer w.Abort()
	for block, err := range v.blocks(chunkSize) {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = w.Append(block)
		}
		if err != nil {
			return 0, err
		}
		bytes += int64(len(block))
	}
	return bytes, w.Commit(v.encode())
}

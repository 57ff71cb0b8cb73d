package raftnode

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/wal"
	"github.com/patchouli/patchouli/internal/wire"
)

// Stored is a replica as it was read from disk, for a Host to start.
type Stored struct {
	log   *wal.State
	state *state // nil if the replica has no snapshot yet
	bytes int64  // of the snapshot
}

// Recover loads the snapshot that the log names for each assigned replica. It makes
// the log forget the other replicas, whose deletion was cut short, and removes all
// other snapshots: a file that the log does not name was never acted on. It waits
// for the disk.
func Recover(ctx context.Context, log *wal.Log, logged map[uint64]*wal.State, files *snapshot.Store, assignments []Assignment) (map[wire.ReplicaID]Stored, error) {
	replicas := map[wire.ReplicaID]Stored{}
	var inUse []snapshot.ID
	for _, a := range assignments {
		s := Stored{log: logged[uint64(a.ID)]}
		if s.log != nil && s.log.Base.Index > foundingIndex {
			file := fileOf(a.ID, s.log.Base.Index)
			s.state, inUse = newState(a.NewMachine()), append(inUse, file)
			if err := s.load(ctx, files, file); err != nil {
				return nil, fmt.Errorf("loading a snapshot: %w", err)
			}
		}
		replicas[a.ID] = s
	}
	var deletions []wal.Update
	for _, id := range slices.Sorted(maps.Keys(logged)) {
		if _, assigned := replicas[wire.ReplicaID(id)]; !assigned {
			deletions = append(deletions, wal.Update{Replica: id, Forget: true})
		}
	}
	if len(deletions) > 0 {
		if err := log.Append(deletions); err != nil {
			return nil, err
		}
	}
	return replicas, files.Prune(inUse)
}

func (s *Stored) load(ctx context.Context, files *snapshot.Store, file snapshot.ID) error {
	meta, err := files.Load(file, func(key, value []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.bytes += int64(len(key) + len(value))
		return s.state.restore(key, value)
	})
	if err != nil {
		return err
	}
	s.state.summary, err = decodeSummary(meta)
	return err
}

// saveView writes a durable snapshot file and returns the size of its rows.
func saveView(ctx context.Context, files *snapshot.Store, id wire.ReplicaID, v view, chunkSize int) (bytes int64, err error) {
	w, err := files.Create(fileOf(id, v.applied.Index))
	if err != nil {
		return 0, err
	}
	for block, err := range snapshot.Blocks(v.rows, chunkSize) {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = w.Append(block)
		}
		if err != nil {
			w.Abort()
			return 0, err
		}
		bytes += int64(len(block))
	}
	return bytes, w.Commit(v.encode())
}

func fileOf(id wire.ReplicaID, index uint64) snapshot.ID {
	return snapshot.ID{Replica: uint64(id), Index: index}
}

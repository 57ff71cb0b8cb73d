package raftnode

import (
	"context"
	"fmt"
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/wal"
	"github.com/patchouli/patchouli/internal/wire"
)

// foundingChunkSize only has to be sane: a new machine is all but empty.
const foundingChunkSize = 64 << 10

// Found stores a new group's replica. Every founder starts from the same snapshot
// at index 1, so a first start is a restart like any other. It waits for the disk.
func Found(ctx context.Context, log *wal.Log, files *snapshot.Store, group wire.GroupID, id wire.ReplicaID, voters []wire.ReplicaID, machine StateMachine) error {
	s := newState(machine)
	s.summary = summary{group: group, voters: voters, applied: wal.Position{Index: 1, Term: 1}}
	if _, err := saveView(ctx, files, id, s.view(), foundingChunkSize); err != nil {
		return err
	}
	return log.Append([]wal.Update{{
		Replica:   uint64(id),
		Installed: &s.applied,
		HardState: &pb.HardState{Term: new(s.applied.Term), Commit: new(s.applied.Index)},
	}})
}

// Stored is a replica as it was read from disk, for a Host to start.
type Stored struct {
	id    wire.ReplicaID
	log   *wal.State
	state *state
	bytes int64 // of the snapshot
}

// Group returns the group that the replica belongs to.
func (s Stored) Group() wire.GroupID { return s.state.group }

// Recover loads the snapshot that the log names for each replica, and removes all
// others: a file that the log does not name was never acted on. It waits for the disk.
func Recover(ctx context.Context, logs map[uint64]*wal.State, files *snapshot.Store, newMachine func() StateMachine) ([]Stored, error) {
	var replicas []Stored
	var inUse []snapshot.ID
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		s := Stored{id: wire.ReplicaID(id), log: logs[id], state: newState(newMachine())}
		file := fileOf(s.id, s.log.Base.Index)
		if err := s.load(ctx, files, file); err != nil {
			return nil, fmt.Errorf("loading a snapshot: %w", err)
		}
		replicas, inUse = append(replicas, s), append(inUse, file)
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

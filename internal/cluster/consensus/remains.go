package consensus

import (
	"context"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

// Remains are a replica that no Host runs, from which a recovery may found its group anew.
type Remains struct {
	// Holding is as it was stored.
	Holding Holding
	state   *state
	tail    []*pb.Entry
}

// Exhume applies what a stored replica knows to be committed. It takes the replica over.
// It waits for the disk, as do the methods of Remains and of their machine.
func Exhume(a Assignment, stored Stored) (r *Remains, err error) {
	r = &Remains{state: stored.state}
	if r.state == nil {
		r.state = a.firstState()
	} else if r.state.tiered != nil {
		// The files stay retained for the log's sake, so none is ever to be discarded.
		r.state.tree.SetDisk(disk{stored.base.chain, func([]*snapshot.File) {}})
	}
	if stored.log != nil {
		r.tail = stored.log.Entries
		if err := r.applyThrough(stored.log.HardState.GetCommit()); err != nil {
			return nil, err
		}
	}
	r.Holding, err = r.state.holding(a.ID, r.tail)
	return r, err
}

// ApplyTail takes the rest of the log as committed too.
func (r *Remains) ApplyTail() error {
	return r.applyThrough(r.state.applied.Index + uint64(len(r.tail)))
}

func (r *Remains) applyThrough(index uint64) error {
	for ; len(r.tail) > 0 && r.tail[0].GetIndex() <= index; r.tail = r.tail[1:] {
		if err := r.state.replay(r.tail[0]); err != nil {
			return fmt.Errorf("entry %d of group %d: %w", r.tail[0].GetIndex(), r.state.group, err)
		}
	}
	return nil
}

func (s *state) replay(logged *pb.Entry) error {
	s.applied = wal.Position{Index: logged.GetIndex(), Term: logged.GetTerm()}
	data := logged.GetData()
	if logged.GetType() != pb.EntryNormal || len(data) == 0 || data[0] == targetEntry || data[0] == settledEntry {
		return s.members.follow(logged)
	}
	e, err := decodeEntry(data)
	if err == nil {
		err = rows.Guard(func() { s.apply(e, func(wire.Result) {}, func(*probe.Probe) {}) })
	}
	for more := err == nil && s.tiered != nil; more; {
		more = s.tree.Trim()
	}
	return err
}

// Machine returns the state, which the caller may change, and the group's time.
func (r *Remains) Machine() (machine raftnode.StateMachine, unixMilli int64) {
	return r.state.machine, r.state.time
}

// Refound saves the machine as the first snapshot of a group whose only founder is id, at
// a time no earlier than the one given. It returns what the log must then be told.
func (r *Remains) Refound(ctx context.Context, files *snapshot.Store, id wire.ReplicaID, unixMilli int64, chunkSize int) (wal.Update, error) {
	s, founders := newState(r.state.machine), []wire.ReplicaID{id}
	s.tiered, s.tree = r.state.tiered, r.state.tree
	s.group, s.time = r.state.group, max(r.state.time, unixMilli)
	if carrier, ok := s.machine.(timeCarrier); ok {
		s.time = max(s.time, carrier.Time())
	}
	s.applied = wal.Position{Index: foundingIndex + 1, Term: foundingTerm}
	s.members = members{voters: founders, target: founders, epoch: 1, settled: 1}
	v := s.view()
	defer v.release()
	_, err := saveView(ctx, files, id, v, chunkSize)
	return wal.Update{Replica: uint64(id), Installed: &s.applied, HardState: &pb.HardState{Term: &s.applied.Term, Commit: &s.applied.Index}}, err
}

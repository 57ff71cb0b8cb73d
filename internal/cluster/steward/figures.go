package steward

import (
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/raftnode"
)

// counts is what has happened in the shards while this worker led them.
type counts struct {
	keyspace.Removals
	movesDone, movesCancelled uint64
}

// count runs for each state of a replica. Every replica applies an entry, and again after a
// restart, but only the leader that made it does so in office.
func (s *Steward) count(group wire.GroupID, machine raftnode.StateMachine) {
	store, ok := machine.(*Store)
	if !ok {
		return
	}
	removed := store.Participant().Store.TakeRemovals()
	move, moved := store.Source().Finished()
	ended := move != store.countedMove
	if store.countedMove = move; removed == (keyspace.Removals{}) && !ended || s.ledStore(group) != store {
		return
	}
	s.counts.Expired += removed.Expired
	s.counts.Evicted += removed.Evicted
	if ended && moved {
		s.counts.movesDone++
	} else if ended {
		s.counts.movesCancelled++
	}
}

// AddFigures adds the worker's part to a node's, and what it leads to the usage of namespaces.
// It needs no disk, and as a gauge it may as well count part of an entry.
func (s *Steward) AddFigures(core *figures.Core, usage map[string]keyspace.Usage) {
	core.Expired += s.counts.Expired
	core.Evicted += s.counts.Evicted
	core.MovesDone += s.counts.movesDone
	core.MovesCancelled += s.counts.movesCancelled
	core.Moving += len(s.movers)
	for _, status := range s.Replicas.Status() {
		r := figures.Replica{
			Shard: int(status.Group), Leading: status.InOffice, Term: status.Term, Commit: status.Commit, Applied: status.Applied,
			Diverged: status.DivergedAt != 0, DiskStalled: status.DiskStalled, Tier: status.Tier,
		}
		for _, member := range status.Members {
			r.Lag = max(r.Lag, member.Lag)
		}
		machine, _ := s.Replicas.Machine(status.Group)
		if store, ok := machine.(*Store); ok {
			data := store.Participant().Store
			if r.Keys, r.Bytes, r.Quota = data.Keys(), data.Size(), data.Share(); r.Leading {
				for u := range data.Usages() {
					sum := usage[u.Namespace]
					usage[u.Namespace] = keyspace.Usage{Namespace: u.Namespace, Keys: sum.Keys + u.Keys, Bytes: sum.Bytes + u.Bytes, Fill: max(sum.Fill, u.Fill)}
				}
			}
		}
		core.Replicas = append(core.Replicas, r)
	}
}

package steward

import (
	"github.com/patchouli/patchouli/internal/figures"
	"github.com/patchouli/patchouli/internal/keyspace"
)

// AddFigures adds the worker's part to a node's, and what it leads to the usage of namespaces.
func (s *Steward) AddFigures(core *figures.Core, usage map[string]keyspace.Usage) {
	core.Moving += len(s.movers)
	for _, status := range s.Replicas.Status() {
		r := figures.Replica{
			Shard: int(status.Group), Leading: status.InOffice, Term: status.Term, Commit: status.Commit, Applied: status.Applied,
			Diverged: status.DivergedAt != 0, DiskStalled: status.DiskStalled,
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
					usage[u.Namespace] = keyspace.Usage{Namespace: u.Namespace, Keys: sum.Keys + u.Keys, Bytes: sum.Bytes + u.Bytes}
				}
			}
		}
		core.Replicas = append(core.Replicas, r)
	}
}

package sim

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/raftnode"
)

// newShard remembers the stores of a boot during a disaster. Nobody is shown their states
// while it is halted.
func (p *process) newShard(quota int64, served slots.Range) raftnode.StateMachine {
	shard := p.subject.newShard(quota, served)
	if store, ok := shard.(*steward.Store); ok && p.disaster != nil {
		p.stores = append(p.stores, store.Participant().Store)
	}
	return shard
}

// watchDebts looks at a lone survivor's copies just before they are mended. A key that is
// locked there by a transaction whose commit is there too must get its number.
func (d *disaster) watchDebts(at *probe.Probe) {
	if at != probe.Drafted || len(d.previews) != 1 || len(d.previews[0].Survivors) != 1 {
		return
	}
	stores := d.keeper.process.stores
	for _, l := range d.archivist.registers {
		k := keyspace.NewKey([]byte(archiveNamespace), []byte(l.keys[len(l.keys)-1]))
		owners := slices.DeleteFunc(slices.Clone(stores), func(s *keyspace.Store) bool { return !s.Served().Has(k.Slot()) })
		if len(owners) != 1 {
			continue
		}
		lock := owners[0].LockOn(k)
		committed := func(s *keyspace.Store) bool {
			record, _ := s.Decision(lock.Holder.Attempt)
			return record.Committed && s.Served().Has(lock.Holder.Anchor)
		}
		if lock.Held() && !lock.HalfDone() && slices.ContainsFunc(stores, committed) {
			d.keeper.inspect(owners[0], archiveNamespace, func(fork *keyspace.Store) {
				view := keyspace.View{Store: fork, At: fork.Now()}
				set, _ := view.Open(k, keyspace.Set)
				l.owed = set.Len() + 1
			})
		}
	}
}

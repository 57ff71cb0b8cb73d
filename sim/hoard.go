package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A hoard is what one shard has of the hoarder's cache.
type hoard struct {
	served                slots.Set // frozen ones too
	bytes, share, evicted int64
	slotOf                map[string]int // for each key
	unread                bool           // the keys were in a damaged file
	locks                 map[string]keyspace.Attempt
}

func (m *machine) hoardOf(s *steward.Store) hoard {
	store, namespace := s.Participant().Store, []byte(cache)
	quota, served := store.Allowance(namespace), store.Served()
	if quota == 0 {
		return hoard{}
	}
	view := keyspace.View{Store: store, At: store.Now()}
	h := hoard{
		served: served, bytes: view.UsedIn(served, namespace), evicted: store.Evicted(namespace),
		share: (quota*int64(served.Len()) + slots.Count - 1) / slots.Count, slotOf: map[string]int{}, locks: map[string]keyspace.Attempt{},
	}
	h.unread = !m.inspect(store, cache, func(fork *keyspace.Store) {
		view.Store = fork
		for position, entry := range view.Keys(served, namespace, 0) {
			if entry.Type != keyspace.None {
				h.slotOf[string(entry.Name)] = position.Slot()
			}
		}
	})
	for k, l := range store.Locks(served) {
		if string(k.Namespace) == cache {
			h.locks[string(k.Name)] = l.Holder.Attempt
		}
	}
	return h
}

// checkHoard judges one log entry that left a shard's share of the cache as it was. Until
// the faults end, the hoarder deletes nothing.
func (c *cluster) checkHoard(group wire.GroupID, before, now groupState) error {
	was, is := before.hoard, now.hoard
	if c.healed || is.unread || now.index != before.index+1 || before.tenancy.revision != now.tenancy.revision || !slices.Equal(was.served, is.served) {
		return nil
	}
	var vanished int64
	for _, key := range slices.Sorted(maps.Keys(was.slotOf)) {
		if _, stays := is.slotOf[key]; stays {
			continue
		}
		if holder, locked := was.locks[key]; locked && is.locks[key] == holder {
			return fmt.Errorf("shard %d evicted the locked key %s", group, key)
		}
		if slot := was.slotOf[key]; !before.serving.Has(slot) && !now.serving.Has(slot) {
			return fmt.Errorf("shard %d evicted the frozen key %s", group, key)
		}
		vanished++
	}
	evicted := is.evicted - was.evicted
	if evicted > 0 {
		if c.count(evictedUnderFaults); len(was.locks) > 0 && len(is.locks) > 0 {
			c.count(evictedBesideLock)
		}
	}
	switch {
	case vanished > evicted:
		return fmt.Errorf("shard %d lost %d keys of a cache, and evicted %d", group, vanished, evicted)
	case evicted > 0 && is.bytes+largestPile <= is.share:
		return fmt.Errorf("shard %d evicted down to %d bytes, and its share is %d", group, is.bytes, is.share)
	case before.idle && is.bytes > max(was.bytes, 2*is.share):
		return fmt.Errorf("shard %d let a cache grow to %d bytes, and its share is %d", group, is.bytes, is.share)
	default:
		return nil
	}
}

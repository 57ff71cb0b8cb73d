package steward

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// halfLife is the longest that a shard's half is reported before it is worked out again,
// which takes a look at each slot of each namespace.
const halfLife = 5 * time.Second

// A measuredHalf is where a shard's leader last found that it would be split.
type measuredHalf struct {
	layout.Half
	served slots.Set
	at     time.Duration
}

func (h *measuredHalf) isStale(store *keyspace.Store, now time.Duration) bool {
	drift := max(store.Size()-h.Total, h.Total-store.Size())
	return now-h.at >= halfLife || drift > h.Total/8 || !slices.Equal(h.served, store.Served())
}

// halfOf returns where to split a shard, or zero if it is not due.
func (s *Steward) halfOf(shard *Store) layout.Half {
	limit, store, known := s.layout.Settings.SplitSize, shard.Participant().Store, &shard.half
	if limit == 0 || store.Size() <= limit {
		*known = measuredHalf{}
	} else if now := s.loop.Now(); known.isStale(store, now) {
		sizes := store.SlotSizes()
		*known = measuredHalf{placement.Halve(store.Served(), func(slot int) int64 { return sizes[slot] }), store.Served(), now}
	}
	return known.Half
}

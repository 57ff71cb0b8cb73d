package keyspace

import "iter"

// Removals counts the keys that a store has removed by itself. It is not replicated state.
type Removals struct{ Expired, Evicted uint64 }

// TakeRemovals returns those since the last call.
func (s *Store) TakeRemovals() (taken Removals) {
	taken, s.removals = s.removals, Removals{}
	return taken
}

// A Usage is what one namespace has in the served slots, with keys that are due but not yet removed.
type Usage struct {
	Namespace   string
	Keys, Bytes int64
	// Fill is the part that Bytes takes of the slots' share of the namespace's quota, or 0 without one.
	Fill float64
}

// Usages yields that of each namespace, in no order.
func (s *Store) Usages() iter.Seq[Usage] {
	return func(yield func(Usage) bool) {
		for a := range s.usage.public {
			u := Usage{Namespace: a.namespace, Keys: a.total.keys, Bytes: a.total.bytes}
			if share := s.shareOf(s.allowances.limits[a.namespace].Bytes); share > 0 {
				u.Fill = float64(u.Bytes) / float64(share)
			}
			if a.total != (amount{}) && !yield(u) {
				return
			}
		}
	}
}

// Keys returns how many the served slots have, counted likewise.
func (s *Store) Keys() int64 { return s.usage.total.keys }

// Share returns the served slots' part of the quota, or 0 if there is none.
func (s *Store) Share() int64 { return s.shareOf(s.quota.Bytes) }

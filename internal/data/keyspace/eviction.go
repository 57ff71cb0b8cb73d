package keyspace

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// A namespace that evicts may pass its share of its quota, and the store then deletes
// keys until it is back within. A hand goes round the namespace in the order of its
// hashes, and takes one victim from each few keys that it passes. Every replica chooses
// alike, since the hand is replicated and no choice depends on a read.
//
// Only a key that is the store's alone to change can be a victim: not a bucket, nor a
// locked key, nor one outside the scope of slots that the caller gives.

// An Eviction says which keys make room. The numbers are stored: add kinds at the end.
type Eviction byte

// With NoEviction, writes are refused instead.
const (
	NoEviction Eviction = iota
	LeastRecentlyModified
	AnyKey
)

var evictions = [...]struct {
	name string // as Redis's maxmemory-policy
	// sample is how many keys the hand passes for one victim, which is the oldest of them.
	sample int
}{NoEviction: {"noeviction", 0}, LeastRecentlyModified: {"allkeys-lrm", 16}, AnyKey: {"allkeys-random", 1}}

func (e Eviction) String() string { return evictions[e].name }

// ParseEviction is the inverse of String.
func ParseEviction(name string) (_ Eviction, ok bool) {
	for e, kind := range &evictions {
		if kind.name == name {
			return Eviction(e), true
		}
	}
	return NoEviction, false
}

// BudgetToFree returns about what it takes at most to evict so many bytes.
func BudgetToFree(bytes int64) Budget { return Budget(bytes/keyOverhead + 1) }

// Evicts reports whether any namespace does.
func (s *Store) Evicts() bool { return len(s.allowances.evicting) > 0 }

// Evicted returns how many keys the store has evicted from a namespace since that began to evict.
func (s *Store) Evicted(namespace []byte) int64 {
	return int64(s.allowances.limits[string(namespace)].evicted)
}

// Crowded reports whether EvictAll is sure to have something to do. It reads no key. So it
// leaves a namespace with no more keys than locks to the entry that unlocks one.
func (s *Store) Crowded(scope slots.Set) bool {
	return slices.ContainsFunc(s.allowances.evicting, func(namespace []byte) bool {
		if !s.pastShare(namespace) {
			return false
		}
		held := s.balance(scope, string(namespace))
		unlocked := held.keys - held.buckets
		if unlocked <= int64(s.pending.Len()) {
			for k := range s.Locks(scope) {
				if bytes.Equal(k.Namespace, namespace) {
					unlocked--
				}
			}
		}
		return unlocked > 0 || s.Quiet() && held.bytes > held.bucketBytes
	})
}

// EvictAll is Evict for every namespace.
func (s *Store) EvictAll(scope slots.Set, budget Budget) {
	for _, namespace := range s.allowances.evicting {
		s.Evict(scope, namespace, &budget)
	}
}

// Evict deletes keys of a scope while a namespace that evicts is past its share and the
// budget lasts. It cannot be rolled back.
func (s *Store) Evict(scope slots.Set, namespace []byte, budget *Budget) {
	for *budget > 0 && s.crowded(scope, namespace) {
		a := s.allowances.limits[string(namespace)]
		if victim, found := s.chooseVictim(scope, namespace, &a); found {
			s.Events.Notify(keyevent.Evicted, "evicted", victim)
			*budget -= s.remove(victim)
			a.evicted++
			s.removals.Evicted++
		} else {
			*budget--
		}
		s.allowances.put(string(namespace), a)
	}
}

// pastShare reports whether a namespace evicts, should, and may.
func (s *Store) pastShare(namespace []byte) bool {
	a := s.allowances.limits[string(namespace)]
	return a.Eviction != NoEviction && s.usage.balance(string(namespace)).bytes > s.shareOf(a.Bytes) && !s.WideLock().Held()
}

// crowded reports whether a namespace is past its share, and has a key to evict.
func (s *Store) crowded(scope slots.Set, namespace []byte) bool {
	if !s.pastShare(namespace) {
		return false
	}
	held := s.balance(scope, string(namespace))
	if held.keys-held.buckets > int64(s.pending.Len()) {
		return true // whichever are locked
	}
	free := held.bytes - held.bucketBytes
	for k := range s.Locks(scope) {
		if string(k.Namespace) != string(namespace) {
			continue
		}
		if r := recordOf(s.rows.Get(s.keyRow(k))); s.isWholeKey(k, &r) {
			free -= r.size(k)
		}
	}
	return free > 0
}

func (s *Store) isWholeKey(k Key, r *Record) bool { return r.spread.buckets == 0 && s.holds(k, r) }

// chooseVictim moves the hand over one sample, which may have no key that can go.
func (s *Store) chooseVictim(scope slots.Set, namespace []byte, a *Allowance) (victim Key, found bool) {
	var oldest uint64
	left := evictions[a.Eviction].sample
	for k, r := range s.round(scope, namespace, a.hand) {
		position := Start(k.slot) | PositionOf(k.Name)
		if left--; left < 0 && position+1 != a.hand { // the hand cannot stop between keys of one position
			break
		}
		if a.hand = position + 1; s.isWholeKey(k, &r) && !s.isLocked(k) && (!found || r.version < oldest) {
			victim, oldest, found = k, r.version, true
		}
	}
	return victim, found
}

// round yields a scope's key rows of a namespace from a position to the end, and then
// those before it. It passes over the slots that the ledger shows to have no key.
func (s *Store) round(scope slots.Set, namespace []byte, from Position) iter.Seq2[Key, Record] {
	return func(yield func(Key, Record) bool) {
		bySlot := s.usage.accounts[string(namespace)].bySlot
		var prefix []byte
		for step := range slots.Count + 1 {
			slot := (int(from>>32) + step) % slots.Count
			if _, occupied := bySlot[uint16(slot)]; !occupied || !scope.Has(slot) {
				continue
			}
			prefix = appendNamespace(prefix[:0], slot, namespace)
			start := prefix
			if step == 0 {
				start = binary.BigEndian.AppendUint32(prefix, uint32(from))
			}
			for row := range s.rows.Range(prefix, start) {
				k, hash := parseKeyRow(row.Key())
				if step == slots.Count && hash >= uint32(from) || !yield(k, recordOf(row)) {
					return
				}
			}
		}
	}
}

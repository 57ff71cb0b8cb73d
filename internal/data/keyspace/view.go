package keyspace

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// A View reads a store as of one instant, hiding what is due by then.
type View struct {
	*Store
	// At is the instant, in Unix milliseconds. It is not before the store's time.
	At int64
	// Tentative says that the caller will throw its results away if MetDue gets
	// set, so that the view need not work out what is left of a due key.
	Tentative bool

	// MetDue is set once a read has depended on a deadline that is due.
	MetDue bool
	// Visited counts the rows that walks have passed over, a large one as several.
	Visited int
}

func (v *View) visit(row rows.Row) { v.Visited += int(weigh(row)) }

// Get returns k's record, of type None if there is no such key.
func (v *View) Get(k Key) Record {
	r := recordOf(v.rows.Get(v.keyRow(k)))
	v.reveal(k, &r)
	return r
}

// reveal turns k's stored record into the one that the view shows.
func (v *View) reveal(k Key, r *Record) {
	if !v.holds(k, r) {
		*r = Record{}
		return
	}
	if !due(r.firstDeadline(), v.At) {
		return
	}
	v.MetDue = true
	if v.Tentative || due(r.ownDeadline(), v.At) {
		*r = Record{}
		return
	}
	for range v.dueElements(k.slot, r.id, v.At) {
		v.Visited++
		r.count--
	}
	if r.vanished() {
		*r = Record{}
	}
}

// Version returns a number that grows whenever k changes, and sometimes while k
// is absent and another key of its slot is deleted.
func (v *View) Version(k Key) uint64 {
	r := recordOf(v.rows.Get(v.keyRow(k)))
	switch {
	case !v.holds(k, &r):
		return v.lastDeletion(k.slot)
	case r.spread.buckets > 0:
		v.draft.needBuckets(k)
		return r.spread.version()
	case due(r.firstDeadline(), v.At):
		// The key has changed, and settling it will give it at least this.
		v.MetDue = true
		return r.version + 1
	default:
		return r.version
	}
}

// A Position is a place in the order of a walk. It is made of hashes alone, so
// it means the same on any replica at any time. Several items may share one.
type Position uint64

// Start returns the first position of a slot's keys.
func Start(slot int) Position { return Position(slot) << 32 }

// Slot returns the slot of a position among keys, or the last if it is past them all.
func (p Position) Slot() int { return int(min(p>>32, slots.Count-1)) }

// An Entry is a key that a walk passes. Its Type is None if the key is hidden.
type Entry struct {
	Name []byte
	Type Type
}

// Keys yields a scope's keys of a namespace from a position on. It yields the hidden
// keys that it passes too, so that the caller can bound its work.
func (v *View) Keys(scope slots.Set, namespace []byte, from Position) iter.Seq2[Position, Entry] {
	return func(yield func(Position, Entry) bool) {
		if v.usage.balance(string(namespace)).keys == 0 {
			return
		}
		firstSlot := int(min(from>>32, slots.Count))
		var prefix []byte
		for slot := range v.usage.occupied(scope, namespace, firstSlot) {
			prefix = appendNamespace(prefix[:0], slot, namespace)
			start := prefix
			if slot == firstSlot {
				start = binary.BigEndian.AppendUint32(prefix, uint32(from))
			}
			for row := range v.rows.Range(prefix, start) {
				v.visit(row)
				k, hash := parseKeyRow(row.Key())
				r := recordOf(row)
				if v.revealInListing(k, &r); v.rows.Cold() > 0 {
					k.Name = bytes.Clone(k.Name) // or whoever keeps it would keep the value in memory
				}
				if !yield(Start(slot)|Position(hash), Entry{k.Name, r.Type}) {
					return
				}
			}
		}
	}
}

// revealInListing shows a spread key once. It shows a locked key even past its
// deadline, which the lock's holder may be about to change.
func (v *View) revealInListing(k Key, r *Record) {
	switch {
	case r.spread.index > 0 || !v.holds(k, r):
		*r = Record{}
	case due(r.firstDeadline(), v.At) && !v.isLocked(k):
		v.reveal(k, r)
	}
}

// RandomPosition maps a random number to a position in a slot where the
// namespace has keys, so that walks from there can start at any key even when
// a hash tag puts them all in one slot.
func (v *View) RandomPosition(scope slots.Set, namespace []byte, random uint64) Position {
	for _, from := range [...]int{nthSlot(scope, int(random>>33)), 0} {
		for slot := range v.usage.occupied(scope, namespace, from) {
			return Start(slot) | Position(uint32(random))
		}
	}
	return 0
}

// nthSlot counts n slots into a scope, going round as often as it takes.
func nthSlot(scope slots.Set, n int) int {
	n %= max(scope.Len(), 1)
	for _, r := range scope {
		if n < r.Len() {
			return r.Start + n
		}
		n -= r.Len()
	}
	return 0
}

// Count returns the number of a scope's keys in a namespace.
func (v *View) Count(scope slots.Set, namespace []byte) int64 {
	return v.balance(scope, string(namespace)).keys - v.expiredKeys(scope)[string(namespace)]
}

func (s *Store) balance(scope slots.Set, namespace string) amount {
	if slices.Equal(scope, s.served) {
		return s.usage.balance(namespace)
	}
	return s.usage.accounts[namespace].sum(scope)
}

// A Namespace is a name and its number of keys.
type Namespace struct {
	Name string
	Keys int64
}

// Namespaces returns the namespaces that have keys in a scope, in byte order.
func (v *View) Namespaces(scope slots.Set) []Namespace {
	var all []Namespace
	expired := v.expiredKeys(scope)
	for _, name := range v.usage.namespaces() {
		if keys := v.balance(scope, name).keys - expired[name]; keys > 0 {
			all = append(all, Namespace{name, keys})
		}
	}
	return all
}

// Used returns a scope's part of Size, which counts due items until they are settled.
func (v *View) Used(scope slots.Set) int64 {
	v.MetDue = v.MetDue || v.AnyDue(v.At)
	return v.SizeOf(scope)
}

// UsedIn is Used for one namespace.
func (v *View) UsedIn(scope slots.Set, namespace []byte) int64 {
	v.MetDue = v.MetDue || v.AnyDue(v.At)
	return v.balance(scope, string(namespace)).bytes
}

// expiredKeys counts, by namespace, the keys that the ledger has and the view hides.
func (v *View) expiredKeys(scope slots.Set) map[string]int64 {
	if !v.AnyDue(v.At) {
		return nil
	}
	v.MetDue = true
	if v.Tentative {
		return nil
	}
	expired := map[string]int64{}
	for k := range v.dueKeys(scope, v.At) {
		v.Visited++
		if r := recordOf(v.rows.Get(v.keyRow(k))); v.holds(k, &r) {
			if v.reveal(k, &r); !r.Exists() {
				expired[string(k.Namespace)]++
			}
		}
	}
	return expired
}

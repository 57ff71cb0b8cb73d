package keyspace

import (
	"encoding/binary"
	"iter"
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
	// Visited counts the rows that walks have passed over.
	Visited int
}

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
	if v.Tentative || due(r.Deadline, v.At) {
		*r = Record{}
		return
	}
	for range v.dueElements(k.slot, r.id, v.At) {
		v.Visited++
		r.count--
	}
	if r.count <= 0 {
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

// An Entry is a key that a walk passes. Its Type is None if the key is hidden.
type Entry struct {
	Name []byte
	Type Type
}

// Keys yields the keys of a namespace from a position on. It yields hidden keys
// too, so that the caller can bound its work.
func (v *View) Keys(namespace []byte, from Position) iter.Seq2[Position, Entry] {
	return func(yield func(Position, Entry) bool) {
		if v.usage.balance(namespace).keys == 0 {
			return
		}
		firstSlot := int(min(from>>32, slotCount))
		var prefix []byte
		for slot := range v.slots(namespace, firstSlot) {
			prefix = appendNamespace(prefix[:0], slot, namespace)
			start := prefix
			if slot == firstSlot {
				start = binary.BigEndian.AppendUint32(prefix, uint32(from))
			}
			for row := range v.rows.Range(prefix, start) {
				v.Visited++
				k, hash := parseKeyRow(row.Key())
				r := recordOf(row)
				v.reveal(k, &r)
				if !yield(Position(slot)<<32|Position(hash), Entry{k.Name, r.Type}) {
					return
				}
			}
		}
	}
}

// RandomPosition maps a random number to a position in a slot where the
// namespace has keys, so that walks from there can start at any key even when
// a hash tag puts them all in one slot.
func (v *View) RandomPosition(namespace []byte, random uint64) Position {
	for _, from := range [...]int{int(random >> 32 % slotCount), 0} {
		for slot := range v.slots(namespace, from) {
			return Position(slot)<<32 | Position(uint32(random))
		}
	}
	return 0
}

// Count returns the number of keys in a namespace.
func (v *View) Count(namespace []byte) int64 {
	return v.usage.balance(namespace).keys - v.expiredKeys()[string(namespace)]
}

// A Namespace is a name and its number of keys.
type Namespace struct {
	Name string
	Keys int64
}

// Namespaces returns the namespaces that have keys, in byte order.
func (v *View) Namespaces() []Namespace {
	var all []Namespace
	expired := v.expiredKeys()
	for _, name := range v.usage.namespaces() {
		if keys := v.usage.accounts[name].keys - expired[name]; keys > 0 {
			all = append(all, Namespace{name, keys})
		}
	}
	return all
}

// Used returns the store's Size, which counts due items until they are settled.
func (v *View) Used() int64 {
	v.MetDue = v.MetDue || v.AnyDue(v.At)
	return v.Size()
}

// expiredKeys counts, by namespace, the keys that the ledger has and the view hides.
func (v *View) expiredKeys() map[string]int64 {
	if !v.AnyDue(v.At) {
		return nil
	}
	v.MetDue = true
	if v.Tentative {
		return nil
	}
	expired := map[string]int64{}
	for row := range v.deadlines.Range(nil, nil) {
		if !due(deadlineAt(row.Key()), v.At) {
			break
		}
		v.Visited++
		k, _ := parseKeyRow(row.Key()[deadlineSize:])
		if r := recordOf(v.rows.Get(v.keyRow(k))); v.holds(k, &r) {
			if v.reveal(k, &r); !r.Exists() {
				expired[string(k.Namespace)]++
			}
		}
	}
	return expired
}

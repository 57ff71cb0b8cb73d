package keyspace

import (
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// What a recovery does to a store. None of it is logged or bounded: it runs on a copy that
// nothing else uses, which then becomes a snapshot.

// versionBits is how much of a version counts writes. The rest counts recoveries, so that
// no version is given out again after the write that had it was lost.
const versionBits = 48

// firstVersion is the least of the present generation.
func (s *Store) firstVersion() uint64 { return s.version >> versionBits << versionBits }

// ServeOnly has the store serve exactly these slots, and hold no row of any other.
func (s *Store) ServeOnly(serve slots.Set) {
	s.Unstage()
	for _, r := range s.served.Without(serve...) {
		s.Drop(r)
	}
	for s.Dropping() {
		s.sweepDropped(DefaultPace.Reclaim)
		s.Commit()
	}
	s.setTenure(tenure{served: serve})
}

// ForgetAttempts removes every lock and decision, and returns the slots that had locks.
func (s *Store) ForgetAttempts() (locked slots.Set) {
	locked = s.WideLock().Scope
	for k := range s.Locks(s.served) {
		locked = locked.With(slots.Range{Start: k.slot, End: k.slot + 1})
	}
	for _, row := range slices.Collect(s.pending.Range(nil, nil)) {
		for _, part := range slices.Collect(s.rows.Range(row.Key(), row.Key())) {
			s.deletePending(part.Key())
		}
	}
	s.Commit()
	return locked
}

// keys yields the served keys. The store may change meanwhile.
func (s *Store) keys() iter.Seq2[Key, Record] {
	return func(yield func(Key, Record) bool) {
		for row := range s.rows.Freeze() {
			if tableOf(row.Key()) != tableKey {
				continue
			}
			k, _ := parseKeyRow(row.Key())
			if r := recordOf(row); s.serves.has(k.slot) && s.holds(k, &r) && !yield(k, r) {
				return
			}
		}
	}
}

// BeginGeneration puts all later versions beyond those of earlier generations. So it does
// with the present ones of absent keys, and of the keys in slots that may have lost writes.
// Those keys change only as a Snapshot passes them, since they may not fit in memory.
func (s *Store) BeginGeneration(generation uint64, exposed slots.Set) {
	s.version = inGeneration(generation, s.version) + 1
	s.exposed = exposed.Intersect(s.served)
}

func inGeneration(generation, version uint64) uint64 {
	return generation<<versionBits | version&(1<<versionBits-1)
}

// snapshotValues returns what a Snapshot holds for each row.
func (s *Store) snapshotValues() func(rows.Row) []byte {
	if len(s.exposed) == 0 {
		return rows.Row.Value
	}
	generation, exposed, flushes := s.version>>versionBits, s.exposed, &Store{chores: s.chores.Frozen()}
	return func(row rows.Row) []byte {
		if tableOf(row.Key()) == tableKey && exposed.Has(slotOf(row.Key())) {
			k, _ := parseKeyRow(row.Key())
			if r := recordOf(row); flushes.holds(k, &r) {
				r.version = inGeneration(generation, r.version)
				return append(r.appendHead(nil), r.Value...)
			}
		}
		return row.Value()
	}
}

// A Bucket describes one of a spread key's.
type Bucket struct {
	Namespace, Name []byte
	Index, Buckets  int
	Type            Type
	Deadline        int64
	// Base tells apart the times that the key was spread.
	Base uint64
}

// Home returns the key that the bucket is of.
func (b Bucket) Home() Key { return NewKey(b.Namespace, b.Name) }

// Buckets returns all that the store serves.
func (s *Store) Buckets() (all []Bucket) {
	if !s.HasBuckets() {
		return nil
	}
	for k, r := range s.keys() {
		if r.Buckets() > 0 {
			all = append(all, Bucket{k.Namespace, k.Name, int(r.spread.index), r.Buckets(), r.Type, r.Deadline, r.spread.base})
		}
	}
	return all
}

// Respread makes the store's buckets exactly those of some keys, each of which one bucket
// describes. It deletes the others, and adds the missing ones empty. It follows BeginGeneration.
func (s *Store) Respread(keys []Bucket) {
	byID := map[string]Bucket{}
	for _, b := range keys {
		byID[b.Home().ID()] = b
	}
	for _, own := range s.Buckets() {
		if b := byID[own.Home().ID()]; b.Base != own.Base || b.Buckets != own.Buckets || b.Type != own.Type {
			s.Delete(own.key(own.Index))
		}
	}
	for _, b := range keys {
		for index := range b.Buckets {
			k := b.key(index)
			if !s.serves.has(k.slot) {
				continue
			}
			r := recordOf(s.rows.Get(s.keyRow(k)))
			if !s.holds(k, &r) {
				r = Record{Type: b.Type}
			}
			r.version, r.Deadline = s.nextVersion(), b.Deadline
			r.spread = spreading{buckets: uint16(b.Buckets), index: uint16(index), base: s.firstVersion() + 1}
			s.put(k, r)
		}
	}
	s.Commit()
}

func (b Bucket) key(index int) Key {
	return Key{b.Namespace, b.Name, BucketSlot(Slot(b.Name), index, b.Buckets)}
}

package keyspace

import (
	"encoding/binary"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A spreading makes a record one bucket of a spread collection. Each bucket has the
// key's name and deadline and one range of its elements' hashes. They lie evenly
// round the slots, the first in the key's own, and are made and removed only all
// together, so any one of them says how the key is spread.
//
// The key's version is base plus the changes of all its buckets.
type spreading struct {
	buckets, index uint16 // 0 and 0 for an ordinary key
	base, changes  uint64
}

func (s spreading) appendTo(dst []byte) []byte {
	if dst = binary.AppendUvarint(dst, uint64(s.buckets)); s.buckets == 0 {
		return dst
	}
	return codec.AppendUvarints(dst, uint64(s.index), s.base, s.changes)
}

func readSpreading(in *codec.Reader) spreading {
	buckets := in.Uvarint()
	if buckets == 0 {
		return spreading{}
	}
	index := in.Uvarint()
	if buckets > request.MaxBuckets || index >= buckets {
		in.Fail()
		return spreading{}
	}
	return spreading{uint16(buckets), uint16(index), in.Uvarint(), in.Uvarint()}
}

// count notes that the record is stored anew, under a version.
func (s *spreading) count(version uint64) {
	switch {
	case s.buckets == 0:
	case s.base == 0:
		s.base = version
	default:
		s.changes++
	}
}

func (s spreading) version() uint64 { return s.base + s.changes }

// Buckets returns over how many buckets the key is spread, or 0.
func (r *Record) Buckets() int { return int(r.spread.buckets) }

func (r *Record) belongsAt(k Key) bool {
	return k.slot == BucketSlot(Slot(k.Name), int(r.spread.index), max(r.Buckets(), 1))
}

// endOfElements follows the position of every element.
const endOfElements Position = 1 << 32

// PositionOf returns where an element comes in a walk.
func PositionOf(name []byte) Position { return Position(hashOf(name)) }

// BucketAt returns which of so many buckets has the elements at a position.
func BucketAt(p Position, buckets int) int {
	return int(min(p, endOfElements-1) * Position(buckets) >> 32)
}

func bucketStart(bucket, buckets int) Position {
	return (Position(bucket)<<32 + Position(buckets) - 1) / Position(buckets)
}

// BucketSlot returns the slot of one bucket of a key whose own slot is home.
func BucketSlot(home, bucket, buckets int) int {
	return (home + bucket*slots.Count/buckets) % slots.Count
}

// Spread changes over how many buckets k lies, where 0 makes it an ordinary key. It
// fails if k holds another type. Only a Draft has all of a spread key, and may do this.
func (v *View) Spread(k Key, t Type, buckets int) (ok bool) {
	c, ok := v.Open(k, t)
	if ok && c.record.Buckets() != buckets {
		c.Len() // whether it vanishes depends on all its buckets
		c.record.spread, c.changed = spreading{buckets: uint16(buckets)}, true
		c.Save()
	}
	return ok
}

// HasBuckets reports whether any served key is spread.
func (s *Store) HasBuckets() bool { return s.usage.total.buckets > 0 }

// Changes returns more than the version of any spread key owes to this store's buckets.
func (s *Store) Changes() uint64 { return uint64(s.usage.total.changes) }

// Bucket returns over how many buckets the key whose row is at k is spread, or 0,
// and whether it is past its deadline at now.
func (s *Store) Bucket(k Key, now int64) (buckets int, lapsed bool) {
	r := recordOf(s.rows.Get(s.keyRow(k)))
	if r.spread.buckets == 0 || !s.holds(k, &r) {
		return 0, false
	}
	return r.Buckets(), due(r.Deadline, now)
}

// lapse returns when the store of a first bucket should have the whole key removed.
func (r *Record) lapse() int64 {
	if r.spread.buckets == 0 || r.spread.index > 0 {
		return Never
	}
	return r.Deadline
}

func (s *Store) moveLapse(k Key, from, to int64) {
	if from != Never {
		s.lapses.Delete(append(appendDeadline(nil, from), s.keyRow(k)...))
	}
	if to != Never {
		s.lapses.Put(append(appendDeadline(nil, to), s.keyRow(k)...))
	}
}

func (s *Store) nextLapse() int64 {
	if s.lapses.Len() > 0 {
		if row := s.lapses.Seek(appendDeadline(nil, s.now+1)); row.Exists() {
			return deadlineAt(row.Key())
		}
	}
	return Never
}

// Lapsed yields the served spread keys that are past their deadlines. It takes a
// transaction to remove one.
func (s *Store) Lapsed() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for row := range s.lapses.Range(nil, nil) {
			k, _ := parseKeyRow(row.Key()[deadlineSize:])
			if !due(deadlineAt(row.Key()), s.now) || s.serves.has(k.slot) && !yield(k) {
				return
			}
		}
	}
}

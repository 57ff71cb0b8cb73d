package keyspace

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/patchouli/patchouli/internal/rows"
)

// Deleting much at once only hides it, and leaves a chore: a row that says what
// to reclaim. A garbage row names a collection that no key refers to. A flush
// row hides a slot's keys up to some version.

// discardAtOnce is how many rows of a collection go with its key.
const discardAtOnce = 64

// discard gets rid of a collection that has lost its key. Id 0 means none.
func (s *Store) discard(slot int, id uint64) {
	if id == 0 {
		return
	}
	if budget := Budget(discardAtOnce); !s.sweep(slot, id, &budget) {
		s.putChore(binary.BigEndian.AppendUint64(appendTable(nil, slot, tableGarbage), id), nil)
	}
}

// sweep deletes rows of a collection, and reports whether none is left.
func (s *Store) sweep(slot int, id uint64, budget *Budget) (done bool) {
	prefix := appendCollection(nil, slot, id)
	batch, next := s.take(prefix, prefix, *budget)
	for _, row := range batch {
		s.rows.Delete(row.Key())
	}
	*budget -= Budget(len(batch))
	return !next.Exists()
}

// take returns the first rows of a range, and the row after them if there is one.
func (s *Store) take(prefix, from []byte, limit Budget) (batch []rows.Row, next rows.Row) {
	for row := range s.rows.Range(prefix, from) {
		if len(batch) >= int(limit) {
			return batch, row
		}
		batch = append(batch, row)
	}
	return batch, rows.Row{}
}

func (s *Store) putChore(key, value []byte) {
	s.rows.Put(key, value)
	s.chores.Put(key, value)
}

// Flush deletes the keys of a namespace, or of all if namespace is empty. Its
// cost grows with the number of slots in use, not of keys.
func (s *Store) Flush(namespace []byte) {
	before := s.Size()
	if len(namespace) > 0 {
		s.usage.empty(namespace)
	} else {
		for _, name := range s.usage.namespaces() {
			s.usage.empty([]byte(name))
		}
	}
	if s.Size() == before {
		return
	}
	version := s.nextVersion()
	value := binary.AppendUvarint(nil, version)
	for slot := range s.slots(namespace, 0) {
		s.putChore(append(appendTable(nil, slot, tableFlush), namespace...), value)
		s.markDeletion(slot, version)
	}
}

// slots yields, from one on, the slots that have key rows in a namespace, or in
// any if namespace is empty. The store may change between yields.
func (s *Store) slots(namespace []byte, from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		var prefix []byte
		for slot := from; slot < slotCount; {
			prefix = appendNamespace(prefix[:0], slot, namespace)
			row := s.rows.Seek(prefix)
			if !row.Exists() || bytes.HasPrefix(row.Key(), prefix) && !yield(slot) {
				return
			}
			slot = max(slot+1, slotOf(row.Key()))
		}
	}
}

// holds reports whether r, from k's row, is a key that no flush has hidden.
func (s *Store) holds(k Key, r *Record) bool {
	return r.Exists() && (s.chores.Len() == 0 || r.version > s.flushedThrough(k))
}

// flushedThrough returns the last version at which k is hidden.
func (s *Store) flushedThrough(k Key) (last uint64) {
	var buf [tablePrefixSize + 255]byte
	own := append(appendTable(buf[:0], k.slot, tableFlush), k.Namespace...)
	for _, key := range [...][]byte{own, own[:tablePrefixSize]} {
		if row := s.chores.Get(key); row.Exists() {
			version, _ := binary.Uvarint(row.Value())
			last = max(last, version)
		}
	}
	return last
}

// Reclaim removes hidden rows. No view can tell the difference.
func (s *Store) Reclaim(budget Budget) {
	for budget > 0 && s.chores.Len() > 0 {
		chore := s.chores.First()
		key := chore.Key()
		var done bool
		if tableOf(key) == tableGarbage {
			done = s.sweep(slotOf(key), binary.BigEndian.Uint64(key[tablePrefixSize:]), &budget)
		} else {
			done = s.sweepFlushed(chore, &budget)
		}
		if done {
			s.rows.Delete(key)
			s.chores.Delete(key)
			budget--
		}
	}
}

// sweepFlushed purges keys that a flush row hides, and reports whether none is
// left. Newer keys lie among them, so the row remembers how far it has come.
func (s *Store) sweepFlushed(flush rows.Row, budget *Budget) (done bool) {
	version, n := binary.Uvarint(flush.Value())
	prefix := appendNamespace(nil, slotOf(flush.Key()), flush.Key()[tablePrefixSize:])
	batch, next := s.take(prefix, append(prefix, flush.Value()[n:]...), *budget)
	for _, row := range batch {
		if *budget <= 0 {
			next = row
			break
		}
		s.spend(budget, func() {
			if recordOf(row).version <= version {
				k, _ := parseKeyRow(row.Key())
				s.purge(k)
			}
		})
	}
	if next.Exists() {
		s.putChore(flush.Key(), append(binary.AppendUvarint(nil, version), next.Key()[len(prefix):]...))
	}
	return !next.Exists()
}

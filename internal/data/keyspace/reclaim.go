package keyspace

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// Deleting much at once only hides it, and leaves a chore: a row that says what
// to reclaim. A garbage row names a collection that no key refers to. A flush
// row hides a slot's keys up to some version.
//
// What a chore names is erased without the journal, and so unseen by an Export:
// whoever receives the slot receives the chore too, and does it again.

// discardAtOnce is how many rows of a collection go with its key.
const discardAtOnce = 64

// discard gets rid of a collection that has lost its key. Id 0 means none.
func (s *Store) discard(slot int, id uint64) (spent Budget) {
	if id == 0 {
		return 0
	}
	budget := Budget(discardAtOnce)
	if !s.sweep(slot, id, &budget, s.rows.Delete) {
		s.putChore(binary.BigEndian.AppendUint64(appendTable(nil, slot, tableGarbage), id), nil)
	}
	return discardAtOnce - budget
}

// sweep deletes rows of a collection, and reports whether none is left.
func (s *Store) sweep(slot int, id uint64, budget *Budget, remove func(key []byte) rows.Row) (done bool) {
	prefix := appendCollection(nil, slot, id)
	batch, next := s.take(prefix, prefix, *budget)
	for _, row := range batch {
		remove(row.Key())
		*budget -= weigh(row)
	}
	return !next.Exists()
}

func (s *Store) putChore(key, value []byte) {
	s.rows.Put(key, value)
	s.chores.Put(key, value)
}

// Flush deletes a scope's keys of a namespace, or of all if namespace is empty. Its
// cost grows with the number of slots in use, not of keys.
func (s *Store) Flush(scope slots.Set, namespace []byte) {
	s.draft.noteFlush(namespace)
	before, posted := s.usage.total, len(s.usage.postings)
	s.usage.empty(namespace, scope, true)
	if s.usage.total == before {
		return
	}
	s.Events.Notify(keyevent.Flush, "flush", Key{Namespace: namespace})
	s.version += uint64(before.changes - s.usage.total.changes) // past that of any spread key
	version := s.nextVersion()
	value := binary.AppendUvarint(nil, version)
	for _, slot := range s.usage.slotsPostedSince(posted) {
		s.putChore(append(appendTable(nil, slot, tableFlush), namespace...), value)
		s.markDeletion(slot, version)
	}
}

// holds reports whether r, from k's row, is a key that no flush has hidden.
func (s *Store) holds(k Key, r *Record) bool {
	return r.Exists() && (s.chores.Len() == 0 || IsReserved(k.Namespace) || r.version > s.flushedThrough(k))
}

// flushedThrough returns the last version at which k is hidden.
func (s *Store) flushedThrough(k Key) (last uint64) {
	var buf [tablePrefixSize + 255]byte
	own := append(appendTable(buf[:0], k.slot, tableFlush), k.Namespace...)
	for _, key := range [...][]byte{own, own[:tablePrefixSize]} {
		last = max(last, flushVersion(s.chores.Get(key)))
	}
	return last
}

// Reclaim removes hidden rows, beyond Rollback. No view can tell the difference.
func (s *Store) Reclaim(budget Budget) {
	for budget > 0 {
		chore := s.firstChore()
		if !chore.Exists() {
			break
		}
		key := chore.Key()
		var done bool
		if tableOf(key) == tableGarbage {
			done = s.sweep(slotOf(key), binary.BigEndian.Uint64(key[tablePrefixSize:]), &budget, s.rows.Erase)
		} else {
			done = s.sweepFlushed(chore, &budget)
		}
		if done {
			s.eraseChore(key)
			budget--
		}
	}
	s.sweepDropped(budget)
}

// firstChore returns the first chore of a served slot, if any.
func (s *Store) firstChore() rows.Row {
	chore := s.chores.First()
	for _, r := range s.served {
		if chore.Exists() && slotOf(chore.Key()) < r.Start {
			chore = s.chores.Seek(appendSlot(nil, r.Start))
		}
		if !chore.Exists() || r.Has(slotOf(chore.Key())) {
			return chore
		}
	}
	return rows.Row{}
}

func (s *Store) eraseChore(key []byte) {
	s.rows.Erase(key)
	s.chores.Erase(key)
}

// sweepFlushed purges keys that a flush row hides, and reports whether none is
// left. Newer keys lie among them, so the row remembers how far it has come.
func (s *Store) sweepFlushed(flush rows.Row, budget *Budget) (done bool) {
	version, n := binary.Uvarint(flush.Value())
	prefix := appendNamespace(nil, slotOf(flush.Key()), flush.Key()[tablePrefixSize:])
	batch, next := s.take(prefix, append(prefix, flush.Value()[n:]...), *budget)
	s.gatherDeadlines(batch, version)
	for _, row := range batch {
		if *budget <= 0 {
			next = row
			break
		}
		*budget -= weigh(row)
		k, _ := parseKeyRow(row.Key())
		if r := recordOf(row); r.version <= version && !IsReserved(k.Namespace) {
			*budget -= s.discard(k.slot, r.id)
			s.rows.Erase(row.Key())
			s.derive(k, &r, &Record{})
		}
	}
	if next.Exists() {
		s.putChore(flush.Key(), append(binary.AppendUvarint(nil, version), next.Key()[len(prefix):]...))
	}
	return !next.Exists()
}

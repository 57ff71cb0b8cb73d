package keyspace

import (
	"encoding/binary"
	"slices"
)

// PutAtom makes k an atom, whatever it held before.
func (s *Store) PutAtom(k Key, value []byte, deadline int64) {
	s.Put(k, Record{Type: Atom, Value: value, Deadline: deadline})
}

// Put stores a record under a new version. A collection's must be k's own.
func (s *Store) Put(k Key, r Record) {
	r.version = s.nextVersion()
	r.spread.count(r.version)
	s.put(k, r)
}

func (s *Store) put(k Key, r Record) {
	s.stored += weightOf(len(k.Name) + len(r.Value))
	var head [maxHeadSize]byte
	old := recordOf(s.rows.Put(s.keyRow(k), r.appendHead(head[:0]), r.Value))
	s.derive(k, &old, &r)
	s.watches.notice(k, &r)
	if old.id != r.id {
		s.discard(k.slot, old.id)
	}
}

// Delete removes a key that exists, in bounded time whatever its size.
func (s *Store) Delete(k Key) { s.remove(k) }

func (s *Store) remove(k Key) (spent Budget) {
	// A receipt that expires must not fail the watches on its slot's absent keys.
	if spent = s.purge(k); !IsReserved(k.Namespace) {
		s.markDeletion(k.slot, s.nextVersion())
	}
	return spent
}

// purge removes k's rows and leaves its version alone.
func (s *Store) purge(k Key) (spent Budget) {
	old := s.unlink(k)
	return weightOf(len(k.Name)+len(old.Value)) + s.discard(k.slot, old.id)
}

// unlink removes k's own row, but not its elements.
func (s *Store) unlink(k Key) Record {
	old := recordOf(s.rows.Delete(s.keyRow(k)))
	s.derive(k, &old, &Record{})
	return old
}

// markDeletion sets the version of every absent key of the slot.
func (s *Store) markDeletion(slot int, version uint64) { s.putNumber(slot, tableDeletion, version) }

// lastDeletion counts a recovery as one, since that may have lost keys.
func (s *Store) lastDeletion(slot int) uint64 {
	return max(s.numberAt(slot, tableDeletion), s.firstVersion())
}

// putNumber and numberAt serve the tables that have one number for each slot.
func (s *Store) putNumber(slot int, table byte, n uint64) {
	var key [tablePrefixSize]byte
	var value [binary.MaxVarintLen64]byte
	s.rows.Put(appendTable(key[:0], slot, table), binary.AppendUvarint(value[:0], n))
}

func (s *Store) numberAt(slot int, table byte) (n uint64) {
	var key [tablePrefixSize]byte
	if row := s.rows.Get(appendTable(key[:0], slot, table)); row.Exists() {
		n, _ = binary.Uvarint(row.Value())
	}
	return n
}

// derive updates all that follows from it, after k's row went from before to after.
func (s *Store) derive(k Key, before, after *Record) {
	if from, to := before.firstDeadline(), after.firstDeadline(); from != to && !s.isLocked(k) {
		s.moveDeadline(k, from, to)
	}
	s.account(k, before, after)
}

// account is the part of derive that changes no stored row.
func (s *Store) account(k Key, before, after *Record) {
	if from, to := before.lapse(), after.lapse(); from != to {
		s.moveLapse(k, from, to)
	}
	served := s.serves.has(k.slot)
	if !served && !s.staged.Has(k.slot) {
		return
	}
	var change amount
	if s.holds(k, before) {
		change = amountOf(k, before).negated()
	}
	if s.holds(k, after) {
		change = change.plus(amountOf(k, after))
	}
	s.usage.post(k.Namespace, k.slot, served, change)
}

// Copy makes dst hold what r does, the record of src, with all its deadlines.
func (s *Store) Copy(src, dst Key, r Record) {
	if r.Type != Atom {
		s.draft.needElements(r.id)
		r.spread = spreading{buckets: r.spread.buckets}
		from := appendCollection(nil, src.slot, r.id)
		r.id = s.nextVersion()
		to := appendCollection(nil, dst.slot, r.id)
		for _, row := range slices.Collect(s.rows.Range(from, from)) {
			to = append(to[:collectionPrefixSize], row.Key()[collectionPrefixSize:]...)
			s.rows.Put(to, row.Value())
			s.stored += weigh(row)
		}
	}
	s.Put(dst, r)
}

// Move is Copy to another key, then Delete of src. Within a slot a collection's
// elements stay where they are.
func (s *Store) Move(src, dst Key, r Record) {
	if src.slot != dst.slot {
		s.Copy(src, dst, r)
		s.Delete(src)
		return
	}
	s.unlink(src)
	r.spread = spreading{buckets: r.spread.buckets}
	s.markDeletion(src.slot, s.nextVersion())
	s.Put(dst, r)
}

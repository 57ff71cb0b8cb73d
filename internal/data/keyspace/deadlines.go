package keyspace

import (
	"bytes"
	"iter"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// The table of deadlines has a row for each unlocked key that has any, under the first of
// them. It follows from the other tables, but is stored with them, so that it too can stay
// on disk. The agenda knows each slot's first row.

// deadlineRowPrefixSize is where a deadline's row goes on as its key's row does.
const deadlineRowPrefixSize = tablePrefixSize + deadlineSize

func (s *Store) appendDeadlineRow(dst []byte, k Key, deadline int64) []byte {
	return append(appendDeadline(appendTable(dst, k.slot, tableDeadline), deadline), s.keyRow(k)[tablePrefixSize:]...)
}

func parseDeadlineRow(rowKey []byte) (k Key, deadline int64) {
	k, _ = parseName(slotOf(rowKey), rowKey[deadlineRowPrefixSize:])
	return k, deadlineAt(rowKey[tablePrefixSize:])
}

// moveDeadline follows a change of k's first deadline.
func (s *Store) moveDeadline(k Key, from, to int64) {
	var buf [128]byte
	if from != Never {
		s.rows.Delete(s.appendDeadlineRow(buf[:0], k, from))
	}
	if to != Never {
		s.rows.Put(s.appendDeadlineRow(buf[:0], k, to))
	}
	switch first := s.agenda.of(k.slot); {
	case earlier(to, first):
		s.agenda.set(k.slot, to, &s.expiring)
	case from == first:
		s.reschedule(k.slot)
	}
}

// reschedule looks a slot's first deadline up afresh.
func (s *Store) reschedule(slot int) {
	first := int64(Never)
	if rowKey := s.seekDeadline(slot); rowKey != nil {
		first = deadlineAt(rowKey[tablePrefixSize:])
	}
	s.agenda.set(slot, first, &s.expiring)
}

// seekDeadline returns the key of a slot's first row, if it has any. It needs no disk.
func (s *Store) seekDeadline(slot int) []byte {
	var buf [tablePrefixSize]byte
	prefix := appendTable(buf[:0], slot, tableDeadline)
	if rowKey := s.rows.SeekKey(prefix); bytes.HasPrefix(rowKey, prefix) {
		return rowKey
	}
	return nil
}

// dueKeys yields the keys of a scope that have something due at now.
func (s *Store) dueKeys(scope slots.Set, now int64) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for slot := range s.agenda.dueSlots(now) {
			if !scope.Has(slot) {
				continue
			}
			prefix := appendTable(nil, slot, tableDeadline)
			for row := range s.rows.Range(prefix, prefix) {
				k, deadline := parseDeadlineRow(row.Key())
				if !due(deadline, now) {
					break
				}
				if !yield(k) {
					return
				}
			}
		}
	}
}

package keyspace

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// formatVersion numbers the layout of rows.
const formatVersion = 5

// FirstKey is that of the snapshot row with all that belongs to no slot. It sorts
// before the others, so the format is checked first.
const FirstKey = "\x00"

func (s scalars) appendTo(dst []byte) []byte {
	return codec.AppendUvarints(dst, formatVersion, uint64(s.now), s.version, s.quota.Serial, uint64(s.quota.Bytes))
}

// Hash returns a hash of all replicated state, in O(1).
func (s *Store) Hash() uint64 {
	var buf [64]byte
	return s.rows.Hash() + xxhash.Sum64(s.scalars.appendTo(buf[:0])) + s.tenureHash + s.allowances.hash
}

// FirstRow returns the value under FirstKey, which is the one row that is not in the Tree.
func (s *Store) FirstRow() []byte {
	return s.allowances.appendTo(s.tenure.appendTo(s.scalars.appendTo(nil)))
}

// Snapshot returns all replicated state as rows in ascending order. Taking it
// costs O(1), and any goroutine may iterate over it while the store changes. If some
// rows are on disk, take it from a Fork, and iterate under a rows.Guard.
func (s *Store) Snapshot() iter.Seq2[[]byte, []byte] {
	first, rest, valueOf := s.FirstRow(), s.rows.Freeze(), s.snapshotValues()
	return func(yield func(key, value []byte) bool) {
		if !yield([]byte(FirstKey), first) {
			return
		}
		for row := range rest {
			if !yield(row.Key(), valueOf(row)) {
				return
			}
		}
	}
}

// Restore adds the next row of a snapshot to a store that began empty. It checks
// each row by itself; the caller's checksums vouch that none is missing. It never looks
// back at a row, which may have left memory.
func (s *Store) Restore(key, value []byte) error {
	if last := s.rows.LastKey(); last != nil && bytes.Compare(key, last) <= 0 {
		return errors.New("snapshot rows are out of order")
	}
	if string(key) == FirstKey {
		return s.restoreScalars(value)
	}
	if !s.admits(key, value) {
		return fmt.Errorf("snapshot row %.32x: %w", key, codec.ErrMalformed)
	}
	s.rows.Load(key, value)
	switch s.mirror(key, value); tableOf(key) {
	case tableKey:
		k, _ := parseKeyRow(key)
		in := codec.NewReader(value)
		r := readRecord(&in)
		s.account(k, &Record{}, &r)
	case tableDeadline:
		if k, deadline := parseDeadlineRow(key); s.agenda.of(k.slot) == Never {
			s.agenda.set(k.slot, deadline, &s.expiring)
		}
	}
	s.Commit()
	return nil
}

// putRow stores a row that another store wrote, with all that derives from it.
func (s *Store) putRow(key, value []byte) {
	old := s.rows.Put(key, value)
	switch s.mirror(key, value); tableOf(key) {
	case tableLock:
		if !old.Exists() {
			s.followLock(key, true)
		}
	case tableKey:
		k, _ := parseKeyRow(key)
		in := codec.NewReader(value)
		before, after := recordOf(old), readRecord(&in)
		s.derive(k, &before, &after)
	}
}

// mirror copies a row to the small tree that lists its kind, if one does.
func (s *Store) mirror(key, value []byte) {
	switch tableOf(key) {
	case tableFlush, tableGarbage:
		s.chores.Put(key, value)
	case tableLock:
		s.pending.Put(key, value)
	case tableDecision:
		if len(key) == decisionRowSize {
			s.pending.Put(key)
		}
	}
}

func (s *Store) restoreScalars(value []byte) error {
	in := codec.NewReader(value)
	if format := in.Uvarint(); format != formatVersion {
		return fmt.Errorf("snapshot has data format %d, but this build reads format %d", format, formatVersion)
	}
	restored := scalars{now: int64(in.Uvarint()), version: in.Uvarint(), quota: Quota{in.Uvarint(), int64(in.Uvarint())}}
	t, serial, limits := readTenure(&in), in.Uvarint(), ReadAllowances(&in)
	if in.Finish() != nil || restored.now < 0 || restored.quota.Bytes < 0 {
		return fmt.Errorf("snapshot's first row: %w", codec.ErrMalformed)
	}
	s.scalars = restored
	s.setTenure(t)
	s.AdoptAllowances(serial, limits)
	return nil
}

// admits reports whether a row has its table's shape, in a slot that may have rows.
func (s *Store) admits(key, value []byte) bool {
	wide := string(key) == wideLockRow
	if len(key) < tablePrefixSize || slotOf(key) >= slots.Count && !wide {
		return false
	}
	lastVersion := s.version
	if slot := slotOf(key); !wide && !s.serves.has(slot) {
		if !s.staged.Has(slot) && !s.dropped.Has(slot) {
			return false
		}
		lastVersion = math.MaxUint64 // they may be another store's
	}
	in := codec.NewReader(value)
	return s.checkRow(key, &in, lastVersion) && in.Finish() == nil
}

func (s *Store) checkRow(key []byte, value *codec.Reader, lastVersion uint64) bool {
	switch tableOf(key) {
	case tableDeletion:
		return len(key) == tablePrefixSize && value.Uvarint() <= lastVersion
	case tableFlush:
		version := value.Uvarint()
		value.Rest()
		return version <= lastVersion
	case tableGarbage:
		return len(key) == collectionPrefixSize
	case tableKey:
		k, _ := parseKeyRow(key)
		r := readRecord(value)
		return len(k.Namespace) > 0 && bytes.Equal(key, s.keyRow(k)) && r.belongsAt(k) &&
			r.version <= lastVersion && min(r.Deadline, r.firstExpiry, r.bytes, int64(r.count)) >= 0 &&
			(r.Type == Atom || !r.vanished() && (r.id > 0 || r.count == 0))
	case tableLock:
		k, _ := parseKeyRow(key)
		return readLock(value).Held() && (string(key) == wideLockRow || len(k.Namespace) > 0 && bytes.Equal(key, s.lockRow(k)))
	case tableDecision:
		if len(key) == partRowSize {
			value.Rest()
			return true
		}
		readDecision(value)
		return len(key) == decisionRowSize
	case tableDeadline:
		if len(key) < deadlineRowPrefixSize {
			return false
		}
		k, deadline := parseDeadlineRow(key)
		return deadline > 0 && len(k.Namespace) > 0 && bytes.Equal(key[deadlineRowPrefixSize:], s.keyRow(k)[tablePrefixSize:])
	case tableFence:
		value.Uvarint()
		return len(key) == tablePrefixSize
	case tableCollection:
		if isElement(key) {
			value.Uvarint()
			value.Rest()
			return partOf(key) != partItems || len(key) == partPrefixSize+listPlaceSize
		}
		return len(key) >= partPrefixSize+deadlineSize && partOf(key) == partExpiries ||
			len(key) >= partPrefixSize+scoreSize && partOf(key) == partScores
	default:
		return false
	}
}

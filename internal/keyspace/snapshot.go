package keyspace

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/codec"
)

// formatVersion numbers the layout of rows.
const formatVersion = 1

// scalarsKey sorts before the rows of every slot, so the format is checked first.
const scalarsKey = "\x00"

func (s scalars) appendTo(dst []byte) []byte {
	return codec.AppendUvarints(dst, formatVersion, uint64(s.now), s.version, uint64(s.quota))
}

// Hash returns a hash of all replicated state, in O(1).
func (s *Store) Hash() uint64 {
	var buf [64]byte
	return s.rows.Hash() + xxhash.Sum64(s.appendTo(buf[:0]))
}

// Snapshot returns all replicated state as rows in ascending order. Taking it
// costs O(1), and any goroutine may iterate over it while the store changes.
func (s *Store) Snapshot() iter.Seq2[[]byte, []byte] {
	first, rest := s.appendTo(nil), s.rows.Freeze()
	return func(yield func(key, value []byte) bool) {
		if !yield([]byte(scalarsKey), first) {
			return
		}
		for row := range rest {
			if !yield(row.Key(), row.Value()) {
				return
			}
		}
	}
}

// Restore adds the next row of a snapshot to a store that began empty. It checks
// each row by itself; the caller's checksums vouch that none is missing.
func (s *Store) Restore(key, value []byte) error {
	if last := s.rows.Last(); last.Exists() && bytes.Compare(key, last.Key()) <= 0 {
		return errors.New("snapshot rows are out of order")
	}
	if string(key) == scalarsKey {
		return s.restoreScalars(value)
	}
	in := codec.NewReader(value)
	record, ok := s.checkRow(key, &in)
	if !ok || in.Finish() != nil {
		return fmt.Errorf("snapshot row %.32x: %w", key, codec.ErrMalformed)
	}
	s.rows.Put(key, value)
	switch tableOf(key) {
	case tableFlush, tableGarbage:
		s.chores.Put(key, value)
	case tableKey:
		k, _ := parseKeyRow(key)
		s.derive(k, &Record{}, &record)
	}
	s.Commit()
	return nil
}

func (s *Store) restoreScalars(value []byte) error {
	in := codec.NewReader(value)
	if format := in.Uvarint(); format != formatVersion {
		return fmt.Errorf("snapshot has data format %d, but this build reads format %d", format, formatVersion)
	}
	restored := scalars{now: int64(in.Uvarint()), version: in.Uvarint(), quota: int64(in.Uvarint())}
	if in.Finish() != nil || restored.now < 0 || restored.quota < 0 {
		return fmt.Errorf("snapshot's first row: %w", codec.ErrMalformed)
	}
	s.scalars = restored
	return nil
}

// checkRow reads a row's value and reports whether the row has its table's
// shape. For a key row it also returns the record.
func (s *Store) checkRow(key []byte, value *codec.Reader) (r Record, ok bool) {
	if len(key) < tablePrefixSize || slotOf(key) >= slotCount {
		return r, false
	}
	switch tableOf(key) {
	case tableDeletion:
		return r, len(key) == tablePrefixSize && value.Uvarint() <= s.version
	case tableFlush:
		ok = value.Uvarint() <= s.version
		value.Rest()
		return r, ok
	case tableGarbage:
		return r, len(key) == collectionPrefixSize
	case tableKey:
		k, _ := parseKeyRow(key)
		r = readRecord(value)
		return r, len(k.Namespace) > 0 && bytes.Equal(key, s.keyRow(NewKey(k.Namespace, k.Name))) &&
			r.version <= s.version && min(r.Deadline, r.firstExpiry, r.bytes) >= 0 &&
			(r.Type == Atom || r.id > 0 && r.count > 0)
	case tableCollection:
		if len(key) >= partPrefixSize+hashSize && key[collectionPrefixSize] == partElements {
			value.Uvarint()
			value.Rest()
			return r, true
		}
		return r, len(key) >= partPrefixSize+deadlineSize && key[collectionPrefixSize] == partExpiries
	default:
		return r, false
	}
}

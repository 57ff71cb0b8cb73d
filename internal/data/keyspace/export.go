package keyspace

import (
	"bytes"
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// A Change puts or deletes one row.
type Change struct {
	Key, Value []byte
	Deleted    bool
}

// A Volume is an amount of changes.
type Volume struct{ Rows, Bytes int }

// Within reports whether v exceeds limit in neither measure.
func (v Volume) Within(limit Volume) bool { return v.Rows <= limit.Rows && v.Bytes <= limit.Bytes }

// trackingOverhead is roughly what remembering a row costs beyond its key.
const trackingOverhead = 64

// An Export reads a served range while it goes on changing. A cursor passes once
// over the rows, and rows that change behind it form a backlog. Once the cursor is
// through and the backlog empty, the batches so far, imported in order, have given
// the other store the same keys. An Export is no part of the replicated state.
//
// Chores are only ever put, never deleted, and what they reclaim is not sent (see
// reclaim.go). So deleting a huge collection adds little to the backlog. A flush
// goes ahead of all rows that are read after it, so that it hides every key that
// the other store has by then in its slot and namespace.
//
// The table of deadlines is not sent either, since the other store derives it.
type Export struct {
	store       *Store
	slots       slots.Range
	cursor, end []byte // the least key not yet passed, and the first past the range
	copied      int64

	flushes []Change
	queue   []string       // keys of other changed rows, oldest first
	sizes   map[string]int // of the queued rows
	backlog Volume
	memory  int // left for the backlog
}

// Export starts an export whose backlog may take so many bytes of memory, and ends
// any earlier one.
func (s *Store) Export(r slots.Range, memory int) *Export {
	s.export = &Export{
		store: s, slots: r, cursor: appendSlot(nil, r.Start), end: appendSlot(nil, r.End),
		sizes: map[string]int{}, memory: memory,
	}
	return s.export
}

// Close ends the export.
func (e *Export) Close() {
	if !e.Ended() {
		e.store.export = nil
	}
	e.flushes, e.queue, e.sizes, e.backlog = nil, nil, nil, Volume{}
}

// Ended reports whether the export has missed changes, because it was closed or
// replaced or outgrew its memory. It is then of no more use.
func (e *Export) Ended() bool { return e.store.export != e }

// Copied returns the logical bytes that the cursor has passed, and whether it is through.
func (e *Export) Copied() (size int64, through bool) { return e.copied, bytes.Equal(e.cursor, e.end) }

// Backlog returns how much has changed since it was read.
func (e *Export) Backlog() Volume { return e.backlog }

// Cramped reports whether the backlog has taken a good part of its memory.
func (e *Export) Cramped() bool { return e.backlog.Rows*trackingOverhead > e.memory/8 }

// observe notes the changes that are about to be committed.
func (e *Export) observe() {
	for before, after := range e.store.journal.Changes(e.store.rows, 0) {
		key := changedKey(before, after)
		switch {
		case !e.slots.Has(slotOf(key)) || bytes.Compare(key, e.cursor) >= 0:
		case tableOf(key) == tableDeadline:
		case tableOf(key) != tableFlush:
			e.enqueue(key, sizeOf(after))
		case flushVersion(after) > flushVersion(before):
			e.flushes = append(e.flushes, Change{Key: key, Value: after.Value()})
			e.account(1, len(key), sizeOf(after))
		}
		if e.memory < 0 {
			e.Close()
			return
		}
	}
}

func sizeOf(row rows.Row) int {
	if !row.Exists() {
		return 0
	}
	return len(row.Value())
}

func flushVersion(row rows.Row) (version uint64) {
	if row.Exists() {
		version, _ = binary.Uvarint(row.Value())
	}
	return version
}

func (e *Export) enqueue(key []byte, size int) {
	old, queued := e.sizes[string(key)]
	if queued && old == size {
		return
	}
	name := string(key)
	e.sizes[name] = size
	if queued {
		e.backlog.Bytes += size - old
		return
	}
	e.queue = append(e.queue, name)
	e.account(1, len(key), size)
}

func (e *Export) dequeue(name string) {
	e.account(-1, len(name), e.sizes[name])
	delete(e.sizes, name)
}

// account adds a row to the backlog, or with sign -1 takes it off.
func (e *Export) account(sign, keySize, valueSize int) {
	e.backlog.Rows += sign
	e.backlog.Bytes += sign * (keySize + valueSize)
	e.memory -= sign * (keySize + trackingOverhead)
}

// Import applies a batch of an Export to the staged range. If any change is
// malformed or out of that range, it applies none.
func (s *Store) Import(changes []Change) (ok bool) {
	for _, c := range changes {
		if len(c.Key) < tablePrefixSize || !s.staged.Has(slotOf(c.Key)) || tableOf(c.Key) == tableDeadline ||
			c.Deleted && tableOf(c.Key) < tableKey || !c.Deleted && !s.admits(c.Key, c.Value) {
			return false
		}
	}
	for _, c := range changes {
		slot, table := slotOf(c.Key), tableOf(c.Key)
		switch {
		case !c.Deleted:
			if s.putRow(c.Key, c.Value); table == tableFlush {
				s.usage.empty(c.Key[tablePrefixSize:], slots.Set{{Start: slot, End: slot + 1}}, false)
			}
		case table == tableLock || table == tableDecision:
			s.deletePending(c.Key)
		case table != tableKey:
			s.rows.Delete(c.Key)
		case s.rows.Get(c.Key).Exists():
			k, _ := parseKeyRow(c.Key)
			s.unlink(k)
		}
	}
	return true
}

package rows

import (
	"bytes"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// A Tree holds rows in the byte order of their keys. It copies what it is given.
// It must not be changed while Range is running.
type Tree struct {
	rows    index
	journal *Journal
	hash    uint64
	probe   []byte // backs the row that a search compares with
	tier    *tier  // nil without a budget
}

// NewTree returns an empty tree that records its changes in journal.
func NewTree(journal *Journal) *Tree { return &Tree{journal: journal} }

// Len returns the number of rows.
func (t *Tree) Len() int { return t.rows.top().size }

// Hash returns the sum of the rows' hashes, which does not depend on how the
// tree came to hold them.
func (t *Tree) Hash() uint64 { return t.hash }

func (t *Tree) probeFor(key []byte) (probe Row) {
	probe, t.probe = build(t.probe[:0], key)
	return probe
}

// Get returns the row with that key, if any.
func (t *Tree) Get(key []byte) Row {
	if t.tier != nil {
		return t.getTiered(key, false)
	}
	return t.rows.get(t.probeFor(key))
}

// Put stores the parts of value, joined, and returns the row it replaced, if any.
func (t *Tree) Put(key []byte, value ...[]byte) (old Row) {
	var row Row
	if t.tier == nil {
		row, _ = build(make([]byte, 0, headerSize+len(key)+totalLen(value)), key, value...)
	} else {
		row = newTagged(tag{}, key, value...)
	}
	old = t.set(row)
	t.journal.record(t, old, row)
	return old
}

// Delete removes and returns the row with that key, if any.
func (t *Tree) Delete(key []byte) (old Row) {
	if old = t.Erase(key); old.Exists() {
		t.journal.record(t, old, Row{})
	}
	return old
}

// Erase is Delete without the journal, so nothing before it may be undone.
func (t *Tree) Erase(key []byte) (old Row) {
	if t.tier == nil {
		return t.remove(t.probeFor(key))
	}
	if old = t.getTiered(key, true); old.Exists() {
		t.remove(old)
	}
	return old
}

func (t *Tree) set(row Row) (old Row) {
	if t.tier != nil {
		// Even Undo may meet a gap, where a removal has left no tombstone.
		t.getTiered(row.Key(), false)
	}
	old = t.rows.set(row)
	t.hash += hashOf(row) - hashOf(old)
	if t.tier != nil {
		t.tier.noteSet(row, old)
	}
	return old
}

// remove takes a key that is in no gap.
func (t *Tree) remove(row Row) (old Row) {
	old = t.rows.remove(row)
	t.hash -= hashOf(old)
	if t.tier != nil && old.Exists() {
		t.tier.noteRemoval(old)
	}
	return old
}

func hashOf(row Row) uint64 {
	if !row.Exists() {
		return 0
	}
	return xxhash.Sum64(row.bytes())
}

// First returns the row with the least key, if any.
func (t *Tree) First() Row { return t.At(0) }

// Last returns the row with the greatest key, if any.
func (t *Tree) Last() Row { return t.At(t.Len() - 1) }

// Seek returns the first row whose key is not below from, if any.
func (t *Tree) Seek(from []byte) (first Row) {
	take := func(row Row) bool {
		first = row
		return false
	}
	if t.tier != nil {
		t.rangeTiered(nil, from, 1, take)
	} else {
		t.rows.top().ascend(t.probeFor(from), take)
	}
	return first
}

// Range yields the rows from the key from on, while their keys have the prefix.
func (t *Tree) Range(prefix, from []byte) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		if t.tier != nil {
			t.rangeTiered(prefix, from, MaxGapRows, yield)
			return
		}
		// The probe is free again at the first yield, so the caller may search.
		t.rows.top().ascend(t.probeFor(from), func(row Row) bool {
			return bytes.HasPrefix(row.Key(), prefix) && yield(row)
		})
	}
}

// At returns the row that has rank rows before it, if any.
func (t *Tree) At(rank int) Row {
	switch {
	case rank < 0 || rank >= t.Len():
		return Row{}
	case t.tier != nil:
		return t.atTiered(rank)
	}
	leaf, i := t.rows.leafAt(rank)
	return leaf.entry(i)
}

// Rank returns how many rows have a key below key.
func (t *Tree) Rank(key []byte) int {
	if t.tier != nil {
		return t.rankTiered(key)
	}
	return t.rows.rank(t.probeFor(key))
}

// Freeze returns the rows as they are now, in O(1). Any goroutine may iterate
// over them while the tree goes on changing. It does not retain a disk: Frozen does.
func (t *Tree) Freeze() iter.Seq[Row] {
	view := t.view()
	return func(yield func(Row) bool) { view.view().Range(nil, nil)(yield) }
}

// Frozen is Freeze for one reader that searches. The result must not be changed. If the
// tree is tiered it reads the disk wherever it is used, under a Guard, and needs a Release.
func (t *Tree) Frozen() *Tree {
	view := t.view()
	if c := view.tier; c != nil && c.disk != nil {
		c.disk.Retain()
	}
	return view
}

// view does not write to a tree that is itself a view, which has no journal.
func (t *Tree) view() *Tree {
	view := &Tree{rows: index{root: t.rows.top()}, hash: t.hash}
	if t.journal != nil {
		t.rows.freeze()
	}
	if c := t.tier; c != nil {
		view.tier = &tier{frozen: true, disk: c.disk, cold: c.cold}
	}
	return view
}

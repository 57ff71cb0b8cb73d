package rows

import (
	"bytes"
	"slices"
	"sort"
)

const (
	// A range that meets a gap also fetches later ones, up to maxAhead in all, with
	// aheadFactor times as many rows as it has yielded. So a short one reads little.
	maxAhead    = 16
	aheadFactor = 3
	// lookAhead bounds the entries among which it looks for them.
	lookAhead = 256
)

// look returns the row with a key, or the gap that would hold it, if either exists.
func (t *Tree) look(key []byte) Row {
	entry, next := t.rows.covering(t.probeFor(key))
	if next.Exists() && !t.tier.frozen {
		next.tag().marks |= probed
	}
	return entry
}

// getTiered leaves key outside any gap, unless the tree is frozen.
func (t *Tree) getTiered(key []byte, removing bool) Row {
	for entry := t.look(key); entry.Exists(); {
		if !entry.isGap() {
			t.tier.touch(entry)
			return entry
		}
		if t.tier.frozen {
			rows := t.tier.load(entry)
			if i, found := searchRows(rows, key); found {
				return rows[i]
			}
			break
		}
		w := wantKey(entry, key)
		if removing && bytes.Equal(key, entry.Key()) {
			w.prefix, w.limit = nil, MaxGapRows // a sweep goes on to the next rows
		}
		t.miss(w)
		key = w.from
		entry = t.look(key)
	}
	return Row{}
}

// SeekKey returns the key of the row that Seek would, or nil. It needs the disk only if from
// is within a gap, past its first row.
func (t *Tree) SeekKey(from []byte) (key []byte) {
	if t.tier == nil {
		if row := t.Seek(from); row.Exists() {
			return row.Key()
		}
		return nil
	}
	rank := t.rankTiered(from)
	if rank == t.Len() {
		return nil
	}
	if entry, offset := t.entryAt(rank); offset == 0 {
		return entry.Key()
	}
	return t.atTiered(rank).Key()
}

func (t *Tree) rankTiered(key []byte) int {
	for {
		entry := t.look(key)
		if !entry.Exists() || bytes.Equal(key, entry.Key()) {
			return t.rows.rank(t.probeFor(key))
		}
		if t.tier.frozen {
			i, _ := searchRows(t.tier.load(entry), key)
			return t.rows.rank(entry) + i
		}
		own := cloneOf(key)
		t.miss(want{gap: entry, from: own})
		key = own
	}
}

func (t *Tree) entryAt(rank int) (entry Row, offset int) {
	leaf, within := t.rows.leafAt(rank)
	i, offset := leaf.entryAt(within)
	return leaf.entry(i), offset
}

func (t *Tree) atTiered(rank int) Row {
	for {
		entry, offset := t.entryAt(rank)
		if !entry.isGap() {
			t.tier.touch(entry)
			return entry
		}
		if t.tier.frozen {
			return t.tier.load(entry)[offset]
		}
		t.miss(want{gap: entry, skip: offset, limit: 1})
	}
}

// rangeTiered fetches at most limit rows of a gap at once. It finds its place again by key
// whenever the tree has changed shape, so yield may search.
func (t *Tree) rangeTiered(prefix, from []byte, limit int, yield func(Row) bool) {
	c, yielded := t.tier, 0
	for {
		var last, gap Row
		shape, done := c.shape, true
		emit := func(row Row) bool {
			if !bytes.HasPrefix(row.Key(), prefix) {
				return false
			}
			c.touch(row)
			last = row
			yielded++
			return yield(row)
		}
		start := t.look(from)
		inside := start.Exists() && !bytes.Equal(from, start.Key())
		if !start.Exists() {
			start = t.probeFor(from)
		}
		t.rows.top().ascend(start, func(entry Row) bool {
			switch {
			case !entry.isGap():
				more := emit(entry)
				done = !more || c.shape == shape
				return more && done
			case !inside && !bytes.HasPrefix(entry.Key(), prefix):
				return false
			case !c.frozen:
				gap, done = entry, false
				return false
			}
			rows := c.load(entry)
			if inside {
				i, _ := searchRows(rows, from)
				rows, inside = rows[i:], false
			}
			return !slices.ContainsFunc(rows, func(row Row) bool { return !emit(row) })
		})
		if done {
			return
		}
		var next []byte
		if last.Exists() {
			next = append(cloneOf(last.Key()), 0)
		} else {
			next = cloneOf(from)
		}
		if from = next; gap.Exists() {
			t.miss(t.ahead(want{gap: gap, from: next, prefix: cloneOf(prefix), limit: limit}, yielded)...)
		}
	}
}

// ahead returns a range's want, and those for the gaps that it is likely to meet next.
func (t *Tree) ahead(first want, yielded int) []want {
	wants, rows, looked := []want{first}, 0, 0
	t.rows.top().ascend(first.gap, func(entry Row) bool {
		if entry != first.gap {
			if !bytes.HasPrefix(entry.Key(), first.prefix) {
				return false
			}
			if entry.isGap() {
				wants = append(wants, want{gap: entry, prefix: first.prefix, limit: MaxGapRows})
			}
		}
		rows += entry.weight()
		looked++
		return rows < aheadFactor*yielded && len(wants) < maxAhead && looked < lookAhead
	})
	return wants
}

func (t *Tree) walkTiered(rank, step int, yield func(Row) bool) {
	c, start := t.tier, rank
	for 0 <= rank && rank < t.Len() {
		leaf, within := t.rows.leafAt(rank)
		i, offset := leaf.entryAt(within)
		if entry := leaf.entry(i); entry.isGap() && !c.frozen {
			t.miss(t.aheadByRank(rank, step, (rank-start)*step)...)
		} else if entry.isGap() {
			for rows := c.load(entry); 0 <= offset && offset < len(rows); offset, rank = offset+step, rank+step {
				if !yield(rows[offset]) {
					return
				}
			}
		} else {
			for shape := c.shape; shape == c.shape && 0 <= i && i < leaf.len && !leaf.entry(i).isGap(); i, rank = i+step, rank+step {
				if c.touch(leaf.entry(i)); !yield(leaf.entry(i)) {
					return
				}
			}
		}
	}
}

// aheadByRank is ahead for a walk that has met a gap at rank.
func (t *Tree) aheadByRank(rank, step, yielded int) (wants []want) {
	start := rank
	for looked := 0; looked < lookAhead && len(wants) < maxAhead; looked++ {
		entry, offset := t.entryAt(rank)
		w := want{gap: entry, skip: offset, limit: entry.weight() - offset}
		if step < 0 {
			w.skip, w.limit = 0, offset+1
		}
		if entry.isGap() {
			wants = append(wants, w)
		}
		if rank += step * w.limit; rank < 0 || rank >= t.Len() || (rank-start)*step >= aheadFactor*yielded {
			break
		}
	}
	return wants
}

// A loadedGap spares a frozen tree from reading a gap again for each of its rows.
type loadedGap struct {
	gap  Row
	rows []Row
}

// SetInterrupt has a frozen tree ask before each read of the disk. An error goes to Guard.
func (t *Tree) SetInterrupt(interrupted func() error) {
	if t.tier != nil {
		t.tier.interrupted = interrupted
	}
}

// load returns the rows of a frozen tree's gap.
func (c *tier) load(gap Row) []Row {
	if c.loaded.gap != gap {
		if c.interrupted != nil {
			if err := c.interrupted(); err != nil {
				panic(failure{err})
			}
		}
		rows := make([]Row, 0, gap.weight())
		err := scanGap(c.disk, gap, func(key, value []byte) {
			row, _ := build(make([]byte, 0, headerSize+len(key)+len(value)), key, value)
			rows = append(rows, row)
		})
		if err != nil {
			panic(failure{err})
		}
		c.loaded = loadedGap{gap, rows}
	}
	return c.loaded.rows
}

func searchRows(rows []Row, key []byte) (i int, found bool) {
	return sort.Find(len(rows), func(i int) int { return bytes.Compare(key, rows[i].Key()) })
}

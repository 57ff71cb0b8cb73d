package rows

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A tag lies just before the header of each entry of a tiered tree, so other trees pay
// nothing for it. Only span never changes, and only it may be read through a frozen tree.
type tag struct {
	// generation is the tree's when the row was written, and 0 if it came from the disk.
	generation uint32
	// span is 0 for a row, tombstone for one of those, and for a gap its number of rows.
	span  uint8
	marks uint8
	// uses counts the ticks in which a row was used again, and tick is the last of them.
	uses, tick uint8
}

const (
	tagSize   = 8
	tombstone = MaxGapRows + 1
)

// The marks of a tag.
const (
	// unread is on a row that has not been used since it came from the disk.
	unread = 1 << iota
	// awaited is on a row that was fetched for someone who has yet to come back for it.
	awaited
	// probed is on an entry before which a search has found nothing. While that hole
	// stays outside any gap, the next such search needs no disk.
	probed
	// novel is on a changed row whose key was absent at the last Cut.
	novel
	// fixed is on the rows of resident sections.
	fixed
)

func newTagged(g tag, key []byte, value ...[]byte) Row {
	buf := make([]byte, tagSize, tagSize+headerSize+len(key)+totalLen(value))
	row, _ := build(buf[tagSize:], key, value...)
	*row.tag() = g
	return row
}

func (r Row) tag() *tag { return (*tag)(unsafe.Add(unsafe.Pointer(r.header), -tagSize)) }

func (r Row) isGap() bool { return r.tag().span != 0 }

// weight returns how many rows an entry of a tiered tree stands for.
func (r Row) weight() int { return max(int(r.tag().span), 1) }

func (r Row) memory() int64 { return allocated(tagSize + len(r.bytes())) }

// allocated follows the allocator's size classes closely, and is the same everywhere.
func allocated(size int) int64 {
	step := min(max(1<<bits.Len(uint(size))/16, 16), 8<<10)
	return int64((size + step - 1) / step * step)
}

// A run is some neighbouring rows. A gap is the entry for one: its key is the run's first,
// and its value the run's bytes and, unless there is only one row, last key.
type run struct {
	first, last []byte
	rows, bytes int
}

const gapBytesSize = 4

func runOf(entry Row) run {
	if !entry.isGap() {
		return run{entry.Key(), entry.Key(), 1, len(entry.bytes()) - headerSize}
	}
	return run{entry.Key(), entry.lastKey(), entry.weight(), int(binary.LittleEndian.Uint32(entry.Value()))}
}

func (r run) plus(next run) run {
	return run{r.first, next.last, r.rows + next.rows, r.bytes + next.bytes}
}

func (g Grain) allows(r run) bool {
	if r.rows > g.Rows || r.bytes > g.Bytes {
		return false
	}
	if g.Section == nil {
		return true
	}
	prefixLen, _ := g.Section(r.first)
	return bytes.HasPrefix(r.last, r.first[:min(prefixLen, len(r.first))])
}

func (g Grain) marksFor(row Row) uint8 {
	if g.Section != nil {
		if _, resident := g.Section(row.Key()); resident {
			return fixed
		}
	}
	return 0
}

func (r run) entry() Row {
	var size [gapBytesSize]byte
	binary.LittleEndian.PutUint32(size[:], uint32(r.bytes))
	if r.rows == 1 {
		r.last = nil
	}
	return newTagged(tag{span: uint8(r.rows)}, r.first, size[:], r.last)
}

func (r Row) lastKey() []byte {
	if r.weight() == 1 {
		return r.Key()
	}
	return r.Value()[gapBytesSize:]
}

// covering returns the row with probe's key or the gap that would hold it, and otherwise
// the entry after it if that is in the same leaf. A gap never reaches past its leaf's bounds.
func (x *index) covering(probe Row) (entry, next Row) {
	n := x.leafFor(probe)
	i, found := n.search(probe)
	if found {
		return n.entry(i), Row{}
	}
	if i > 0 {
		if before := n.entry(i - 1); before.isGap() && bytes.Compare(probe.Key(), before.lastKey()) <= 0 {
			return before, Row{}
		}
	}
	if i < n.len {
		next = n.entry(i)
	}
	return Row{}, next
}

// weightOf returns the rows in a leaf's first entries. Only gaps make size differ from len.
func (n *node) weightOf(entries int) (rows int) {
	if n.size == n.len {
		return entries
	}
	for i := range entries {
		rows += n.entry(i).weight()
	}
	return rows
}

// entryAt returns the position in a leaf of the row with a rank there, and its rank in that entry.
func (n *node) entryAt(rank int) (i, offset int) {
	if n.size == n.len {
		return rank, 0
	}
	for ; rank >= n.entry(i).weight(); i++ {
		rank -= n.entry(i).weight()
	}
	return i, rank
}

// reweigh corrects the counts above an entry that has just been set, and so owns its path.
func (x *index) reweigh(entry Row, extra int) {
	n := x.root
	for n.size += extra; !n.isLeaf(); n.size += extra {
		n = n.children[n.childFor(entry)]
	}
}

// refill gives the leaf of entries[0] fewer or as many entries, for the same rows.
func (x *index) refill(entries []Row) {
	x.refillIn(x.own(&x.root), entries)
	x.lower()
}

func (x *index) refillIn(n *node, entries []Row) {
	if n.isLeaf() {
		for i, entry := range entries {
			n.setEntry(i, entry)
		}
		clear(n.tails[len(entries):n.len])
		n.len = len(entries)
		return
	}
	i := n.childFor(entries[0])
	if x.refillIn(x.own(&n.children[i]), entries); n.children[i].len < minWidth {
		x.even(n, max(i, 1))
	}
}

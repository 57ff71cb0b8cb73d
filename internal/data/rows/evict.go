package rows

import "bytes"

const (
	// maxUses is where counting stops. Ageing halves, so four rounds forget anything.
	maxUses = 15
	// trimLeaves bounds one step of eviction to well under a millisecond.
	trimLeaves = 32
	// Popular rows age only while the others have less than one part in probation of the
	// rows' memory. So rows that are used once, however many, displace only each other.
	probation = 8
	// reserve is how many bytes there must be to gain for each node before the hand moves.
	// Or a tree whose index alone is over the budget would be swept whole for each cold read.
	reserve = 256
)

// An evictor is a hand that goes round the entries in the order of their keys.
type evictor struct {
	hand []byte
	// tick makes one use of all that an operation does to a row.
	tick uint8
	// newGaps is the bytes of those made in this round of the hand and in the last. They
	// may yet be joined.
	newGaps [2]int64
}

// use counts a use of a resident row. The first since it came from the disk is not a reuse.
func (c *tier) use(row Row) {
	g := row.tag()
	switch {
	case g.marks&unread != 0:
		g.marks &^= unread | awaited
	case g.tick == c.tick || g.uses == maxUses:
	default:
		if g.uses++; g.uses == 1 {
			c.tallyOf(g).popular += row.memory()
		}
	}
	g.tick = c.tick
}

// Trim takes a bounded step towards the budget, and reports whether another would help.
// Call it after each batch of work: uses of a row count once between two calls. It does
// nothing to a tree that is not tiered, and never needs the disk. When no step would help,
// the tree is within its budget, or Usage.Rows is less than a quarter of Usage.Index.
func (t *Tree) Trim() (more bool) {
	if t.tier == nil {
		return false
	}
	t.tier.tick++
	return t.shed()
}

func (t *Tree) shed() (more bool) {
	for step := 0; t.excess() > 0; step++ {
		if step == trimLeaves {
			return true
		}
		t.sweepLeaf()
	}
	return false
}

// excess returns how many bytes are over the budget and worth looking for.
func (t *Tree) excess() int64 {
	c := t.tier
	return min(t.Usage().Total()-c.budget, c.saved.all+c.newGaps[0]+c.newGaps[1]-reserve*int64(max(t.rows.nodes-1, 0)))
}

// sweepLeaf moves the hand to the end of its leaf, or until there is no excess.
func (t *Tree) sweepLeaf() {
	c, hand := t.tier, t.probeFor(t.tier.hand)
	leaf, next := t.rows.leafAndBound(hand)
	start, _ := leaf.search(hand)
	excess := t.excess()
	f := folder{tier: c}
	for i := range leaf.len {
		entry := leaf.entry(i)
		if i < start-1 || excess <= 0 {
			f.keep(entry)
			continue
		}
		g := entry.tag()
		apart := g.marks&probed != 0
		if i >= start {
			g.marks &^= probed
		}
		switch {
		case entry.isGap():
			f.fold(entry, apart)
		case i >= start && c.judge(entry):
			f.fold(entry, apart)
			c.stats.Evicted++
			if excess -= entry.memory(); excess <= 0 && i+1 < leaf.len {
				next = leaf.entry(i + 1)
			}
		default:
			f.keep(entry)
		}
	}
	if f.close(); f.changed {
		t.rows.refill(f.entries[:f.len])
		c.shape++
	}
	if c.hand = c.hand[:0]; next.Exists() {
		c.hand = append(c.hand, next.Key()...)
	} else {
		c.newGaps = [2]int64{0, c.newGaps[0]}
	}
}

// judge reports whether a row under the hand is to go, and otherwise brings that nearer.
func (c *tier) judge(row Row) (evict bool) {
	switch g := row.tag(); {
	case g.generation > c.savedUpTo || g.marks&fixed != 0:
		return false
	case g.marks&awaited != 0:
		g.marks &^= awaited
	case g.uses == 0:
		return true
	case c.saved.all-c.saved.popular < c.saved.all/probation:
		if g.uses /= 2; g.uses == 0 {
			c.saved.popular -= row.memory()
		}
	}
	return false
}

// A folder makes a leaf's new entries, joining neighbours into gaps as far as it may.
type folder struct {
	*tier
	entries [width]Row
	len     int
	open    run
	sole    Row // the gap that open is, until more joins it
	changed bool
}

func (f *folder) keep(entry Row) {
	f.close()
	f.entries[f.len] = entry
	f.len++
}

func (f *folder) fold(entry Row, apart bool) {
	next := runOf(entry)
	if f.open.rows > 0 && !apart && f.grain.allows(f.open.plus(next)) && !f.deletedBetween(f.open.last, entry) {
		if f.sole.Exists() {
			f.count(f.sole, -1)
		}
		f.count(entry, -1)
		f.open, f.sole = f.open.plus(next), Row{}
		return
	}
	f.close()
	if f.open = next; entry.isGap() {
		f.sole = entry
	} else {
		f.count(entry, -1)
	}
}

func (f *folder) close() {
	if f.open.rows == 0 {
		return
	}
	gap := f.sole
	if !gap.Exists() {
		gap, f.changed = f.open.entry(), true
		f.count(gap, 1)
		f.newGaps[0] += gap.memory()
	}
	f.entries[f.len] = gap
	f.len++
	f.open, f.sole = run{}, Row{}
}

// deletedBetween reports whether the disk may still have a row between two neighbours.
func (u *unsaved) deletedBetween(key []byte, next Row) bool {
	for _, changes := range [...]*changeSet{&u.fresh, &u.cut} {
		if before := changes.entries.before(next); before.Exists() && bytes.Compare(before.Key(), key) > 0 {
			return true
		}
	}
	return false
}

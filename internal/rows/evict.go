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
)

// An evictor is a hand that goes round the entries in the order of their keys.
type evictor struct {
	hand []byte
	// tick makes one use of all that an operation does to a row.
	tick uint8
	// idle counts the times that the hand has come round since it last had anything to do.
	idle int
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
// nothing to a tree that is not tiered, and never needs the disk.
func (t *Tree) Trim() (more bool) {
	if t.tier == nil {
		return false
	}
	t.tier.tick++
	return t.shed(t.tier.budget)
}

func (t *Tree) shed(target int64) (more bool) {
	for step := 0; t.tier.idle < 2 && t.Usage().Total() > target; step++ {
		if step == trimLeaves {
			return true
		}
		t.sweepLeaf(target)
	}
	return false
}

// sweepLeaf moves the hand to the end of its leaf, or until the tree is within target.
func (t *Tree) sweepLeaf(target int64) {
	c, hand := t.tier, t.probeFor(t.tier.hand)
	leaf, next := t.rows.leafAndBound(hand)
	start, _ := leaf.search(hand)
	excess := t.Usage().Total() - target
	f := folder{tier: c}
	for i := range leaf.len {
		entry := leaf.entry(i)
		if i < start-1 || excess <= 0 {
			f.keep(entry)
			continue
		}
		g := entry.tag()
		apart := g.marks&probed != 0
		if i >= start && apart {
			g.marks &^= probed
			c.idle = 0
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
		c.idle = 0
	}
	if c.hand = c.hand[:0]; next.Exists() {
		c.hand = append(c.hand, next.Key()...)
	} else {
		c.idle++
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
	c.idle = 0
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
	f.count(entry, -1)
	next := runOf(entry)
	if f.open.rows > 0 && !apart && f.grain.allows(f.open.plus(next)) && !f.deletedBetween(f.open.last, entry) {
		f.open, f.sole = f.open.plus(next), Row{}
		return
	}
	f.close()
	if f.open = next; entry.isGap() {
		f.sole = entry
	}
}

func (f *folder) close() {
	if f.open.rows == 0 {
		return
	}
	gap := f.sole
	if !gap.Exists() {
		gap, f.changed = f.open.entry(), true
	}
	f.count(gap, 1)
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

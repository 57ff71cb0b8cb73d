package rows

import "iter"

// unsaved is how a tiered tree differs from its disk. No gap holds any of these keys.
type unsaved struct {
	// fresh has the changes since the last Cut, and cut those before it.
	fresh, cut changeSet
	// generation rises with each Cut. The rows of those up to savedUpTo are on the disk.
	generation, savedUpTo uint32
}

// A changeSet has the last row or a tombstone for each key. It shares its rows with the tree.
type changeSet struct {
	entries  index
	bytes    int64
	resident tally // those that are still the tree's
}

func (s *changeSet) memory() int64 { return s.bytes + s.entries.memory() }

func (s *changeSet) set(entry Row) (old Row) {
	s.bytes += entry.memory()
	if old = s.entries.set(entry); old.Exists() {
		s.bytes -= old.memory()
	}
	return old
}

func (s *changeSet) remove(probe Row) {
	if s.bytes -= s.entries.remove(probe).memory(); s.bytes == 0 {
		s.entries = index{}
	}
}

// noteSet follows the storing of row in place of old, if any.
func (c *tier) noteSet(row, old Row) {
	c.endTrialUses()
	g, earlier := row.tag(), c.fresh.set(row)
	g.generation, g.marks, g.uses, g.tick = c.generation, c.grain.marksFor(row), 0, c.tick
	if old.Exists() {
		c.count(old, -1)
		g.uses, g.marks = old.tag().uses, g.marks|old.tag().marks&probed
	}
	if earlier.Exists() {
		g.marks |= earlier.tag().marks & novel
	} else if !old.Exists() {
		g.marks |= novel
	}
	c.count(row, 1)
}

// noteRemoval leaves no trace of a row that came and went between two cuts.
func (c *tier) noteRemoval(old Row) {
	c.endTrialUses()
	c.count(old, -1)
	if g := old.tag(); g.generation == c.generation && g.marks&novel != 0 {
		c.fresh.remove(old)
	} else {
		c.fresh.set(newTagged(tag{span: tombstone}, old.Key()))
	}
}

// A Change is a row that was put, or the key of one that was deleted.
type Change struct {
	Key, Value []byte
	Deleted    bool
}

// Cut returns in order how a tiered tree differs from its disk. Any goroutine may iterate
// over that, and needs no disk. It costs O(1), unless the last Cut was not followed by Saved:
// this one then includes it, and takes its place. Nothing before it may be undone.
func (t *Tree) Cut() iter.Seq[Change] {
	c := t.tier
	if c.cut.bytes == 0 {
		c.cut = c.fresh
	} else {
		c.fresh.entries.top().ascend(Row{}, func(entry Row) bool {
			c.cut.set(entry)
			return true
		})
		c.cut.resident.add(c.fresh.resident)
	}
	c.fresh = changeSet{}
	c.generation++
	c.stats.Cuts++
	root := c.cut.entries.freeze()
	return func(yield func(Change) bool) {
		root.ascend(Row{}, func(entry Row) bool {
			return yield(Change{entry.Key(), entry.Value(), entry.tag().span == tombstone})
		})
	}
}

// Saved gives the tree a disk with its rows as of the last Cut, which may then be evicted.
// The tree retains it, and releases the last.
func (t *Tree) Saved(disk Disk) {
	t.SetDisk(disk)
	c := t.tier
	c.saved.add(c.cut.resident)
	c.cut, c.savedUpTo = changeSet{}, c.generation-1
}

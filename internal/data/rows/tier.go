package rows

// A Disk holds a tree's rows as they were at a Cut, and never changes. Any goroutine may
// call Scan. The other methods are called only by those that use the tree itself.
type Disk interface {
	// Scan yields in order the rows with keys from first to last, both included. They
	// need only stay valid until yield returns.
	Scan(first, last []byte, yield func(key, value []byte) bool) error
	// Retain keeps the disk readable until a matching Release.
	Retain()
	Release()
}

// A Grain bounds the run of rows that one gap stands for, and so what a cold read costs.
// A larger row has a gap of its own.
type Grain struct {
	Rows  int // from 1 to MaxGapRows
	Bytes int // of keys and values
	// Section, if set, returns how many of a key's first bytes all keys in its gap must share,
	// so that a search for an empty section needs no disk. Or it keeps the row out of gaps.
	Section func(key []byte) (prefixLen int, resident bool)
}

// MaxGapRows is the most that a Grain may allow.
const MaxGapRows = 254

// A tier is what a tree has in addition once it has a budget. A frozen tree's has only
// a disk and a copy of the last gap that it read.
type tier struct {
	disk        Disk
	frozen      bool
	loaded      loadedGap
	interrupted func() error // or nil

	grain  Grain
	budget int64
	unsaved
	evictor
	saved tally // the resident rows that the disk has too
	fixed tally // those of resident sections, changed or not
	gaps  int64 // bytes
	// cold counts the rows in gaps, and coldBytes their keys and values.
	cold      int
	coldBytes int64
	// shape rises whenever rows come or go between memory and gaps.
	shape uint64

	wants  []want
	peeked int // about the bytes that they will bring
	wait   func(*Fetch) error
	trial  trial
	stats  Stats
}

// Usage is a tree's memory in bytes, with what the allocator adds. It leaves out what
// only frozen trees, the journal and the Disk hold.
type Usage struct {
	// Rows are those that may be evicted, and Popular the part that was used again.
	Rows, Popular int64
	// Changes wait for a Cut, and Saving for Saved. Both count their indexes.
	Changes, Saving int64
	// Index is the nodes, the gaps and the resident sections, which no budget can do without.
	Index int64
	// Cold is no part of the total: about how much more the rows in gaps would take.
	Cold int64
}

// rowOverhead is a resident row's tag, header and share of a leaf.
const rowOverhead = tagSize + headerSize + 40

// Total is what the budget is compared with.
func (u Usage) Total() int64 { return u.Rows + u.Changes + u.Saving + u.Index }

// Stuck is the part of the total that Trim may leave, however small the budget.
func (u Usage) Stuck() int64 { return u.Total() - max(u.Rows-u.Index/4, 0) }

// Stats counts what a tree with a budget has done.
type Stats struct {
	Fetched           uint64 // gaps
	Admitted, Evicted uint64 // rows
	Cuts              uint64
}

// Tier makes an empty tree one that keeps to a budget of bytes, as far as Trim is called.
func (t *Tree) Tier(budget int64, grain Grain) {
	if t.Len() > 0 || t.tier != nil || grain.Rows < 1 || grain.Rows > MaxGapRows {
		panic("rows: only a new tree can be tiered, and with a valid grain")
	}
	t.tier = &tier{grain: grain, budget: budget, unsaved: unsaved{generation: 1}}
}

// Tiered reports whether Tier was called, on t or the tree that it was frozen from.
func (t *Tree) Tiered() bool { return t.tier != nil }

// SetBudget changes the budget of a tiered tree.
func (t *Tree) SetBudget(budget int64) { t.tier.budget = budget }

// SetDisk gives a tiered tree a disk with the same rows as its last one, as after a merge,
// or with those given to Load. The tree retains it, and releases the last.
func (t *Tree) SetDisk(disk Disk) {
	disk.Retain()
	t.Release()
	t.tier.disk = disk
}

// Release lets go of the tree's disk, if it has one. Its gaps cannot be read afterwards.
func (t *Tree) Release() {
	if c := t.tier; c != nil && c.disk != nil {
		c.disk.Release()
		c.disk = nil
	}
}

// Usage returns the memory of a tiered tree, and zero for any other.
func (t *Tree) Usage() Usage {
	c := t.tier
	if c == nil {
		return Usage{}
	}
	return Usage{
		Rows: c.saved.all, Popular: c.saved.popular,
		Changes: c.fresh.memory(), Saving: c.cut.memory(),
		Index: c.gaps + c.fixed.all + t.rows.memory(),
		Cold:  max(c.coldBytes+c.coldBytes/16+int64(c.cold)*rowOverhead-c.gaps, 0),
	}
}

// Cold returns how many of the rows are only on disk.
func (t *Tree) Cold() int {
	if t.tier == nil {
		return 0
	}
	return t.tier.cold
}

// Stats returns the counts since Tier.
func (t *Tree) Stats() Stats {
	if t.tier == nil {
		return Stats{}
	}
	return t.tier.stats
}

// LastKey returns the greatest key, or nil. It never needs the disk.
func (t *Tree) LastKey() []byte {
	switch last := t.rows.last(); {
	case !last.Exists():
		return nil
	case t.tier != nil:
		return last.lastKey()
	default:
		return last.Key()
	}
}

// maxLoadScratch bounds the buffer that Load leaves to a tree for good, which no budget counts.
const maxLoadScratch = 64 << 10

// Load adds a row of a snapshot, whose key must be above LastKey. It cannot be undone.
// A tiered tree takes it that the row is on the disk that it has or will be given, and keeps
// to its budget meanwhile without reading any.
func (t *Tree) Load(key, value []byte) {
	c := t.tier
	if c == nil {
		row, _ := build(make([]byte, 0, headerSize+len(key)+len(value)), key, value)
		t.set(row)
		return
	}
	row, scratch := build(t.probe[:0], key, value)
	if cap(scratch) <= maxLoadScratch {
		t.probe = scratch
	}
	t.hash += hashOf(row)
	marks := c.grain.marksFor(row)
	if marks == fixed || t.Usage().Total()+row.memory() <= c.budget {
		t.place(newTagged(tag{marks: marks | unread}, key, value))
		return
	}
	key = row.Key()
	gap := run{first: key, last: key, rows: 1, bytes: len(key) + len(value)}
	if last := t.rows.last(); last.Exists() && last.isGap() {
		if longer := runOf(last).plus(gap); c.grain.allows(longer) {
			gap = longer
		}
	}
	if t.place(gap.entry()); gap.rows == 1 {
		t.shed()
	}
}

// place stores an entry that stands for rows on the disk, in place of any with its key.
func (t *Tree) place(entry Row) {
	c, extra := t.tier, entry.weight()-1
	if old := t.rows.set(entry); old.Exists() {
		extra = entry.weight() - old.weight()
		c.count(old, -1)
	}
	if extra != 0 {
		t.rows.reweigh(entry, extra)
	}
	c.count(entry, 1)
	c.shape++
}

// count accounts for an entry that joins the tree, or with a sign of -1 leaves it.
func (c *tier) count(entry Row, sign int) {
	size, g := int64(sign)*entry.memory(), entry.tag()
	if entry.isGap() {
		c.gaps += size
		c.cold += sign * entry.weight()
		c.coldBytes += int64(sign * runOf(entry).bytes)
		return
	}
	sum := c.tallyOf(g)
	if sum.all += size; g.uses > 0 {
		sum.popular += size
	}
}

// A tally is the memory of some resident rows.
type tally struct{ all, popular int64 }

func (s *tally) add(other tally) { s.all, s.popular = s.all+other.all, s.popular+other.popular }

func (c *tier) tallyOf(g *tag) *tally {
	switch {
	case g.marks&fixed != 0:
		return &c.fixed
	case g.generation <= c.savedUpTo:
		return &c.saved
	case g.generation == c.generation:
		return &c.fresh.resident
	default:
		return &c.cut.resident
	}
}

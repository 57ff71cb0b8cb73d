package rows

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// ErrMismatch says that a disk does not have the rows that a gap stands for. It is damage.
var ErrMismatch = errors.New("the files do not hold the rows that were left in them")

// A want asks for part of a gap: up to limit rows, for as long as they have the prefix,
// from the first that is not below from and has at least skip rows before it. The gap
// is parted at that place even if no row is taken.
type want struct {
	gap          Row
	from, prefix []byte
	skip, limit  int
}

func wantKey(gap Row, key []byte) want {
	own := cloneOf(key)
	return want{gap: gap, from: own, prefix: own, limit: 1}
}

// cloneOf, unlike bytes.Clone, lets the compiler see that b can stay on its caller's stack.
func cloneOf(b []byte) []byte { return append(make([]byte, 0, len(b)), b...) }

// A Fetch reads some gaps of a tree, away from it. It holds the disk until Admit.
type Fetch struct {
	tree  *Tree
	disk  Disk
	wants []want // those for one gap are together
	found []replacement
	err   error
}

// A replacement is the rows and smaller gaps that stand for the same as a gap.
type replacement struct {
	gap     Row
	entries []Row
}

// Peek is Get for looking ahead. It never waits, and does not count as a use. If key is in
// a gap it reports false, and the next Fetch brings all that Get, Put or Delete would need,
// unless it has its fill of rows already.
func (t *Tree) Peek(key []byte) (row Row, known bool) {
	if t.tier == nil || t.tier.frozen {
		return t.Get(key), true
	}
	if row = t.look(key); row.Exists() && row.isGap() {
		t.tier.guess(wantKey(row, key))
		return Row{}, false
	}
	return row, true
}

// maxPeeked bounds the bytes of rows that Peek and Foresee have one fetch bring.
const maxPeeked = 8 << 20

// guess adds a want that nobody waits for yet, unless the next fetch has its fill.
func (c *tier) guess(w want) {
	if run := runOf(w.gap); c.peeked < maxPeeked {
		c.wants = append(c.wants, w)
		c.peeked += min(w.limit, run.rows) * (rowOverhead + run.bytes/run.rows)
	}
}

// Gather waits for what Peek has asked for, as Get would wait, but only once. It is not for
// use within Try or Foresee.
func (t *Tree) Gather() {
	if t.tier != nil && len(t.tier.wants) > 0 {
		t.miss(t.tier.takeWants()...)
	}
}

func (c *tier) takeWants() (wants []want) {
	wants, c.wants, c.peeked = c.wants, nil, 0
	return wants
}

// Fetch returns the work that Peek, Try and Foresee have asked for since the last call, or nil.
func (t *Tree) Fetch() *Fetch {
	if t.tier == nil {
		return nil
	}
	return t.newFetch(t.tier.takeWants())
}

func (t *Tree) has(gap Row) bool { return t.rows.get(gap) == gap }

func (t *Tree) newFetch(wants []want) *Fetch {
	// A gap that has left the tree may not be true of the present disk.
	if wants = slices.DeleteFunc(wants, func(w want) bool { return !t.has(w.gap) }); len(wants) == 0 {
		return nil
	}
	slices.SortStableFunc(wants, func(a, b want) int { return bytes.Compare(a.gap.Key(), b.gap.Key()) })
	return t.fetchFrom(t.tier.disk, wants)
}

func (t *Tree) fetchFrom(disk Disk, wants []want) *Fetch {
	if disk != nil {
		disk.Retain()
	}
	return &Fetch{tree: t, disk: disk, wants: wants}
}

// Split takes the first gaps of a fetch that has not Run, at most limit of them, into one of their
// own. It returns nil, and takes none, if the fetch has no more than that.
func (f *Fetch) Split(limit int) *Fetch {
	n := 0
	for ; limit > 0 && n < len(f.wants); limit-- {
		n += forOneGap(f.wants[n:])
	}
	if n == len(f.wants) {
		return nil
	}
	first := f.tree.fetchFrom(f.disk, f.wants[:n])
	f.wants = f.wants[n:]
	return first
}

func forOneGap(wants []want) (n int) {
	for n < len(wants) && wants[n].gap == wants[0].gap {
		n++
	}
	return n
}

// Run reads the disk. Any goroutine may call it, once, while the tree is in use.
func (f *Fetch) Run() {
	var p parter
	p.open.first, p.open.last = p.keys[0][:0], p.keys[1][:0]
	visit := p.visit
	for rest := f.wants; len(rest) > 0 && f.err == nil; {
		gap, n := rest[0].gap, forOneGap(rest)
		p.wants, p.seen, p.entries, rest = rest[:n], 0, make([]Row, 0, 3), rest[n:]
		if f.err = scanGap(f.disk, gap, visit); f.err == nil {
			p.close()
			f.found = append(f.found, replacement{gap, p.entries})
		}
	}
}

// Admit puts what Run has read in the tree, releases the disk and returns Run's error. It
// must be called once, even if Run was not or the tree is no longer wanted. It skips the gaps
// that have changed meanwhile, so a reader may miss again.
func (f *Fetch) Admit() error {
	t, c := f.tree, f.tree.tier
	gaps := c.gaps
	for _, r := range f.found {
		if c.stats.Fetched++; !t.has(r.gap) {
			continue
		}
		r.entries[0].tag().marks |= r.gap.tag().marks & probed
		for _, entry := range r.entries {
			if t.place(entry); !entry.isGap() {
				c.stats.Admitted++
			}
		}
	}
	if c.newGaps[0] += max(c.gaps-gaps, 0); f.disk != nil {
		f.disk.Release()
	}
	f.disk, f.found = nil, nil
	return f.err
}

// scanGap visits a gap's rows, and checks that they are the ones that it was made from.
func scanGap(disk Disk, gap Row, visit func(key, value []byte)) error {
	if disk == nil {
		return errors.New("rows were left on a disk that the tree does not have")
	}
	left := runOf(gap)
	err := disk.Scan(left.first, left.last, func(key, value []byte) bool {
		left.rows--
		left.bytes -= len(key) + len(value)
		if left.first != nil && !bytes.Equal(key, left.first) || (left.rows == 0) != bytes.Equal(key, left.last) {
			left.rows = -1
			return false
		}
		left.first = nil
		visit(key, value)
		return true
	})
	if err == nil && (left.rows != 0 || left.bytes != 0) {
		return fmt.Errorf("from key %.32x: %w", gap.Key(), ErrMismatch)
	}
	return err
}

// A parter copies the wanted rows of a gap as they go by, and makes gaps of the others.
type parter struct {
	wants   []want
	seen    int
	entries []Row
	open    run
	keys    [2][64]byte // for open's, until they are longer
	marks   uint8       // for the next entry
}

// begun is the skip of a want whose first place has been reached.
const begun = -1

func (p *parter) visit(key, value []byte) {
	wanted := false
	for i := range p.wants {
		w := &p.wants[i]
		if w.skip != begun {
			if p.seen < w.skip || bytes.Compare(key, w.from) < 0 {
				continue
			}
			p.close()
			if w.skip = begun; p.seen > 0 && w.from != nil && !bytes.Equal(key, w.from) {
				p.marks = probed
			}
		}
		if w.limit > 0 && bytes.HasPrefix(key, w.prefix) {
			wanted = true
			w.limit--
		} else {
			w.limit = 0
		}
	}
	if p.seen++; wanted {
		p.close()
		p.add(newTagged(tag{marks: unread | awaited}, key, value))
		return
	}
	if p.open.rows == 0 {
		p.open.first = append(p.open.first[:0], key...)
	}
	p.open.last = append(p.open.last[:0], key...)
	p.open.rows++
	p.open.bytes += len(key) + len(value)
}

func (p *parter) close() {
	if p.open.rows > 0 {
		p.add(p.open.entry())
		p.open.rows, p.open.bytes = 0, 0
	}
}

func (p *parter) add(entry Row) {
	entry.tag().marks |= p.marks
	p.entries, p.marks = append(p.entries, entry), 0
}

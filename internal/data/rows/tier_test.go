package rows

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A twin is a tiered tree and a plain one that are given the same operations, while all that may
// happen to the first happens at random.
type twin struct {
	*testing.T
	*rand.Rand
	tree, plain *Tree
	keySpace    int
	disks       []*testDisk
	cut         iter.Seq[Change]
	fetches     []*Fetch
	views       [][2]*Tree
}

func testSection(key []byte) (prefixLen int, resident bool) { return 1, len(key) > 0 && key[0] == 'c' }

func (w *twin) key() []byte {
	n := w.IntN(w.keySpace)
	return fmt.Appendf(nil, "%c%s%o", "aaabbbbc"[n%8], strings.Repeat("-", n%3*9), n/8)
}

func (w *twin) budget() int64 { return []int64{1, 1, 3000, 20_000, 100_000}[w.IntN(5)] }

func (w *twin) disk() *testDisk { return w.disks[len(w.disks)-1] }

func show(row Row) string {
	if !row.Exists() {
		return "none"
	}
	return string(row.Key()) + "=" + string(row.Value())
}

// query returns a read, which gives its result as text.
func (w *twin) query() func(*Tree) string {
	key, other, rank, limit := w.key(), w.key(), w.IntN(w.plain.Len()+2)-1, 1+w.IntN(1<<w.IntN(8))
	prefix, nested, backwards := key[:w.IntN(len(key)+1)], w.IntN(3) == 0, w.IntN(2) == 0
	list := func(t *Tree, rows iter.Seq[Row]) string {
		var shown []string
		for row := range rows {
			if shown = append(shown, show(row)); len(shown) == limit {
				break
			}
			if nested && len(shown) < 6 {
				shown[len(shown)-1] += show(t.Get(other)) + show(t.At((rank+7*len(shown))%t.Len()))
			}
		}
		return strings.Join(shown, " ")
	}
	queries := []func(*Tree) string{
		func(t *Tree) string { return show(t.Get(key)) },
		func(t *Tree) string { return show(t.Seek(key)) },
		func(t *Tree) string { return string(t.SeekKey(key)) + " " + string(t.LastKey()) },
		func(t *Tree) string { return show(t.At(rank)) },
		func(t *Tree) string { return fmt.Sprint(t.Rank(key)) },
		func(t *Tree) string { return list(t, t.Range(prefix, key)) },
		func(t *Tree) string { return list(t, t.Range(prefix, prefix)) },
		func(t *Tree) string { return list(t, t.Walk(rank, backwards)) },
	}
	return queries[w.IntN(len(queries))]
}

func (w *twin) same(got, want string) {
	if w.Helper(); got != want {
		w.Fatalf("got %s\nwant %s", got, want)
	}
}

func (w *twin) write(putPercent int) {
	for range 1 + w.IntN(6) {
		if key := w.key(); w.IntN(100) < putPercent {
			value := bytes.Repeat([]byte{byte('A' + w.IntN(26))}, w.IntN(1<<w.IntN(8)))
			w.same(show(w.tree.Put(key, value)), show(w.plain.Put(key, value)))
		} else {
			if row := w.plain.Seek(key); row.Exists() && w.IntN(4) > 0 {
				key = row.Key()
			}
			w.same(show(w.tree.Delete(key)), show(w.plain.Delete(key)))
		}
	}
	keep := w.IntN(4 * (w.tree.journal.Len() + 1))
	for _, journal := range []*Journal{w.tree.journal, w.plain.journal} {
		journal.Undo(min(keep, journal.Len()))
		journal.Forget()
	}
}

// meddle does one of the things that are allowed even while the tree waits.
func (w *twin) meddle() {
	switch w.IntN(12) {
	case 0, 1, 2:
		w.tree.Trim()
	case 3:
		w.tree.SetBudget(w.budget())
	case 4:
		if w.cut != nil {
			w.disks, w.cut = append(w.disks, w.disk().with(w.cut)), nil
			w.tree.Saved(w.disk())
		}
	case 5:
		w.disks = append(w.disks, &testDisk{keys: w.disk().keys, values: w.disk().values})
		w.tree.SetDisk(w.disk())
	case 6:
		key := w.key()
		w.tree.Peek(key)
	case 7, 8:
		if f := w.tree.Fetch(); f != nil {
			for part := f.Split(2); part != nil; part = f.Split(2) {
				w.fetches = append(w.fetches, part)
			}
			w.fetches = append(w.fetches, f)
		}
	default:
		if len(w.fetches) > 0 {
			i := w.IntN(len(w.fetches))
			w.fetches[i].Run()
			if err := w.fetches[i].Admit(); err != nil {
				w.Fatal(err)
			}
			w.fetches = slices.Delete(w.fetches, i, i+1)
		}
	}
}

func (w *twin) step(putPercent int) {
	switch q, n := w.query(), w.IntN(100); {
	case n < 35:
		w.write(putPercent)
	case n < 45:
		w.same(q(w.tree), q(w.plain))
	case n < 50:
		read(w.tree, func() { w.same(q(w.tree), q(w.plain)) })
	case n < 55:
		w.tree.Foresee(func() { w.same(q(w.tree), q(w.plain)) })
	case n < 58:
		key := w.key()
		if row, known := w.tree.Peek(key); known {
			w.same(show(row), show(w.plain.Get(key)))
		} else if w.IntN(2) == 0 {
			w.tree.Gather()
		}
	case n < 60:
		w.cut = w.tree.Cut()
	case n < 61:
		if w.views = append(w.views, [2]*Tree{w.tree.Frozen(), w.plain.Frozen()}); len(w.views) > 3 {
			w.views[0][0].Release()
			w.views = w.views[1:]
		}
	case n < 70 && len(w.views) > 0:
		view := w.views[w.IntN(len(w.views))]
		w.same(q(view[0]), q(view[1]))
	default:
		w.meddle()
	}
}

// audit works out afresh all that the tree keeps count of.
func (w *twin) audit() {
	c := w.tree.tier
	checkShape(w.T, w.tree.rows.top(), "", "", true)
	recount := &tier{unsaved: unsaved{generation: c.generation, savedUpTo: c.savedUpTo}}
	w.tree.rows.top().ascend(Row{}, func(entry Row) bool {
		recount.count(entry, 1)
		if r := runOf(entry); entry.isGap() && (r.rows > 1 && !c.grain.allows(r) || c.grain.marksFor(entry) == fixed) {
			w.Fatalf("there is a gap of %d rows from %s to %s", r.rows, r.first, r.last)
		}
		return true
	})
	counts := func(c *tier) string {
		return fmt.Sprint(c.saved, c.fixed, c.fresh.resident, c.cut.resident, c.gaps, c.cold, c.coldBytes)
	}
	w.same(counts(c), counts(recount))
	for _, set := range []*changeSet{&c.fresh, &c.cut} {
		var size int64
		set.entries.top().ascend(Row{}, func(entry Row) bool {
			size += entry.memory()
			return true
		})
		w.same(fmt.Sprint(set.bytes), fmt.Sprint(size))
	}
	w.same(fmt.Sprint(w.tree.rows.nodes), fmt.Sprint(countNodes(w.tree.rows.root)))
	w.same(fmt.Sprint(w.tree.Len(), w.tree.Hash()), fmt.Sprint(w.plain.Len(), w.plain.Hash()))
	w.same(showAll(w.tree.Freeze()), showAll(w.plain.Freeze()))

	trim(w.tree)
	if u := w.tree.Usage(); u.Total() > c.budget && u.Rows > u.Index/4 {
		w.Fatalf("%+v is over the budget of %d", u, c.budget)
	}
}

func countNodes(n *node) int {
	if n == nil {
		return 0
	}
	count := 1
	for i := 0; i < n.len && !n.isLeaf(); i++ {
		count += countNodes(n.children[i])
	}
	return count
}

func showAll(rows iter.Seq[Row]) string {
	var all strings.Builder
	for row := range rows {
		all.WriteString(show(row) + " ")
	}
	return all.String()
}

func runTwins(t *testing.T, seed uint64) {
	w := &twin{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), plain: NewTree(new(Journal))}
	w.keySpace = []int{20, 200, 200, 1000, 1000, 5000}[w.IntN(6)]
	grain := Grain{Rows: []int{1, 2, 5, 16, MaxGapRows}[w.IntN(5)], Bytes: 64 << w.IntN(8)}
	if w.IntN(2) == 0 {
		grain.Section = testSection
	}
	first := map[string]string{}
	for range w.IntN(2) * w.keySpace {
		key := w.key()
		first[string(key)] = "first"
		w.plain.Put(key, []byte("first"))
	}
	w.plain.journal.Forget()
	w.disks = []*testDisk{diskOf(first)}
	w.tree = w.disk().tree(w.budget(), grain)
	w.tree.SetWait(func(f *Fetch) error {
		w.meddle()
		f.Run()
		return nil
	})
	for _, putPercent := range []int{90, 90, 50, 50, 10, 0} {
		for range 200 {
			w.step(putPercent)
		}
		w.audit()
	}

	for _, f := range w.fetches {
		if err := f.Admit(); err != nil {
			t.Fatal(err)
		}
	}
	for _, view := range w.views {
		view[0].Release()
	}
	w.tree.Release()
	for i, d := range w.disks {
		if d.holders != 0 {
			t.Errorf("disk %d has %d holders in the end", i, d.holders)
		}
	}
}

func TestATieredTreeAgreesWithAPlainOne(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runTwins(t, seed) })
	}
}

func FuzzATieredTreeAgreesWithAPlainOne(f *testing.F) { f.Fuzz(runTwins) }

func TestJobsReadWhileATieredTreeChanges(t *testing.T) {
	disk := numbered(3000, 20)
	tree := disk.tree(60_000, Grain{Rows: 8, Bytes: 1000})
	want, view := showAll(tree.Freeze()), tree.Frozen()
	tree.Put(disk.keys[0], []byte("new"))
	tree.Peek(disk.keys[2900])
	cut, fetch := tree.Cut(), tree.Fetch()

	// Only the tree's own goroutine may count holders, so the jobs must not look at them.
	view.tier.disk, fetch.disk = &testDisk{disk.keys, disk.values, 1, nil}, &testDisk{disk.keys, disk.values, 1, nil}
	var jobs sync.WaitGroup
	var got string
	var changes []Change
	jobs.Go(func() { got = showAll(view.Range(nil, nil)) })
	jobs.Go(func() { changes = slices.Collect(cut) })
	jobs.Go(fetch.Run)
	for i, key := range disk.keys {
		read(tree, func() { tree.Get(key) })
		if tree.Delete(key); i%2 == 0 {
			tree.journal.Undo(0)
		}
		tree.journal.Forget()
	}
	jobs.Wait()
	if err := fetch.Admit(); err != nil || got != want || len(changes) != 1 || string(changes[0].Value) != "new" {
		t.Errorf("the view is the same: %v; the cut has %d changes; the fetch gave %v", got == want, len(changes), err)
	}
}

func TestADiskThatFailsOrDiffersIsReported(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		spoil func(*testDisk)
		want  error
	}{
		"error":        {func(d *testDisk) { d.err = broken }, broken},
		"lost row":     {func(d *testDisk) { d.keys = slices.Delete(d.keys, 3, 4) }, ErrMismatch},
		"lost end":     {func(d *testDisk) { d.keys = d.keys[:9] }, ErrMismatch},
		"other first":  {func(d *testDisk) { d.keys[0] = []byte("key:0000000!") }, ErrMismatch},
		"longer value": {func(d *testDisk) { d.values[5] = []byte("longer") }, ErrMismatch},
		"extra row": {func(d *testDisk) {
			d.keys, d.values = slices.Insert(d.keys, 1, []byte("key:00000000!")), append(d.values, nil)
		}, ErrMismatch},
	} {
		disk := numbered(10, 1)
		tree, key := disk.tree(1, usualGrain), disk.keys[1]
		view := tree.Frozen()
		c.spoil(disk)
		tree.Peek(key)
		fetch := tree.Fetch()
		fetch.Run()
		for _, err := range []error{fetch.Admit(), Guard(func() { tree.Get(key) }), Guard(func() { view.Get(key) })} {
			if !errors.Is(err, c.want) || tree.Cold() != 10 || disk.holders != 2 {
				t.Errorf("%s: got %v, with %d cold rows and %d holders", name, err, tree.Cold(), disk.holders)
			}
		}
	}
}

func TestAWaitThatGivesUpUnwinds(t *testing.T) {
	disk, stopped := numbered(10, 1), errors.New("stopped")
	tree := disk.tree(1, usualGrain)
	tree.SetWait(func(f *Fetch) error { return errors.Join(stopped, f.Admit()) })
	if err := Guard(func() { tree.Delete(disk.keys[3]) }); !errors.Is(err, stopped) || tree.Len() != 10 || disk.holders != 1 {
		t.Errorf("got %v, with %d rows and %d holders", err, tree.Len(), disk.holders)
	}
}

func TestOtherPanicsPassThroughTryAndGuard(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "a bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	tree := numbered(1, 1).tree(1, usualGrain)
	t.Error(Guard(func() { tree.Try(func() { panic("a bug") }) }))
}

func TestARowThatComesAndGoesBetweenCutsIsNotWritten(t *testing.T) {
	tree := numbered(10, 1).tree(1, usualGrain)
	tree.Put([]byte("lock"), []byte("1"))
	tree.Put([]byte("lock"), []byte("2"))
	tree.Delete([]byte("lock"))
	if u, changes := tree.Usage(), slices.Collect(tree.Cut()); u.Changes != 0 || len(changes) != 0 {
		t.Errorf("%d bytes are held for the changes %v", u.Changes, changes)
	}
}

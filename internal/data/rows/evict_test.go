package rows

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"
)

// usualGrain is a real node's.
var usualGrain = Grain{Rows: 128, Bytes: 16 << 10}

func numbered(rows, valueSize int) *testDisk {
	d, value := new(testDisk), make([]byte, valueSize)
	for i := range rows {
		d.keys, d.values = append(d.keys, fmt.Appendf(nil, "key:%08d", i)), append(d.values, value)
	}
	return d
}

// A skewed load reads rows of 1 KB under a budget of a tenth of them, nine times in ten from
// a scattered twentieth.
type skewed struct {
	*rand.Rand
	tree *Tree
	keys [][]byte
	hot  []int
}

func newSkewed(rows int) *skewed {
	disk := numbered(rows, 1024)
	s := &skewed{Rand: rand.New(rand.NewPCG(1, 2)), tree: disk.tree(int64(rows)*1024/10, usualGrain), keys: disk.keys}
	s.shift()
	return s
}

func (s *skewed) shift() { s.hot = s.Perm(len(s.keys))[:len(s.keys)/20] }

func (s *skewed) get(i int) (fetches int) { return read(s.tree, func() { s.tree.Get(s.keys[i]) }) }

// run reads each hot row about that many times, and returns the share of those reads that missed.
func (s *skewed) run(rounds int) float64 {
	missed := 0
	for i := range rounds * len(s.hot) {
		if missed += s.get(s.hot[s.IntN(len(s.hot))]); i%9 == 0 {
			s.get(s.IntN(len(s.keys)))
		}
	}
	return float64(missed) / float64(rounds*len(s.hot))
}

func TestAHotSetBecomesResidentAndYieldsToTheNext(t *testing.T) {
	s := newSkewed(20_000)
	for shifts := range 3 {
		s.run(30)
		if missed, u := s.run(5), s.tree.Usage(); missed > 0.01 || u.Total() > s.tree.tier.budget {
			t.Errorf("after %d shifts %.3f of the hot reads miss, with %+v", shifts, missed, u)
		}
		s.shift()
	}
}

func TestOnePassOverColdRowsLeavesTheHotSet(t *testing.T) {
	for name, pass := range map[string]func(*skewed){
		"gets": func(s *skewed) {
			for _, i := range s.Perm(len(s.keys)) {
				s.get(i)
			}
		},
		"pages": func(s *skewed) {
			for i := 0; i < len(s.keys); i += 100 {
				read(s.tree, func() {
					n := 0
					for range s.tree.Range(nil, s.keys[i]) {
						if n++; n == 100 {
							break
						}
					}
				})
			}
		},
		"range": func(s *skewed) {
			for range s.tree.Range(nil, nil) {
				if over := s.tree.Usage().Total() - s.tree.tier.budget; over > 1<<20 {
					t.Fatalf("a range is %d bytes over the budget", over)
				}
			}
			trim(s.tree)
		},
	} {
		s := newSkewed(20_000)
		s.run(15)
		pass(s)
		if missed := s.run(1); missed > 0.01 {
			t.Errorf("after a pass by %s %.3f of the hot reads miss", name, missed)
		}
	}
}

func TestWhatWasFetchedNeedsNoSecondFetch(t *testing.T) {
	disk := numbered(2000, 100)
	for name, c := range map[string]struct {
		read    func(*Tree)
		fetches int
	}{
		"absent key": {func(t *Tree) { t.Get([]byte("key:00001234!")) }, 1},
		"rank":       {func(t *Tree) { t.Rank(disk.keys[1234]) }, 1},
		"first key":  {func(t *Tree) { t.SeekKey(nil) }, 0},
		"no prefix":  {func(t *Tree) { showAll(t.Range([]byte("a"), []byte("a"))) }, 0},
		"collection": {func(t *Tree) { showAll(t.Range([]byte("key:00001"), []byte("key:00001"))) }, 4},
	} {
		tree := disk.tree(1, usualGrain)
		tree.SetBudget(1 << 20)
		first, second := read(tree, func() { c.read(tree) }), read(tree, func() { c.read(tree) })
		if first > c.fetches || second != 0 {
			t.Errorf("%s: %d fetches and then %d, want at most %d and none", name, first, second, c.fetches)
		}
	}
}

func TestGapsJoinAgainAfterScatteredReads(t *testing.T) {
	disk := numbered(5000, 10)
	tree := disk.tree(1, usualGrain)
	before := tree.Usage().Index
	tree.SetBudget(1 << 30)
	for i := 0; i < len(disk.keys); i += 3 {
		tree.Get(disk.keys[i])
	}
	tree.SetBudget(1)
	if trim(tree); tree.Usage().Total() > 3*before {
		t.Errorf("%d bytes have become %+v", before, tree.Usage())
	}
	for _, key := range disk.keys {
		read(tree, func() { tree.Get(append(slices.Clip(key), '!')) })
	}
	if tree.Usage().Total() > 3*before {
		t.Errorf("after searches for absent keys %d bytes have become %+v", before, tree.Usage())
	}
}

func TestAnIndexOverTheBudgetIsNotSweptForEachRead(t *testing.T) {
	disk := numbered(20_000, 100)
	tree, steps := disk.tree(1, Grain{Rows: 2, Bytes: 1000}), 0
	for i := range 3000 {
		for tree.Get(disk.keys[i*7919%len(disk.keys)]); tree.Trim(); {
			steps++
		}
	}
	if steps > 300 || tree.Stats().Evicted == 0 {
		t.Errorf("3000 reads took %d further steps to evict %d rows", steps, tree.Stats().Evicted)
	}
}

func TestUsageIsWhatTheHeapHolds(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, valueSize := range []int{8, 100, 1024} {
		disk := numbered(20_000, valueSize)
		before := heap()
		tree := disk.tree(1<<20, usualGrain)
		for i := range 6000 {
			if key := disk.keys[i*7919%len(disk.keys)]; i%10 == 0 {
				tree.Put(key, disk.values[0])
			} else {
				tree.Get(key)
			}
			tree.journal.Forget()
			trim(tree)
		}
		if held, counted := heap()-before, tree.Usage().Total(); held < counted*9/10 || held > counted*11/10 {
			t.Errorf("with values of %d bytes the heap holds %d, and the tree counts %d", valueSize, held, counted)
		}
	}
}

func TestResidentRowsCostNoMoreThanTheyMust(t *testing.T) {
	if size := unsafe.Sizeof(node{}); size > 1024-8 || unsafe.Sizeof(tag{}) != tagSize {
		t.Errorf("a node takes %d bytes and a tag %d", size, unsafe.Sizeof(tag{}))
	}
	disk := numbered(100, 1)
	plain := NewTree(new(Journal))
	for i, key := range disk.keys {
		plain.Load(key, disk.values[i])
	}
	for _, tree := range []*Tree{plain, disk.tree(1<<20, usualGrain)} {
		allocations := testing.AllocsPerRun(10, func() {
			var buf [16]byte
			key := append(buf[:0], "key:00000050"...)
			tree.Try(func() { tree.Get(key) })
			tree.Seek(key)
			for range tree.Range(key[:11], key) {
			}
			for range tree.Walk(tree.Rank(key), true) {
			}
			tree.Put(key, key)
			tree.journal.Forget()
		})
		if allocations != 1 {
			t.Errorf("tiered: %v; %v allocations, want only the new row's", tree.Tiered(), allocations)
		}
	}
}

func BenchmarkGet(b *testing.B) {
	const rows = 200_000
	disk := numbered(rows, 1024)
	plain := NewTree(new(Journal))
	for i, key := range disk.keys {
		plain.Load(key, disk.values[i])
	}
	for _, c := range []struct {
		name string
		tree *Tree
	}{{"plain", plain}, {"resident", disk.tree(1<<40, usualGrain)}, {"cold", disk.tree(rows*1024/50, usualGrain)}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				read(c.tree, func() { c.tree.Get(disk.keys[i*7919%rows]) })
			}
		})
	}
}

func BenchmarkSkewedReads(b *testing.B) {
	s := newSkewed(200_000)
	s.run(15)
	missed := 0
	for b.Loop() {
		if s.IntN(10) == 0 {
			missed += s.get(s.IntN(len(s.keys)))
		} else {
			missed += s.get(s.hot[s.IntN(len(s.hot))])
		}
	}
	b.ReportMetric(float64(missed)/float64(b.N), "fetches/op")
}

func BenchmarkLoad(b *testing.B) {
	disk := numbered(200_000, 1024)
	for b.Loop() {
		disk.tree(200_000*1024/10, usualGrain)
	}
}

func TestLoadingKeepsNoCopyOfALargeRow(t *testing.T) {
	const budget = 64 << 10
	if tree := numbered(3, 1<<20).tree(budget, usualGrain); cap(tree.probe) > budget {
		t.Errorf("%d bytes stay outside the budget", cap(tree.probe))
	}
}

func TestForesightOfRangesIsBoundedInBytes(t *testing.T) {
	const valueSize = 1 << 20
	disk := numbered(4*maxPeeked/valueSize, valueSize)
	tree := disk.tree(1, usualGrain)
	for _, key := range disk.keys {
		tree.Foresee(func() { tree.Seek(key) })
	}
	f := tree.Fetch()
	f.Run()
	if err := f.Admit(); err != nil || tree.Usage().Rows > maxPeeked+2*valueSize {
		t.Errorf("%d bytes were fetched, with the error %v", tree.Usage().Rows, err)
	}
}

package snapshot_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

func restated(key []byte) bool { return key[0] == '!' || key[0] == '~' }

// A history changes a map at random, and keeps a chain in step with it.
type history struct {
	fixture
	dice  *rand.Rand
	state map[string]string
	chain snapshot.Chain
}

func newHistory(f fixture, seed uint64) *history {
	return &history{fixture: f, dice: rand.New(rand.NewPCG(seed, 0)), state: map[string]string{}}
}

// someKey is often a prefix of another, or the very next key after it.
func (h *history) someKey() string {
	key := []byte{'a' + byte(h.dice.IntN(4))}
	for range h.dice.IntN(5) {
		key = append(key, "\x00m\xff"[h.dice.IntN(3)])
	}
	return string(key)
}

func (h *history) someValue() string {
	block := h.engine.BlockSize()
	size := []int{0, block / 20, block / 5, block / 2, 2 * block}[h.dice.IntN(5)]
	if h.dice.IntN(100) == 0 {
		size = 20 * block
	}
	return strings.Repeat(string(rune('A'+h.dice.IntN(26))), size)
}

func (h *history) cut(changes int) {
	changed := map[string]bool{}
	for range changes {
		key := h.someKey()
		if changed[key] = true; h.dice.IntN(3) == 0 {
			delete(h.state, key)
		} else {
			h.state[key] = h.someValue()
		}
	}
	for _, key := range []string{"!1", "!2", "~"} {
		if delete(h.state, key); h.dice.IntN(2) == 0 {
			h.state[key], changed[key] = h.someValue(), true
		}
	}
	id := snapshot.ID{Replica: 7, After: h.chain.Index(), Index: h.chain.Index() + 10}
	w, err := h.Create(id)
	must(h, err)
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if value, ok := h.state[key]; ok {
			must(h, w.Put([]byte(key), []byte(value)))
		} else {
			must(h, w.Delete([]byte(key)))
		}
	}
	must(h, w.Commit(fmt.Append(nil, id.Index)))
	file, err := h.Open(id)
	must(h, err)
	must(h, h.adopt(file))
}

func (h *history) merge(from, to int) error {
	file, err := h.Merge(h.Context(), h.chain[from:to], restated)
	if err != nil {
		return err
	}
	return h.adopt(file)
}

func (h *history) adopt(file *snapshot.File) error {
	old := h.chain
	h.chain = old.With(file)
	return discard(old)
}

func discard(c snapshot.Chain) error {
	for _, file := range c.Release() {
		if err := file.Discard(); err != nil {
			return err
		}
	}
	return nil
}

func rowsOf(state map[string]string) (rows []row) {
	for _, key := range slices.Sorted(maps.Keys(state)) {
		rows = append(rows, row{key, state[key]})
	}
	return rows
}

func (f fixture) wantRows(c snapshot.Chain, state map[string]string) {
	f.Helper()
	var got []row
	must(f, c.Rows(restated, collectInto(&got)))
	if !slices.Equal(got, rowsOf(state)) || string(c.Meta()) != fmt.Sprint(c.Index()) {
		f.Fatalf("%v has %d rows for %d, or others, and the metadata %q", c.IDs(), len(got), len(state), c.Meta())
	}
}

// checkScan may be called from any goroutine.
func (h *history) checkScan(first, last string, limit int) {
	want := slices.DeleteFunc(rowsOf(h.state), func(r row) bool { return r.key < first || r.key > last })
	var got []row
	err := h.chain.Scan([]byte(first), []byte(last), func(key, value []byte) bool {
		got = append(got, row{string(key), string(value)})
		return len(got) < limit
	})
	if want = want[:min(limit, len(want))]; err != nil || !slices.Equal(got, want) {
		h.Errorf("%q to %q in %v: %d rows for %d, or others: %v", first, last, h.chain.IDs(), len(got), len(want), err)
	}
}

func (h *history) play(steps int) {
	for range steps {
		if n := len(h.chain); n > 1 && h.dice.IntN(3) == 0 {
			from := h.dice.IntN(n - 1)
			must(h, h.merge(from, from+2+h.dice.IntN(n-from-1)))
		} else {
			h.cut(h.dice.IntN(1 << h.dice.IntN(9)))
		}
		h.wantRows(h.chain, h.state)
		for range 5 {
			key := h.someKey()
			h.checkScan(key, key, 2)
			h.checkScan(key, h.someKey(), 1+h.dice.IntN(60))
		}
	}
}

var chainConformance = map[string]func(fixture){
	"a chain reads as the state that it was cut from": func(f fixture) {
		h := newHistory(f, 1)
		h.play(12)
		h.chain.Close()
		reopened, err := f.OpenChain(7, h.chain.Index())
		must(f, err)
		f.wantRows(reopened, h.state)
		must(f, discard(reopened))
		f.wantFiles()
	},
	"a retained chain outlives merges": func(f fixture) {
		h := newHistory(f, 2)
		h.cut(50)
		h.cut(50)
		view, state := h.chain, maps.Clone(h.state)
		view.Retain()
		h.cut(50)
		must(f, h.merge(0, 3))
		f.wantFiles("7-0-10.snap", "7-0-30.snap", "7-10-20.snap")
		f.wantRows(view, state)
		must(f, discard(view))
		f.wantFiles("7-0-30.snap")
		must(f, discard(h.chain))
	},
	"a chain that lacks any one file is damage": func(f fixture) {
		h := newHistory(f, 3)
		for range 3 {
			h.cut(5)
		}
		h.chain.Close()
		names, err := f.fs.List()
		must(f, err)
		for _, name := range names {
			must(f, f.fs.Rename(name, "aside"))
			if _, err := f.OpenChain(7, 30); !errors.Is(err, vfs.ErrDamaged) {
				f.Errorf("without %s: %v", name, err)
			}
			must(f, f.fs.Rename("aside", name))
		}
	},
	"harm to an open file is damage, and is not merged": func(f fixture) {
		for name, harm := range map[string]func(vfs.File, int64) error{
			"cut": func(file vfs.File, size int64) error { return file.Truncate(size / 2) },
			"overwritten": func(file vfs.File, size int64) error {
				_, err := file.WriteAt(make([]byte, size/4), size/2)
				return err
			},
		} {
			h := newHistory(f, 4)
			h.cut(200)
			h.cut(5)
			file, err := f.fs.Open("7-0-10.snap")
			must(f, err)
			size, err := file.Size()
			must(f, errors.Join(err, harm(file, size), file.Close()))
			scanErr := h.chain.Scan([]byte("a"), []byte("z"), func(key, value []byte) bool {
				if h.state[string(key)] != string(value) {
					f.Errorf("%s: %q has a wrong value", name, key)
				}
				return true
			})
			if mergeErr := h.merge(0, 2); !errors.Is(scanErr, vfs.ErrDamaged) || !errors.Is(mergeErr, vfs.ErrDamaged) {
				f.Errorf("%s: Scan: %v; Merge: %v", name, scanErr, mergeErr)
			}
			f.wantFiles("7-0-10.snap", "7-10-20.snap")
			must(f, discard(h.chain))
		}
	},
}

func TestChainsOfManySeeds(t *testing.T) {
	for seed := range uint64(40) {
		newHistory(simulated(t, simdisk.New(nil).Mount(nil)), seed).play(20)
	}
}

func TestJobsReadAChainAtOnce(t *testing.T) {
	h := newHistory(onBolt(t), 5)
	for range 3 {
		h.cut(100)
	}
	defer h.chain.Close()
	var jobs sync.WaitGroup
	for range 40 {
		first := h.someKey()
		jobs.Go(func() { h.checkScan(first, "z", 50) })
	}
	jobs.Wait()
}

func TestOnlyTheFirstFileDropsTombstones(t *testing.T) {
	f := simulated(t, simdisk.New(nil).Mount(nil))
	var chain snapshot.Chain
	for index := range uint64(3) {
		id := snapshot.ID{Replica: 7, After: index, Index: index + 1}
		w, err := f.Create(id)
		must(t, err)
		must(t, errors.Join(w.Delete([]byte("gone")), w.Commit(nil)))
		file, err := f.Open(id)
		must(t, err)
		chain = chain.With(file)
	}
	for from, kept := range []bool{false, true} {
		file, err := f.Merge(t.Context(), chain[from:], nil)
		must(t, err)
		if file.Bytes() > 0 != kept {
			t.Errorf("%v has %d bytes", file.ID(), file.Bytes())
		}
	}
}

// A meter counts what is read through an engine.
type meter struct {
	snapshot.Engine
	snapshot.FileReader
	reads, bytes int
}

func (m *meter) Open(name string) (_ snapshot.FileReader, err error) {
	m.FileReader, err = m.Engine.Open(name)
	return m, err
}

func (m *meter) Read(key uint64, offset, size int) ([]byte, error) {
	m.reads, m.bytes = m.reads+1, m.bytes+size
	return m.FileReader.Read(key, offset, size)
}

func TestASmallRowCostsOneBlockEvenBesideALargeOne(t *testing.T) {
	fs := simdisk.New(nil).Mount(nil)
	m := &meter{Engine: simdisk.Engine(fs)}
	f, rows := newFixture(t, fs, m), someRows(500, 30)
	const large = 250
	rows[large].value = strings.Repeat("x", 1<<20)
	must(t, f.save(id, rows))
	chain, err := f.OpenChain(id.Replica, id.Index)
	must(t, err)
	for i, r := range rows {
		for _, key := range []string{r.key, r.key + "absent"} {
			if i == large && key == r.key {
				continue
			}
			m.reads, m.bytes = 0, 0
			must(t, chain.Scan([]byte(key), []byte(key), func(_, _ []byte) bool { return true }))
			if m.reads > 1 || m.bytes > m.BlockSize() {
				t.Fatalf("%s took %d reads of %d bytes", key, m.reads, m.bytes)
			}
		}
	}
}

// The process dies in a merge or in the removals after it. So does the next, in pruning.
func TestCrashesAroundAMergeLoseNothing(t *testing.T) {
	for seed := range uint64(24) {
		for at, finished := 0, false; !finished; at++ {
			dice := rand.New(rand.NewPCG(seed, uint64(at)))
			disk, countdown := simdisk.New(dice), -1
			dying := func(op simdisk.Op) error {
				if op == simdisk.OpRead {
					return nil
				}
				if countdown--; countdown == -1 {
					disk.Kill()
					return syscall.EIO
				}
				return nil
			}
			h := newHistory(simulated(t, disk.Mount(dying)), seed)
			for range 3 {
				h.cut(10)
			}
			countdown = at
			finished = h.merge(int(seed%2), 3) == nil
			for _, countdown = range []int{dice.IntN(16), -1, -1} {
				f := simulated(t, disk.Mount(dying))
				chain, err := f.OpenChain(7, 30)
				if err == nil {
					f.wantRows(chain, h.state)
					err = f.Prune(chain.IDs())
				}
				if names, _ := disk.Mount(nil).List(); err == nil && len(names) != len(chain) || err != nil && !errors.Is(err, simdisk.ErrCrashed) {
					t.Fatalf("seed %d, operation %d: the files %q for %v: %v", seed, at, names, chain.IDs(), err)
				}
				disk.PowerCut()
			}
		}
	}
}

func TestAFileThatDoesNotFitItsChainPanics(t *testing.T) {
	h := newHistory(simulated(t, simdisk.New(nil).Mount(nil)), 6)
	h.cut(1)
	h.cut(1)
	for _, id := range []snapshot.ID{{After: 21, Index: 30}, {After: 15, Index: 30}, {Index: 15}, {After: 12, Index: 15}} {
		must(t, h.save(id, nil))
		file, err := h.Open(id)
		must(t, err)
		func() {
			defer func() { _ = recover() }()
			t.Errorf("%v gave %v", id, h.chain.With(file).IDs())
		}()
	}
}

func BenchmarkScan(b *testing.B) {
	const keys, run = 60_000, 16
	f, rows := onBolt(b), someRows(keys, 1000)
	var chain snapshot.Chain
	for i, step := range []int{1, 3, 9, 27} {
		var some []row
		for n := 0; n < keys; n += step {
			some = append(some, rows[n])
		}
		id := snapshot.ID{Replica: 7, After: uint64(i), Index: uint64(i + 1)}
		must(b, f.save(id, some))
		file, err := f.Open(id)
		must(b, err)
		chain = chain.With(file)
	}
	defer chain.Close()
	b.ReportAllocs()
	for b.Loop() {
		n := rand.IntN(keys - run)
		must(b, chain.Scan([]byte(rows[n].key), []byte(rows[n+run-1].key), func(_, _ []byte) bool { return true }))
	}
}

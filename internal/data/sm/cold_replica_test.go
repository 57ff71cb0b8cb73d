package sm

import (
	"bytes"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/tiered"
)

// A coldReplica does for a machine what a replica with a memory budget does.
type coldReplica struct {
	*Machine
	t      tester
	cold   tiered.Machine
	tree   *rows.Tree
	budget int64 // or 0 for none
	grain  rows.Grain
	disk   *testDisk
	events int
	// files counts the holders of all its disks, reads their scans, and waits the times that
	// an entry had to be suspended.
	files, reads, waits int
}

type testDisk struct {
	of      *coldReplica
	rows    []rows.Change
	holders int
}

func (d *testDisk) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(d.rows, key, func(c rows.Change, key []byte) int { return bytes.Compare(c.Key, key) })
}

func (d *testDisk) Scan(first, last []byte, yield func(key, value []byte) bool) error {
	if d.of.reads++; d.holders <= 0 {
		d.of.t.Fatalf("a disk was read after its release")
	}
	for i, _ := d.find(first); i < len(d.rows) && bytes.Compare(d.rows[i].Key, last) <= 0 && yield(d.rows[i].Key, d.rows[i].Value); {
		i++
	}
	return nil
}

func (d *testDisk) Retain()  { d.holders, d.of.files = d.holders+1, d.of.files+1 }
func (d *testDisk) Release() { d.holders, d.of.files = d.holders-1, d.of.files-1 }

func newColdReplica(t tester, empty *Machine, budget int64) *coldReplica {
	return coldReplicaOf(t, empty, budget, rows.Grain{Rows: 6, Bytes: 300})
}

func coldReplicaOf(t tester, empty *Machine, budget int64, grain rows.Grain) *coldReplica {
	r := &coldReplica{Machine: empty, t: t, cold: empty.Tiered(), budget: budget, grain: grain}
	r.tree, r.disk, grain.Section = r.cold.Tree(), &testDisk{of: r}, r.cold.Section
	if budget > 0 {
		r.tree.Tier(budget, grain)
		r.tree.SetWait(func(f *rows.Fetch) error {
			r.waits++
			f.Run()
			return nil
		})
	}
	return r
}

// save moves the changes to a new disk, and evicts what it can.
func (r *coldReplica) save() {
	next, rest := &testDisk{of: r}, r.disk
	from := 0
	for c := range r.tree.Cut() {
		to, found := rest.find(c.Key)
		if next.rows, from = append(next.rows, rest.rows[from:to]...), to+oneIf(found); !c.Deleted {
			next.rows = append(next.rows, c)
		}
	}
	next.rows, r.disk = append(next.rows, rest.rows[from:]...), next
	r.tree.Saved(next)
	r.trim()
}

func (r *coldReplica) trim() {
	for r.tree.Trim() {
	}
}

// fetch reports whether anything was wanted.
func (r *coldReplica) fetch() bool {
	f := r.tree.Fetch()
	if f == nil {
		return false
	}
	f.Run()
	if err := f.Admit(); err != nil {
		r.t.Fatalf("fetching: %v", err)
	}
	return true
}

// withoutDisk fails if use reads a file.
func (r *coldReplica) withoutDisk(use func()) {
	r.t.Helper()
	before := r.reads
	if use(); r.reads != before {
		r.t.Fatalf("the disk was read on the loop")
	}
}

func (r *coldReplica) foresee(look func()) {
	for range 3 {
		if r.withoutDisk(look); !r.fetch() {
			return
		}
	}
}

// happen foresees nothing.
func (r *coldReplica) happen(e event) []byte {
	result := e(r.Machine)
	if r.events++; r.budget > 0 && r.events%3 == 0 {
		r.save()
	}
	r.trim()
	return result
}

func (r *coldReplica) apply(run []byte) {
	r.foresee(func() { r.cold.Foresee(run) })
	r.Apply(nil, run, 1)
	r.trim()
}

func (r *coldReplica) advance(now int64) {
	r.foresee(func() { r.cold.ForeseeAdvance(now) })
	r.Advance(now)
	r.trim()
}

// read tries so many times, and then forks.
func (r *coldReplica) read(run []byte, now int64, tries int) (result []byte) {
	defer r.trim()
	for range tries {
		var ok bool
		if r.withoutDisk(func() { result, ok = r.cold.TryRead(run, now, 1) }); ok {
			return bytes.Clone(result)
		}
		r.foresee(func() { r.cold.Foresee(run) })
	}
	return r.fork(run, now)()
}

// fork returns a read of the present state, for later.
func (r *coldReplica) fork(run []byte, now int64) func() []byte {
	var f tiered.Fork
	r.withoutDisk(func() { f = r.cold.Fork(run) })
	return func() []byte {
		defer f.Release()
		result, err := f.Read(run, now, 1, nil)
		if err != nil {
			r.t.Fatalf("reading a fork: %v", err)
		}
		return result
	}
}

func (r *coldReplica) restarted() *coldReplica {
	next, f := coldReplicaOf(r.t, New(12345), r.budget, r.grain), r.cold.Fork(nil)
	defer f.Release()
	err := f.Rows(func(key, value []byte) bool {
		if err := next.Restore(key, value); err != nil {
			r.t.Fatalf("restoring: %v", err)
		}
		next.disk.rows = append(next.disk.rows, rows.Change{Key: key, Value: value})
		return true
	})
	if err != nil {
		r.t.Fatalf("reading a snapshot: %v", err)
	}
	if r.budget > 0 {
		next.tree.SetDisk(next.disk)
	}
	return next
}

func (r *coldReplica) close() {
	r.cold.Close()
	if r.tree.Release(); r.files != 0 {
		r.t.Fatalf("%d holds on files are left", r.files)
	}
}

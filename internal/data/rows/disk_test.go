package rows

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"sort"
)

// A testDisk holds rows in order, and panics if it is read without being held.
type testDisk struct {
	keys, values [][]byte
	holders      int
	err          error
}

func diskOf(rows map[string]string) *testDisk {
	d := new(testDisk)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		d.keys, d.values = append(d.keys, []byte(key)), append(d.values, []byte(rows[key]))
	}
	return d
}

func (d *testDisk) with(changes iter.Seq[Change]) *testDisk {
	rows := map[string]string{}
	for i, key := range d.keys {
		rows[string(key)] = string(d.values[i])
	}
	for c := range changes {
		if rows[string(c.Key)] = string(c.Value); c.Deleted {
			delete(rows, string(c.Key))
		}
	}
	return diskOf(rows)
}

func (d *testDisk) Scan(first, last []byte, yield func(key, value []byte) bool) error {
	if d.holders <= 0 {
		panic("a disk was read after its release")
	}
	i := sort.Search(len(d.keys), func(i int) bool { return bytes.Compare(d.keys[i], first) >= 0 })
	for ; d.err == nil && i < len(d.keys) && bytes.Compare(d.keys[i], last) <= 0; i++ {
		if !yield(d.keys[i], d.values[i]) {
			break
		}
	}
	return d.err
}

func (d *testDisk) Retain()  { d.holders++ }
func (d *testDisk) Release() { d.holders-- }

// tree returns a tiered tree of the disk's rows.
func (d *testDisk) tree(budget int64, grain Grain) *Tree {
	tree := NewTree(new(Journal))
	tree.Tier(budget, grain)
	for i, key := range d.keys {
		tree.Load(key, d.values[i])
	}
	tree.SetDisk(d)
	return tree
}

func trim(tree *Tree) {
	for tree.Trim() {
	}
}

// read does what a replica does for a read, and returns how often it fetched.
func read(tree *Tree, f func()) (fetches int) {
	for ; !tree.Try(f); fetches++ {
		fetch := tree.Fetch()
		fetch.Run()
		if err := fetch.Admit(); err != nil {
			panic(err)
		}
	}
	trim(tree)
	return fetches
}

// Package simdisk is a deterministic disk in memory that loses whatever a real
// one may lose: unsynced sectors, sizes and names, in any combination.
//
// A Disk outlives the processes that use it; each boot mounts it anew. All
// chance comes from the generator given to New. Nothing here is safe for
// concurrent use, but operations may interleave while a hook blocks.
package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Disk holds one folder.
type Disk struct {
	rng      *rand.Rand
	boot     int   // mounts of earlier boots are dead
	capacity int64 // 0: unlimited

	visible  folder
	durable  folder
	unsynced []nameChange // what turns durable into visible
}

// New returns an empty disk of unlimited size.
func New(rng *rand.Rand) *Disk {
	return &Disk{rng: rng, visible: folder{}, durable: folder{}}
}

// SetCapacity limits the total size of the files; 0 lifts the limit. Growing a
// file beyond it fails with syscall.ENOSPC, after writing what fits.
func (d *Disk) SetCapacity(bytes int64) { d.capacity = bytes }

// Used returns the total size of the files.
func (d *Disk) Used() int64 {
	var used int64
	for _, node := range d.visible {
		used += node.size()
	}
	return used
}

// reachable returns how far towards size the capacity lets node grow.
func (d *Disk) reachable(node *inode, size int64) int64 {
	if d.capacity == 0 || size <= node.size() {
		return size
	}
	return min(size, node.size()+max(0, d.capacity-d.Used()))
}

// Kill is the death of the process. Its mounts and files fail from now on; what
// it left unsynced stays visible, and stays unsynced.
func (d *Disk) Kill() { d.boot++ }

// PowerCut is Kill, after which each unsynced sector, change of size, creation,
// rename and removal either is durable or never happened.
func (d *Disk) PowerCut() {
	d.Kill()
	d.settleNames(d.drawLuck())
	d.visible = maps.Clone(d.durable)
	for _, name := range d.visible.names() {
		d.visible[name].powerCut(d.drawLuck())
	}
}

// FlipBit changes one bit of a file, counted round from its start, in the cache and on
// the disk. An empty or missing file stays as it is.
func (d *Disk) FlipBit(name string, bit uint64) {
	node := d.visible[name]
	if node == nil || node.size() == 0 {
		return
	}
	at, mask := bit/8%uint64(node.size()), byte(1)<<(bit%8)
	node.visible[at] ^= mask
	if at < uint64(len(node.durable)) {
		node.durable[at] ^= mask
	}
}

// luck says, at each call, whether one more unsynced change reaches the disk.
type luck func() bool

func always() bool { return true }

// drawLuck favours the extremes, which fair coins would hardly ever reach.
func (d *Disk) drawLuck() luck {
	odds := [...]float64{0, 0.5, 0.5, 0.9, 1}
	chance := odds[d.rng.IntN(len(odds))]
	return func() bool { return d.rng.Float64() < chance }
}

func (d *Disk) changeName(change nameChange) {
	d.visible.apply(change)
	d.unsynced = append(d.unsynced, change)
}

func (d *Disk) settleNames(survives luck) {
	for _, change := range d.unsynced {
		if survives() {
			d.durable.apply(change)
		}
	}
	d.unsynced = nil
}

// A nameChange gives a file a name in place of any that it had: a creation or
// a rename, or with the empty name a removal.
type nameChange struct {
	node *inode
	name string
}

type folder map[string]*inode

func (f folder) apply(change nameChange) {
	maps.DeleteFunc(f, func(_ string, node *inode) bool { return node == change.node })
	if change.name != "" {
		f[change.name] = change.node
	}
}

func (f folder) names() []string { return slices.Sorted(maps.Keys(f)) }

package simdisk

import (
	"math/rand/v2"
	"slices"
)

// Clone returns a disk in the same state, unsynced changes included, that shares
// nothing with this one. Cutting its power shows what a cut would leave.
func (d *Disk) Clone(rng *rand.Rand) *Disk {
	clone, copies := New(rng), map[*inode]*inode{}
	copyOf := func(n *inode) *inode {
		if copies[n] == nil {
			copies[n] = &inode{slices.Clone(n.visible), slices.Clone(n.durable), slices.Clone(n.dirty), slices.Clone(n.resizes), n.firstDirty}
		}
		return copies[n]
	}
	for name, n := range d.visible {
		clone.visible[name] = copyOf(n)
	}
	for name, n := range d.durable {
		clone.durable[name] = copyOf(n)
	}
	for _, change := range d.unsynced {
		clone.unsynced = append(clone.unsynced, nameChange{copyOf(change.node), change.name})
	}
	return clone
}

package simdisk

// sectorSize is the unit that reaches the disk whole or not at all.
const sectorSize = 512

// An inode is a file's contents, as readers see them and as the disk has them.
type inode struct {
	visible []byte
	durable []byte
	dirty   []bool  // by sector, counted from firstDirty
	resizes []int64 // unsynced sizes, oldest first

	firstDirty int64
}

func (n *inode) size() int64 { return int64(len(n.visible)) }

func (n *inode) resize(size int64) {
	if size != n.size() {
		n.visible = resized(n.visible, size)
		n.resizes = append(n.resizes, size)
	}
}

func (n *inode) write(data []byte, offset int64) {
	if len(data) == 0 {
		return
	}
	end := offset + int64(len(data))
	n.resize(max(end, n.size()))
	copy(n.visible[offset:], data)
	n.markDirty(offset/sectorSize, (end-1)/sectorSize)
}

// markDirty keeps flags only for the span written since the last sync, so that
// a sync costs what was written and not the size of the file.
func (n *inode) markDirty(first, last int64) {
	if len(n.dirty) == 0 {
		n.firstDirty = first
	} else if first < n.firstDirty {
		n.dirty = append(make([]bool, n.firstDirty-first), n.dirty...)
		n.firstDirty = first
	}
	n.dirty = resized(n.dirty, max(int64(len(n.dirty)), last+1-n.firstDirty))
	for sector := first; sector <= last; sector++ {
		n.dirty[sector-n.firstDirty] = true
	}
}

// forgetDirty leaves the unsynced sectors readable, but never to be stored.
func (n *inode) forgetDirty() { n.dirty = n.dirty[:0] }

func (n *inode) settle(survives luck) {
	for _, size := range n.resizes {
		if survives() {
			n.durable = resized(n.durable, size)
		}
	}
	n.resizes = n.resizes[:0]
	end := min(n.size(), int64(len(n.durable)))
	for i, dirty := range n.dirty {
		if start := (n.firstDirty + int64(i)) * sectorSize; dirty && start < end && survives() {
			copy(n.durable[start:], n.visible[start:min(start+sectorSize, end)])
		}
	}
	n.forgetDirty()
}

func (n *inode) powerCut(survives luck) {
	n.settle(survives)
	n.visible = append(n.visible[:0], n.durable...)
}

// resized cuts s, or extends it with zeros.
func resized[T bool | byte](s []T, size int64) []T {
	if missing := size - int64(len(s)); missing > 0 {
		return append(s, make([]T, missing)...)
	}
	return s[:size]
}

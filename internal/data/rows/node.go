package rows

import (
	"bytes"
	"cmp"
)

const (
	// width makes a node, with the allocator's header, exactly 1 KiB.
	width = 41
	// minWidth holds for every node but the root.
	minWidth = width / 4
)

// A node is part of a B+ tree. A leaf's entries are rows or gaps. A branch's are bounds: rows
// with no value, each at or below all in its child and above all in the child before.
//
// A search in a large tree does little but wait for memory. So the first words of the keys
// lie together and are read in order, which lets the processor fetch them all at once;
// each step of a binary search would wait for the one before.
type node struct {
	tails    [width]tail
	children *[width]*node // nil in a leaf
	// era is that of the tree when it made the node. An older node may be in a view.
	era uint64
	len int
	// size counts the rows in the node and below it.
	size int
	his  [width]uint64
}

// A tail is a Row without its first word.
type tail struct {
	lo     uint64
	header *[headerSize]byte
}

func (n *node) isLeaf() bool { return n.children == nil }

func (n *node) entry(i int) Row { return Row{n.his[i], n.tails[i].lo, n.tails[i].header} }

func (n *node) setEntry(i int, row Row) { n.his[i], n.tails[i] = row.hi, tail{row.lo, row.header} }

// last returns the last entry in n or below it, if any.
func (n *node) last() Row {
	for !n.isLeaf() {
		n = n.children[n.len-1]
	}
	if n.len == 0 {
		return Row{}
	}
	return n.entry(n.len - 1)
}

// search returns the position of the first entry that is not below probe, and whether
// it has the same key.
func (n *node) search(probe Row) (i int, found bool) {
	his := n.his[:n.len]
	for i < len(his) && his[i] < probe.hi {
		i++
	}
	end := i
	for end < len(his) && his[end] == probe.hi {
		end++
	}
	for i < end {
		middle := (i + end) / 2
		order := cmp.Compare(n.tails[middle].lo, probe.lo)
		if order == 0 {
			order = bytes.Compare(n.entry(middle).Key(), probe.Key())
		}
		switch {
		case order < 0:
			i = middle + 1
		case order > 0:
			end = middle
		default:
			return middle, true
		}
	}
	return i, false
}

// childFor returns the position of the child of a branch where probe belongs.
func (n *node) childFor(probe Row) int {
	i, found := n.search(probe)
	if found {
		return i
	}
	return i - 1
}

// bound returns the entry that stands for n in its parent. It is a copy, or it would
// keep a deleted row's value in memory.
func (n *node) bound() Row {
	key := n.entry(0).Key()
	bound, _ := build(make([]byte, 0, headerSize+len(key)), key)
	return bound
}

// insert needs room. child is nil in a leaf.
func (n *node) insert(i int, row Row, child *node) {
	copy(n.his[i+1:], n.his[i:n.len])
	copy(n.tails[i+1:], n.tails[i:n.len])
	if !n.isLeaf() {
		copy(n.children[i+1:], n.children[i:n.len])
		n.children[i] = child
	}
	n.setEntry(i, row)
	n.len++
}

func (n *node) cut(i int) {
	copy(n.his[i:], n.his[i+1:n.len])
	copy(n.tails[i:], n.tails[i+1:n.len])
	n.tails[n.len-1] = tail{}
	if !n.isLeaf() {
		copy(n.children[i:], n.children[i+1:n.len])
		n.children[n.len-1] = nil
	}
	n.len--
}

// share moves entries between two neighbours, until the left has keep of them.
func share(left, right *node, keep int) {
	hasGaps := left.size != left.len || right.size != right.len
	shift(&left.his, &right.his, left.len, right.len, keep)
	shift(&left.tails, &right.tails, left.len, right.len, keep)
	size := keep
	if !left.isLeaf() {
		shift(left.children, right.children, left.len, right.len, keep)
		size = 0
		for _, child := range left.children[:keep] {
			size += child.size
		}
	} else if hasGaps {
		size = 0
		for i := range keep {
			size += left.entry(i).weight()
		}
	}
	left.len, right.len = keep, left.len+right.len-keep
	left.size, right.size = size, left.size+right.size-size
}

func shift[T uint64 | tail | *node](left, right *[width]T, leftLen, rightLen, keep int) {
	if moved := keep - leftLen; moved > 0 {
		copy(left[leftLen:], right[:moved])
		copy(right[:], right[moved:rightLen])
		clear(right[rightLen-moved : rightLen])
	} else {
		copy(right[-moved:], right[:rightLen])
		copy(right[:], left[keep:leftLen])
		clear(left[keep:leftLen])
	}
}

// ascend yields the rows that are not below from, or all if from does not exist. It is
// done with from before it yields.
func (n *node) ascend(from Row, yield func(Row) bool) (more bool) {
	i := 0
	if n.isLeaf() {
		if from.Exists() {
			i, _ = n.search(from)
		}
		for ; i < n.len; i++ {
			if !yield(n.entry(i)) {
				return false
			}
		}
		return true
	}
	if from.Exists() {
		i = n.childFor(from)
	}
	for ; i < n.len; i, from = i+1, (Row{}) {
		if !n.children[i].ascend(from, yield) {
			return false
		}
	}
	return true
}

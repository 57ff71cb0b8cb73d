package rows

// An index is a B+ tree of rows that copies a node before its first change in each era.
// The zero value is empty.
type index struct {
	root *node
	era  uint64
	// nodes counts those under root.
	nodes int
}

// nodeMemory is a node with its share of the bounds and of the branches' arrays of children.
const nodeMemory = 1024 + 64

func (x *index) memory() int64 { return int64(x.nodes) * nodeMemory }

// noRows is the root of an index that has never had a row. It is never changed.
var noRows node

func (x *index) top() *node {
	if x.root == nil {
		return &noRows
	}
	return x.root
}

// freeze returns a root under which nothing will change.
func (x *index) freeze() *node {
	x.era++
	return x.top()
}

// own makes the node at a place in the tree fit to be changed.
func (x *index) own(place **node) *node {
	if shared := *place; shared.era != x.era {
		own := *shared
		if own.era = x.era; !own.isLeaf() {
			own.children = new(*shared.children)
		}
		*place = &own
	}
	return *place
}

func (x *index) leafFor(probe Row) *node {
	n := x.top()
	for !n.isLeaf() {
		n = n.children[n.childFor(probe)]
	}
	return n
}

// leafAndBound also returns where the next leaf begins, if there is one.
func (x *index) leafAndBound(probe Row) (n *node, next Row) {
	for n = x.top(); !n.isLeaf(); {
		i := n.childFor(probe)
		if i+1 < n.len {
			next = n.entry(i + 1)
		}
		n = n.children[i]
	}
	return n, next
}

func (x *index) get(probe Row) Row {
	n := x.top()
	for !n.isLeaf() {
		n = n.children[n.childFor(probe)]
	}
	if i, found := n.search(probe); found {
		return n.entry(i)
	}
	return Row{}
}

func (x *index) last() Row { return x.top().last() }

// before returns the last entry below probe, if any.
func (x *index) before(probe Row) Row {
	n, left := x.top(), &noRows
	for !n.isLeaf() {
		i := n.childFor(probe)
		if i > 0 {
			left = n.children[i-1]
		}
		n = n.children[i]
	}
	if i, _ := n.search(probe); i > 0 {
		return n.entry(i - 1)
	}
	return left.last()
}

// leafAt returns the leaf with the row of a rank, which must exist, and its rank there.
func (x *index) leafAt(rank int) (n *node, within int) {
	for n = x.top(); !n.isLeaf(); {
		i := 0
		for ; rank >= n.children[i].size; i++ {
			rank -= n.children[i].size
		}
		n = n.children[i]
	}
	return n, rank
}

// rank counts the rows of the entries whose keys are below probe.
func (x *index) rank(probe Row) (below int) {
	n := x.top()
	for !n.isLeaf() {
		i := n.childFor(probe)
		for _, child := range n.children[:i] {
			below += child.size
		}
		n = n.children[i]
	}
	i, _ := n.search(probe)
	return below + n.weightOf(i)
}

func (x *index) set(row Row) (old Row) {
	switch {
	case x.root == nil:
		x.root, x.nodes = &node{era: x.era}, 1
	case x.root.len == width:
		belowAll, _ := build(nil, nil)
		full := x.root
		x.root = &node{children: new([width]*node), era: x.era, size: full.size}
		x.root.insert(0, belowAll, full)
		x.nodes++
	}
	return x.setIn(x.own(&x.root), row)
}

// setIn splits full nodes on its way down, so that each has room for what comes up.
func (x *index) setIn(n *node, row Row) (old Row) {
	if n.isLeaf() {
		if i, found := n.search(row); found {
			old = n.entry(i)
			n.setEntry(i, row)
		} else {
			n.insert(i, row, nil)
			n.size++
		}
		return old
	}
	i := n.childFor(row)
	if n.children[i].len == width {
		x.split(n, i, row)
		i = n.childFor(row)
	}
	if old = x.setIn(x.own(&n.children[i]), row); !old.Exists() {
		n.size++
	}
	return old
}

// split leaves the left half fuller if coming goes at the end, as each row of a snapshot does.
func (x *index) split(parent *node, i int, coming Row) {
	left, right, keep := x.own(&parent.children[i]), &node{era: x.era}, width/2
	if !left.isLeaf() {
		right.children = new([width]*node)
	}
	if at, found := left.search(coming); at == width || found && at == width-1 {
		keep = width - minWidth
	}
	share(left, right, keep)
	parent.insert(i+1, right.bound(), right)
	x.nodes++
}

func (x *index) remove(probe Row) (old Row) {
	if x.root == nil {
		return Row{}
	}
	old = x.removeIn(x.own(&x.root), probe)
	x.lower()
	return old
}

// lower drops a root that has only one child.
func (x *index) lower() {
	if !x.root.isLeaf() && x.root.len == 1 {
		x.root = x.root.children[0]
		x.nodes--
	}
}

func (x *index) removeIn(n *node, probe Row) (old Row) {
	if n.isLeaf() {
		if i, found := n.search(probe); found {
			old = n.entry(i)
			n.cut(i)
			n.size--
		}
		return old
	}
	i := n.childFor(probe)
	if old = x.removeIn(x.own(&n.children[i]), probe); old.Exists() {
		n.size--
	}
	if n.children[i].len < minWidth {
		x.even(n, max(i, 1))
	}
	return old
}

// even joins child i to the one before, or shares their entries if that would leave little room.
func (x *index) even(parent *node, i int) {
	left, right := x.own(&parent.children[i-1]), x.own(&parent.children[i])
	if both := left.len + right.len; both <= width-minWidth {
		share(left, right, both)
		parent.cut(i)
		x.nodes--
	} else {
		share(left, right, both/2)
		parent.setEntry(i, right.bound())
	}
}

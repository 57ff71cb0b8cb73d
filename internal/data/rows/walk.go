package rows

import "iter"

// Walk yields the row at a rank and those after it, or backwards those before it.
func (t *Tree) Walk(rank int, backwards bool) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		step := 1
		if backwards {
			step = -1
		}
		if t.tier != nil {
			t.walkTiered(rank, step, yield)
		} else if 0 <= rank && rank < t.Len() {
			t.rows.top().walk(rank, step, yield)
		}
	}
}

// walk takes a rank among the rows in n and below it, and a step of 1 or -1.
func (n *node) walk(rank, step int, yield func(Row) bool) (more bool) {
	if n.isLeaf() {
		for i := rank; 0 <= i && i < n.len; i += step {
			if !yield(n.entry(i)) {
				return false
			}
		}
		return true
	}
	i := 0
	for ; rank >= n.children[i].size; i++ {
		rank -= n.children[i].size
	}
	for n.children[i].walk(rank, step, yield) {
		if i += step; i < 0 || i == n.len {
			return true
		}
		if rank = 0; step < 0 {
			rank = n.children[i].size - 1
		}
	}
	return false
}

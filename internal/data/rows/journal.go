package rows

import "iter"

// maxIdleChanges bounds the memory that a journal keeps between uses.
const maxIdleChanges = 4096

// changeSize is roughly what a change occupies, the same on every platform.
const changeSize = 64

// A Journal remembers the changes to some trees, so that they can be undone.
// The zero value is ready to use.
type Journal struct {
	changes []change
	written int
}

type change struct {
	tree          *Tree
	before, after Row
}

func (j *Journal) record(tree *Tree, before, after Row) {
	j.changes = append(j.changes, change{tree, before, after})
	j.written += changeSize
	if after.Exists() {
		j.written += len(after.bytes())
	}
}

// Written returns the bytes of all rows stored since Forget, undone or not, plus
// a fixed cost for each change. It bounds the memory that the journal pins.
func (j *Journal) Written() int { return j.written }

// Len returns the number of changes that can be undone.
func (j *Journal) Len() int { return len(j.changes) }

// Changes yields the row before and the row after each change to tree, leaving
// out the journal's first skip changes.
func (j *Journal) Changes(tree *Tree, skip int) iter.Seq2[Row, Row] {
	return func(yield func(before, after Row) bool) {
		for _, c := range j.changes[skip:] {
			if c.tree == tree && !yield(c.before, c.after) {
				return
			}
		}
	}
}

// Undo takes back all changes but the first keep.
func (j *Journal) Undo(keep int) {
	for i := len(j.changes) - 1; i >= keep; i-- {
		if c := j.changes[i]; c.before.Exists() {
			c.tree.set(c.before)
		} else {
			c.tree.remove(c.after)
		}
	}
	clear(j.changes[keep:])
	j.changes = j.changes[:keep]
}

// Forget makes the changes final and lets go of the rows that they replaced.
func (j *Journal) Forget() {
	clear(j.changes)
	j.changes, j.written = j.changes[:0], 0
	if cap(j.changes) > maxIdleChanges {
		j.changes = nil
	}
}

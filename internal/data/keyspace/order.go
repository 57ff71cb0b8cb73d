package keyspace

import (
	"iter"
	"slices"
)

// Lists and sorted sets keep their elements in order. Each element has a place, which is
// the end of its row's key, and so the tree finds ranks. This file holds what the two do
// alike. Neither can be spread, and their elements have no deadlines.

func (t Type) ordered() bool { return t == List || t == SortedSet }

// An Interval is the ranks from From up to, but without, To. It is empty unless From < To.
type Interval struct{ From, To int }

// Len returns the number of ranks.
func (in Interval) Len() int { return max(in.To-in.From, 0) }

// Cut returns the first n ranks, or backwards the last n, and the rest.
func (in Interval) Cut(n int64, backwards bool) (taken, rest Interval) {
	count := int(min(n, int64(in.Len())))
	if backwards {
		return Interval{in.To - count, in.To}, Interval{in.From, in.To - count}
	}
	return Interval{in.From, in.From + count}, Interval{in.From + count, in.To}
}

// Ranks returns those of all elements.
func (c *Collection) Ranks() Interval { return Interval{0, c.record.count} }

// placeOf returns where an element of an ordered type lies.
func (t Type) placeOf(e Element) []byte {
	if t == List {
		return e.Name
	}
	return slices.Concat(e.Value, e.Name)
}

// fits reports whether elements from elsewhere have the shape that their type relies on.
func (t Type) fits(elements []Element) bool {
	return !t.ordered() || !slices.ContainsFunc(elements, func(e Element) bool {
		return e.Deadline != Never || t == List && len(e.Name) != listPlaceSize || t == SortedSet && len(e.Value) != scoreSize
	})
}

// orderRow returns the key of the row at a place, which is valid until the next use of the store.
func (c *Collection) orderRow(place ...[]byte) []byte {
	v, part := c.view, byte(partScores)
	if c.record.Type == List {
		part = partItems
	}
	v.rowKey = appendPart(v.rowKey[:0], c.key.slot, c.record.id, part)
	for _, piece := range place {
		v.rowKey = append(v.rowKey, piece...)
	}
	return v.rowKey
}

// rowsBelow counts the elements before a place, of which a draft may lack some.
func (c *Collection) rowsBelow(place []byte) int {
	return c.view.rows.Rank(c.orderRow(place)) - c.view.rows.Rank(c.orderRow())
}

// rankAt returns how many elements lie before a place.
func (c *Collection) rankAt(place []byte) (rank int, known bool) {
	hidden, known := c.view.draft.needPlace(c.record.id, place)
	return hidden + c.rowsBelow(place), known
}

// Rank returns how many elements come before one that the collection has.
func (c *Collection) Rank(e Element) int {
	rank, _ := c.rankAt(c.record.Type.placeOf(e))
	return rank
}

// Walk yields the elements at some of the collection's Ranks, each with its rank. It is for
// a caller that wants them all. The collection must not change meanwhile.
func (c *Collection) Walk(in Interval, backwards bool) iter.Seq2[int, Element] {
	return func(yield func(int, Element) bool) { c.walk(in, backwards, yield) }
}

func (c *Collection) walk(in Interval, backwards bool, yield func(int, Element) bool) (more bool) {
	if in.Len() == 0 {
		return true
	}
	hidden, known := c.view.draft.needRanks(c, in)
	if !known {
		return false
	}
	rank, step, left := in.From, 1, in.Len()
	if backwards {
		rank, step = in.To-1, -1
	}
	prefix := [partPrefixSize]byte(c.orderRow())
	for row := range c.view.rows.Walk(c.view.rows.Rank(prefix[:])+rank-hidden, backwards) {
		c.view.visit(row)
		// A copy that was made across a gap has fewer rows than it counts.
		if key := row.Key(); len(key) < partPrefixSize || [partPrefixSize]byte(key) != prefix || !yield(rank, elementOf(row)) {
			return false
		}
		if rank, left = rank+step, left-1; left == 0 {
			return true
		}
	}
	return false
}

// Search is Walk for a caller that may stop early, so that a draft fetches as it goes.
func (c *Collection) Search(in Interval, backwards bool) iter.Seq2[int, Element] {
	return func(yield func(int, Element) bool) {
		for size, rest := int64(1), in; rest.Len() > 0; size = max(leastWalk, 2*size) {
			var next Interval
			if next, rest = rest.Cut(size, backwards); !c.walk(next, backwards, yield) {
				return
			}
		}
	}
}

// Slice returns what Walk yields.
func (c *Collection) Slice(in Interval, backwards bool) (elements []Element) {
	for _, e := range c.Walk(in, backwards) {
		if elements == nil {
			elements = make([]Element, 0, in.Len())
		}
		elements = append(elements, e)
	}
	return elements
}

// At returns the element at one of the collection's Ranks.
func (c *Collection) At(rank int) Element {
	for _, e := range c.Walk(Interval{rank, rank + 1}, false) {
		return e
	}
	return Element{}
}

// Drop removes the elements at some of the collection's Ranks.
func (c *Collection) Drop(in Interval) {
	if in.Len() > 0 {
		c.prune([]Interval{in}, c.around(in))
	}
}

// Keep removes all elements but those at some of the collection's Ranks.
func (c *Collection) Keep(in Interval) {
	if in.Len() == 0 {
		c.Drop(c.Ranks())
	} else {
		c.prune(c.around(in), []Interval{in})
	}
}

func (c *Collection) around(in Interval) []Interval {
	return []Interval{{0, in.From}, {in.To, c.record.count}}
}

// prune takes time for the smaller of two parts that make up the collection. If that is the
// one to keep, it gets new rows, and the old ones are reclaimed like those of a deleted key.
func (c *Collection) prune(dropped, kept []Interval) {
	gather := func(part []Interval) (elements []Element, size int64) {
		for _, in := range part {
			for _, e := range c.Walk(in, false) {
				elements, size = append(elements, e), size+e.size()
			}
		}
		return elements, size
	}
	keeping := 0
	for _, in := range kept {
		keeping += in.Len()
	}
	if keeping == 0 || c.record.count-keeping > max(keeping, discardAtOnce) {
		if elements, size := gather(kept); size <= c.record.bytes/2 {
			c.record.id, c.record.count, c.record.bytes, c.changed = 0, 0, 0, true
			for _, e := range elements {
				c.Put(e)
			}
			return
		}
	}
	elements, _ := gather(dropped)
	c.gatherElements(func(yield func([]byte) bool) {
		for i := 0; i < len(elements) && yield(elements[i].Name); {
			i++
		}
	})
	for _, e := range elements {
		c.Delete(e.Name)
	}
}

package keyspace

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
)

// A draft has stretches of a list or sorted set, with holes between them. It knows how many
// elements each hole hides, and a run can remove only what is loaded. So whatever the run
// has done, a rank within a stretch is the rows before it plus what the holes before it hide.

// A stretch is the places from one up to another, whose elements are all loaded. It may
// have none, and then tells only the rank at a place.
type stretch struct {
	from, to []byte
	ranks    Interval // as loaded
	hidden   int      // in the holes before it
}

// beyondAll follows every place.
var beyondAll = bytes.Repeat([]byte{0xff}, listPlaceSize+1)

// outskirts returns the stretches before and after all the elements that a record may have.
func outskirts(r *Record) []stretch {
	low, high := ScoreBound(math.Inf(-1), false), ScoreBound(math.Inf(1), true)
	if r.Type == List {
		low, high = wholePlace(r.extent.low), wholePlace(r.extent.high)
	}
	return []stretch{{to: low}, {from: high, to: beyondAll, ranks: Interval{r.count, r.count}, hidden: r.count}}
}

// loadOrder takes what a piece says about ranks into a collection's rows and its share's
// stretches. It fails if the piece is malformed.
func (s *share) loadOrder(c *Collection, p *Piece) (ok bool) {
	t, w, singles := p.record.Type, &s.want.order, slices.Concat(p.found, p.ranked, p.walked)
	if !t.ordered() {
		*w = orderWant{}
		return true
	}
	if len(p.order.elementRanks) != len(singles) || len(p.order.placeRanks) > len(w.places) {
		return false
	}
	if s.stretches == nil {
		s.stretches = outskirts(&c.record)
	}
	if s.asked == nil {
		s.asked, s.byRank = map[string]bool{}, map[int][]byte{}
	}
	runs := p.order.runs
	for i, rank := range p.order.elementRanks {
		runs = append(runs, run{rank, singles[i : i+1]})
	}
	for _, r := range runs {
		if len(r.elements) == 0 || !t.fits(r.elements) {
			return false
		}
		for _, e := range r.elements {
			if c.putRow(e); t == SortedSet {
				s.asked[string(e.Name)] = true
			}
		}
		s.stretches = append(s.stretches, stretch{
			from: t.placeOf(r.elements[0]), to: slices.Concat(t.placeOf(r.elements[len(r.elements)-1]), []byte{0}),
			ranks: Interval{r.rank, r.rank + len(r.elements)},
		})
	}
	for i, rank := range p.order.placeRanks {
		s.stretches = append(s.stretches, stretch{from: w.places[i], to: w.places[i], ranks: Interval{rank, rank}})
	}
	if s.stretches = joined(s.stretches); len(s.stretches) == 1 {
		s.spans = []span{{0, endOfElements}}
	}
	w.places, w.windows = w.places[len(p.order.placeRanks):], s.stillMissing(w.windows, c.record.count)
	return true
}

// joined puts stretches in order, and makes one of any that have nothing between them.
func joined(all []stretch) []stretch {
	slices.SortFunc(all, func(a, b stretch) int {
		return cmp.Or(cmp.Compare(a.ranks.From, b.ranks.From), bytes.Compare(a.from, b.from))
	})
	apart := all[:1]
	for _, next := range all[1:] {
		last := &apart[len(apart)-1]
		if hole := next.ranks.From - last.ranks.To; hole > 0 {
			next.hidden = last.hidden + hole
			apart = append(apart, next)
		} else if last.ranks.To = max(last.ranks.To, next.ranks.To); bytes.Compare(next.to, last.to) > 0 {
			last.to = next.to
		}
	}
	return apart
}

// stillMissing takes from the start of each window what has been loaded.
func (s *share) stillMissing(windows []Interval, count int) (missing []Interval) {
	for _, in := range windows {
		i := sort.Search(len(s.stretches), func(i int) bool { return s.stretches[i].ranks.From > in.From }) - 1
		if in = (Interval{max(in.From, s.stretches[i].ranks.To), min(in.To, count)}); in.Len() > 0 {
			missing = append(missing, in)
		}
	}
	return missing
}

// first drops what has been asked for twice, and returns about size bytes of the rest.
func (w *orderWant) first(size int) orderWant {
	slices.SortFunc(w.places, bytes.Compare)
	w.places = slices.CompactFunc(w.places, bytes.Equal)
	slices.SortFunc(w.windows, func(a, b Interval) int { return cmp.Compare(a.From, b.From) })
	apart := w.windows[:0]
	for _, in := range w.windows {
		if last := len(apart) - 1; last >= 0 && in.From <= apart[last].To {
			apart[last].To = max(apart[last].To, in.To)
		} else {
			apart = append(apart, in)
		}
	}
	w.windows = apart

	places := 0
	for room := size; places < len(w.places) && room > 0; places++ {
		room -= itemCost + len(w.places[places])
	}
	return orderWant{w.places[:places], w.windows[:min(len(w.windows), size/itemCost+1)]}
}

// needPlace asks for the rank at a place. It returns how many elements before it are not loaded.
func (d *Draft) needPlace(id uint64, place []byte) (hidden int, known bool) {
	c := d.loadedAs(id)
	if c == nil {
		return 0, true
	}
	all := c.home.stretches
	before := all[sort.Search(len(all), func(i int) bool { return bytes.Compare(all[i].from, place) > 0 })-1]
	if known = bytes.Compare(place, before.to) <= 0; !known {
		w := &d.ask(&c.home).order
		w.places = append(w.places, place)
	}
	return before.hidden, known
}

// needRanks asks for the elements that are at some ranks by now. It returns how many elements
// before them are not loaded.
func (d *Draft) needRanks(collection *Collection, in Interval) (hidden int, known bool) {
	c := d.loadedAs(collection.record.id)
	if c == nil {
		return 0, true
	}
	s := &c.home
	start := func(i int) int { return collection.rowsBelow(s.stretches[i].from) + s.stretches[i].hidden }
	end := func(i int) int { return collection.rowsBelow(s.stretches[i].to) + s.stretches[i].hidden }
	i := sort.Search(len(s.stretches), func(i int) bool { return start(i) > in.From }) - 1
	if in.To <= end(i) {
		return s.stretches[i].hidden, true
	}
	// A run that has met a gap in this key may have skipped a trim, and not need so much.
	if s.wanted && in.Len() > leastWalk {
		return 0, false
	}
	for ; i+1 < len(s.stretches) && end(i) < in.To; i++ {
		left, right, at := s.stretches[i].ranks, s.stretches[i+1].ranks, end(i)
		// It is not known where among the hidden elements those lie that the run has added.
		added := start(i+1) - at - (right.From - left.To)
		window := Interval{left.To + in.From - at - added, left.To + in.To - at}
		// Doubling a stretch that grows spares a series of pops a round for each.
		if window.From <= left.To {
			window.To = max(window.To, left.To+left.Len())
		} else if window.To >= right.From {
			window.From = min(window.From, right.From-right.Len())
		}
		w := &d.ask(s).order
		w.windows = append(w.windows, Interval{max(window.From, left.To), min(window.To, right.From)})
	}
	return 0, false
}

// needHoles asks for all that is missing of a list or sorted set.
func (d *Draft) needHoles(s *share) (known bool) {
	for i, next := range s.stretches[1:] {
		w := &d.ask(s).order
		w.windows = append(w.windows, Interval{s.stretches[i].ranks.To, next.ranks.From})
	}
	return len(s.stretches) == 1
}

// Reach reports whether a run may use a key that no argument names. A draft fetches it, with
// an atom's value and the elements that are likely to be used. Any other store has only some
// slots, and must not be asked.
func (v *View) Reach(k Key, names ...[]byte) (known bool) {
	d := v.draft
	c := d.byName[k.ID()]
	if c == nil && !d.Oversized() {
		d.Add(k, true, names)
	}
	return c != nil && c.home.fetched
}

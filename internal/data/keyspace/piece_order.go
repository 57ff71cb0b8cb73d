package keyspace

import (
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// The first piece of a list or sorted set brings what is likely to be wanted next, if that
// is cheap: all of a collection of up to previewWhole logical bytes, or else each end of up
// to previewEnd. So most pops need no second round.
const (
	previewWhole = 2048
	previewEnd   = 1024
)

// An orderWant is the part of a Want that only a list or sorted set answers.
type orderWant struct {
	places  [][]byte // whose ranks are wanted
	windows []Interval
}

// An orderPiece answers an orderWant.
type orderPiece struct {
	placeRanks []int
	runs       []run
	// elementRanks are those of the piece's found, ranked and walked elements.
	elementRanks []int
}

// A run is neighbouring elements, and the rank of the first.
type run struct {
	rank     int
	elements []Element
}

func (w orderWant) size() int {
	size := 8 * len(w.windows)
	for _, place := range w.places {
		size += len(place) + 1
	}
	return size
}

func (w orderWant) appendTo(dst []byte) []byte {
	dst = codec.AppendList(dst, w.places, func(place, dst []byte) []byte { return codec.AppendBytes(dst, place) })
	return codec.AppendList(dst, w.windows, func(in Interval, dst []byte) []byte {
		return codec.AppendUvarints(dst, uint64(in.From), uint64(in.To))
	})
}

func readOrderWant(in *codec.Reader) orderWant {
	return orderWant{
		codec.ReadList(in, (*codec.Reader).Bytes),
		codec.ReadList(in, func(in *codec.Reader) Interval { return Interval{readNumber(in), readNumber(in)} }),
	}
}

// fetchOrder adds to a piece of an ordered collection all that a draft needs to know ranks.
func (c *Collection) fetchOrder(w *Want, p *Piece, room *int) {
	o := &p.order
	for _, e := range slices.Concat(p.found, p.ranked, p.walked) {
		o.elementRanks = append(o.elementRanks, c.Rank(e))
	}
	for _, place := range w.order.places {
		if *room <= 0 {
			break
		}
		o.placeRanks = append(o.placeRanks, c.rowsBelow(place))
		*room -= itemCost
	}
	windows := w.order.windows
	if !w.Again {
		windows = c.preview()
	}
	for _, in := range windows {
		r := run{rank: in.From}
		for _, e := range c.Walk(Interval{in.From, min(in.To, c.record.count)}, false) {
			if *room <= 0 {
				break
			}
			r.elements = append(r.elements, e)
			*room -= e.cost()
		}
		if len(r.elements) == 0 {
			break
		}
		o.runs = append(o.runs, r)
	}
}

func (c *Collection) preview() (windows []Interval) {
	if c.record.bytes <= previewWhole {
		return []Interval{c.Ranks()}
	}
	for _, rank := range [...]int{0, c.record.count - 1} {
		if c.At(rank).size() <= previewEnd {
			windows = append(windows, Interval{rank, rank + 1})
		}
	}
	return windows
}

func appendRanks(dst []byte, ranks []int) []byte {
	return codec.AppendList(dst, ranks, func(rank int, dst []byte) []byte { return binary.AppendUvarint(dst, uint64(rank)) })
}

func (p orderPiece) appendTo(dst []byte) []byte {
	dst = codec.AppendList(appendRanks(dst, p.placeRanks), p.runs, func(r run, dst []byte) []byte {
		return appendElements(binary.AppendUvarint(dst, uint64(r.rank)), r.elements)
	})
	return appendRanks(dst, p.elementRanks)
}

func readOrderPiece(in *codec.Reader) orderPiece {
	return orderPiece{
		codec.ReadList(in, readNumber),
		codec.ReadList(in, func(in *codec.Reader) run { return run{readNumber(in), readElements(in)} }),
		codec.ReadList(in, readNumber),
	}
}

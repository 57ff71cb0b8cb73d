package keyspace

import (
	"encoding/binary"
	"math/big"
)

// The name of a list's element is its place: a whole number (8 bytes) and a fraction (4).
// A push takes the next whole number at its end, and an insertion a fraction between its
// neighbours. So neither these nor a removal shift the other elements.
const listPlaceSize = 12

// An extent bounds a list's places: they are at least low, and below high.
type extent struct{ low, high int64 }

func wholePlace(n int64) []byte {
	place := make([]byte, listPlaceSize)
	binary.BigEndian.PutUint64(place, uint64(n)^signBit)
	return place
}

// Push adds a value to a list, at its tail or else at its head.
func (c *Collection) Push(value []byte, atTail bool) {
	x := &c.record.extent
	whole := x.high
	if atTail {
		x.high++
	} else {
		x.low--
		whole = x.low
	}
	c.Put(Element{Name: wholePlace(whole), Value: value})
}

// Insert adds a value to a list, behind so many of its elements.
//
// Where the fractions have run out, it spaces the next elements out evenly: the fewest n
// whose room is about n squared. Dietz and Sleator showed that this moves O(log n) elements
// for each insertion, on average over any series of them.
func (c *Collection) Insert(rank int, value []byte) {
	if rank == 0 || rank == c.record.count {
		c.Push(value, rank > 0)
		return
	}
	place := new(big.Int).SetBytes(c.At(rank - 1).Name)
	roomUpTo := func(limit []byte) *big.Int {
		room := new(big.Int).SetBytes(limit)
		return room.Sub(room, place)
	}
	var room *big.Int
	placing := []Element{{Value: value}}
	for _, next := range c.Search(Interval{rank, c.record.count}, false) {
		steps := int64(len(placing) + 1)
		if enough := roomUpTo(next.Name); enough.Cmp(big.NewInt(steps*steps)) >= 0 {
			room = enough
			break
		}
		placing = append(placing, next)
	}
	if room == nil {
		c.record.extent.high++
		room = roomUpTo(wholePlace(c.record.extent.high))
	}

	for _, moved := range placing[1:] {
		c.Delete(moved.Name)
	}
	step := room.Div(room, big.NewInt(int64(len(placing)+1)))
	for _, e := range placing {
		c.Put(Element{Name: place.Add(place, step).FillBytes(make([]byte, listPlaceSize)), Value: e.Value})
	}
}

// Replace gives another value to an element that At returned.
func (c *Collection) Replace(e Element, value []byte) {
	if e.Name != nil { // or a draft has yet to fetch it
		c.Put(Element{Name: e.Name, Value: value})
	}
}

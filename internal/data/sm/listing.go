package sm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A listing is the shape of a reply made of elements.
type listing struct {
	kind          reply.Kind
	names, values bool
	// scores is the kind of reply that a value becomes, if the elements are a sorted set's.
	scores reply.Kind
}

var (
	nameArray  = listing{kind: reply.Array, names: true}
	nameSet    = listing{kind: reply.Set, names: true}
	valueArray = listing{kind: reply.Array, values: true}
	flatArray  = listing{kind: reply.Array, names: true, values: true}
	fieldMap   = listing{kind: reply.Map, names: true, values: true}
	fieldPairs = listing{kind: reply.Pairs, names: true, values: true}
	scorePairs = listing{reply.Pairs, true, true, reply.Double}
	flatScores = listing{reply.Array, true, true, reply.Double}
	scoreTexts = listing{reply.Array, true, true, reply.Bulk}
)

// size returns a lower bound on the bytes that e adds to the listing.
func (l listing) size(e keyspace.Element) int {
	const framing = 2 // a kind and a length
	return oneIf(l.names)*(framing+len(e.Name)) + oneIf(l.values)*(framing+oneIf(l.scores == 0)*len(e.Value))
}

// pare lets go of a long value that the listing leaves out, since it may have come from disk.
func (l listing) pare(e keyspace.Element) keyspace.Element {
	const long = 64
	if !l.values && len(e.Value) > long {
		return keyspace.Element{Name: bytes.Clone(e.Name)}
	}
	return e
}

// listAll holds no more elements than a reply has room for.
func listAll(l listing) collectionHandler {
	const mostReserved = 1 << 16
	return func(c *call, collection *keyspace.Collection) error {
		var all []keyspace.Element
		size := 0
		for e := range collection.Each {
			if size += l.size(e); !c.fits(size) {
				return errReplyTooLarge
			}
			if all == nil {
				all = make([]keyspace.Element, 0, min(collection.Len(), mostReserved))
			}
			all = append(all, l.pare(e))
		}
		c.list(l, all)
		return nil
	}
}

func compareNames(a, b keyspace.Element) int { return bytes.Compare(a.Name, b.Name) }

func compareScores(a, b keyspace.Element) int {
	return cmp.Or(cmp.Compare(a.Score(), b.Score()), compareNames(a, b))
}

// list replies with the elements in the order of their scores, if any, and of their names.
func (c *call) list(l listing, elements []keyspace.Element) {
	if l.scores == 0 {
		slices.SortFunc(elements, compareNames)
	} else {
		slices.SortFunc(elements, compareScores)
	}
	c.listAsGiven(l, elements)
}

func (c *call) listAsGiven(l listing, elements []keyspace.Element) {
	size := 0
	for _, e := range elements {
		if size += l.size(e); !c.fits(size) {
			return
		}
	}
	c.out = slices.Grow(c.out, size)
	c.openListing(l, len(elements))
	for _, e := range elements {
		c.listOne(l, e)
	}
}

// listRanks replies with some elements of a list or sorted set.
func (c *call) listRanks(l listing, collection *keyspace.Collection, ranks keyspace.Interval, backwards bool) {
	c.openListing(l, ranks.Len())
	for _, e := range collection.Walk(ranks, backwards) {
		if c.listOne(l, e); c.overflowed {
			return
		}
	}
}

func (c *call) openListing(l listing, elements int) {
	if l.kind == reply.Array && l.names && l.values {
		elements *= 2
	}
	c.header(l.kind, elements)
}

func (c *call) listOne(l listing, e keyspace.Element) {
	if l.names {
		c.bulk(e.Name)
	}
	switch {
	case !l.values:
	case l.scores == reply.Double:
		c.double(e.Score())
	case l.scores == reply.Bulk:
		c.bulk(double.Append(make([]byte, 0, double.MaxSize), e.Score()))
	default:
		c.bulk(e.Value)
	}
}

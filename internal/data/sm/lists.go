package sm

import (
	"bytes"
	"cmp"
	"iter"
	"math"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func onList(h collectionHandler) handler {
	return func(c *call) error { return c.with(keyspace.List, h) }
}

func push(e *end) collectionHandler {
	return func(c *call, list *keyspace.Collection) error {
		for _, value := range c.args[2:] {
			list.Push(value, e.last)
		}
		c.notifyIf(true, keyevent.List, e.pushEvent)
		return length(c, list)
	}
}

func pushIfExists(e *end) collectionHandler {
	pushAll := push(e)
	return func(c *call, list *keyspace.Collection) error {
		if !list.Exists() {
			return length(c, list)
		}
		return pushAll(c, list)
	}
}

func lmove(c *call) error {
	out, outErr := parseEnd(c.args[3], head, tail)
	in, inErr := parseEnd(c.args[4], head, tail)
	if err := cmp.Or(outErr, inErr); err != nil {
		return err
	}
	return c.moveElement(out, in)
}

func rpoplpush(c *call) error { return c.moveElement(tail, head) }

func (c *call) moveElement(out, in *end) error {
	if err := c.checkTimeout(); err != nil {
		return err
	}
	return c.with(keyspace.List, func(c *call, src *keyspace.Collection) error {
		if !src.Exists() {
			c.null()
			return nil
		}
		other, err := c.open(2, keyspace.List)
		if err != nil {
			return err
		}
		dst := &other
		if sameKey(c.key(1), c.key(2)) {
			dst = src
		}
		for _, e := range out.take(src, 1) {
			dst.Push(e.Value, in.last)
			c.bulk(e.Value)
		}
		other.Save()
		c.notify(keyevent.List, in.pushEvent, c.key(2))
		c.notifyIf(true, keyevent.List, out.popEvent)
		return nil
	})
}

// An indexRange is two indexes, both included. A negative one counts from the end.
type indexRange struct{ start, stop int64 }

func parseIndexRange(start, stop []byte) (indexRange, error) {
	first, firstErr := parseInt(start)
	last, lastErr := parseInt(stop)
	return indexRange{first, last}, cmp.Or(firstErr, lastErr)
}

// among returns the ranks of the range that exist among so many.
func (r indexRange) among(count int) keyspace.Interval {
	n := int64(count)
	if r.start < 0 {
		r.start = max(r.start+n, 0)
	}
	if r.stop < 0 {
		r.stop += n
	}
	if r.stop = min(r.stop, n-1); r.start > r.stop {
		return keyspace.Interval{}
	}
	return keyspace.Interval{From: int(r.start), To: int(r.stop) + 1}
}

// elementAt returns the element at the index that argument 2 gives, if there is one.
func (c *call) elementAt(list *keyspace.Collection) (e keyspace.Element, exists bool, err error) {
	index, err := parseInt(c.args[2])
	if ranks := (indexRange{index, index}).among(list.Len()); err == nil && ranks.Len() > 0 {
		return list.At(ranks.From), true, nil
	}
	return e, false, err
}

func lindex(c *call, list *keyspace.Collection) error {
	if !list.Exists() {
		c.null()
		return nil
	}
	e, exists, err := c.elementAt(list)
	c.bulkOrNull(e.Value, exists)
	return err
}

func lset(c *call, list *keyspace.Collection) error {
	if !list.Exists() {
		return failure("ERR no such key")
	}
	e, exists, err := c.elementAt(list)
	if !exists {
		return cmp.Or[error](err, failure("ERR index out of range"))
	}
	list.Replace(e, c.args[3])
	c.notifyIf(true, keyevent.List, "lset")
	c.ok()
	return nil
}

// withIndexes runs h on a list and the ranks that arguments 2 and 3 give.
func (c *call) withIndexes(h func(*keyspace.Collection, keyspace.Interval)) error {
	indexes, err := parseIndexRange(c.args[2], c.args[3])
	if err != nil {
		return err
	}
	return c.with(keyspace.List, func(_ *call, list *keyspace.Collection) error {
		h(list, indexes.among(list.Len()))
		return nil
	})
}

func lrange(c *call) error {
	return c.withIndexes(func(list *keyspace.Collection, ranks keyspace.Interval) {
		c.listRanks(valueArray, list, ranks, false)
	})
}

func ltrim(c *call) error {
	return c.withIndexes(func(list *keyspace.Collection, ranks keyspace.Interval) {
		list.Keep(ranks)
		c.notifyIf(list.Exists(), keyevent.List, "ltrim")
		c.ok()
	})
}

// matches yields the first so many elements at some ranks that have a value, or with 0 all.
func matches(list *keyspace.Collection, ranks keyspace.Interval, backwards bool, value []byte, limit int64) iter.Seq2[int, keyspace.Element] {
	return func(yield func(int, keyspace.Element) bool) {
		walk, found := list.Search, int64(0)
		if limit == noLimit {
			walk = list.Walk
		}
		for rank, e := range walk(ranks, backwards) {
			if !bytes.Equal(e.Value, value) {
				continue
			}
			if found++; !yield(rank, e) || found == limit {
				return
			}
		}
	}
}

func linsert(c *call) error {
	after := isWord(c.args[2], "after")
	if !after && !isWord(c.args[2], "before") {
		return errSyntax
	}
	return c.with(keyspace.List, func(c *call, list *keyspace.Collection) error {
		rank := -1
		for pivot := range matches(list, list.Ranks(), false, c.args[3], 1) {
			rank = pivot + oneIf(after)
		}
		if rank < 0 {
			c.count(-oneIf(list.Exists()))
			return nil
		}
		list.Insert(rank, c.args[4])
		c.notifyIf(true, keyevent.List, "linsert")
		return length(c, list)
	})
}

func lrem(c *call) error {
	count, err := parseSignedCount(c.args[2])
	if err != nil {
		return err
	}
	return c.with(keyspace.List, func(c *call, list *keyspace.Collection) error {
		var places [][]byte
		for _, e := range matches(list, list.Ranks(), count < 0, c.args[3], max(count, -count)) {
			places = append(places, e.Name)
		}
		for _, place := range places {
			list.Delete(place)
		}
		c.notifyIf(len(places) > 0, keyevent.List, "lrem")
		c.count(len(places))
		return nil
	})
}

// A positionQuery is the options of LPOS.
type positionQuery struct {
	rank, count, maxLen int64
	counted             bool
}

func parsePositionQuery(args [][]byte) (q positionQuery, err error) {
	q = positionQuery{rank: 1, count: 1}
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return q, errSyntax
		case isWord(args[0], "rank"):
			if q.rank, err = parseSignedCount(args[1]); err == nil && q.rank == 0 {
				err = failure("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list")
			}
		case isWord(args[0], "count"):
			q.count, err = parseAtLeast(args[1], 0, "ERR COUNT can't be negative")
			q.counted = true
		case isWord(args[0], "maxlen"):
			q.maxLen, err = parseAtLeast(args[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = errSyntax
		}
	}
	return q, err
}

func lpos(c *call) error {
	q, err := parsePositionQuery(c.args[3:])
	if err != nil {
		return err
	}
	return c.with(keyspace.List, func(c *call, list *keyspace.Collection) error {
		backwards, skip := q.rank < 0, max(q.rank, -q.rank)-1
		ranks, _ := list.Ranks().Cut(cmp.Or(q.maxLen, math.MaxInt64), backwards)
		limit := q.count
		if limit != noLimit {
			limit += min(skip, math.MaxInt64-limit)
		}
		var found []int
		for rank := range matches(list, ranks, backwards, c.args[2], limit) {
			if skip--; skip < 0 {
				found = append(found, rank)
			}
		}
		if q.counted {
			c.header(reply.Array, len(found))
		} else if len(found) == 0 {
			c.null()
		}
		for _, rank := range found {
			c.count(rank)
		}
		return nil
	})
}

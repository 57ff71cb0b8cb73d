package sm

import (
	"bytes"
	"cmp"

	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A measure is what the two ends of a range of a sorted set are.
type measure byte

const (
	byRank measure = iota
	byScore
	byLex
)

// A memberRange is the members between two ends.
type memberRange struct {
	by       measure
	indexes  indexRange
	from, to keyspace.Bound // of scores
	names    [2]nameBound
}

// A nameBound is the point just before or after a name, or else before or after all names.
type nameBound struct {
	name           []byte
	after, extreme bool
}

func (m measure) parse(low, high []byte) (r memberRange, err error) {
	var lowOK, highOK bool
	switch r.by = m; m {
	case byRank:
		r.indexes, err = parseIndexRange(low, high)
	case byScore:
		r.from, lowOK = parseScoreBound(low, false)
		if r.to, highOK = parseScoreBound(high, true); !lowOK || !highOK {
			err = failure("ERR min or max is not a float")
		}
	case byLex:
		r.names[0], lowOK = parseNameBound(low, false)
		if r.names[1], highOK = parseNameBound(high, true); !lowOK || !highOK {
			err = failure("ERR min or max not valid string range item")
		}
	}
	return r, err
}

func parseScoreBound(arg []byte, upper bool) (b keyspace.Bound, ok bool) {
	number, excluded := bytes.CutPrefix(arg, []byte("("))
	score, ok := double.ParseRounding(number)
	return keyspace.ScoreBound(score, upper != excluded), ok || len(number) == 0 // which Valkey reads as 0
}

func parseNameBound(arg []byte, upper bool) (b nameBound, ok bool) {
	switch {
	case string(arg) == "-" || string(arg) == "+":
		return nameBound{after: arg[0] == '+', extreme: true}, true
	case len(arg) > 0 && (arg[0] == '[' || arg[0] == '('):
		return nameBound{name: arg[1:], after: upper == (arg[0] == '[')}, true
	default:
		return b, false
	}
}

// precedes reports whether the point comes before a name.
func (b nameBound) precedes(name []byte) bool {
	if order := bytes.Compare(b.name, name); !b.extreme && order != 0 {
		return order < 0
	}
	return !b.after
}

func (b nameBound) at(score float64) keyspace.Bound {
	if b.extreme {
		return keyspace.ScoreBound(score, b.after)
	}
	return keyspace.MemberBound(score, b.name, b.after)
}

// in returns the ranks of the range. Backwards, indexes count from the highest member.
func (r *memberRange) in(set *keyspace.Collection, backwards bool) keyspace.Interval {
	switch n := set.Len(); {
	case n == 0:
		return keyspace.Interval{}
	case r.by == byScore:
		return set.Between(r.from, r.to)
	case r.by == byLex:
		return betweenNames(set, r.names[0], r.names[1], backwards)
	case backwards:
		mirrored := r.indexes.among(n)
		return keyspace.Interval{From: n - mirrored.To, To: n - mirrored.From}
	default:
		return r.indexes.among(n)
	}
}

// betweenNames is meant for members with one score. Among others, for which Redis promises
// nothing, it does much as Valkey does in a small set: it walks to the first member that is past
// the near end, and from there for as long as they are short of the far end.
func betweenNames(set *keyspace.Collection, low, high nameBound, backwards bool) (found keyspace.Interval) {
	first, last := set.At(0), set.At(set.Len()-1)
	switch {
	case first.Value == nil || last.Value == nil: // a draft has yet to fetch them
		return found
	case first.Score() == last.Score():
		return set.Between(low.at(first.Score()), high.at(first.Score()))
	case !low.precedes(last.Name) || high.precedes(first.Name):
		return found
	case low.extreme && high.extreme:
		return set.Ranks()
	}
	for rank, e := range set.Search(set.Ranks(), backwards) {
		pastNear, pastFar := low.precedes(e.Name), high.precedes(e.Name)
		if backwards {
			pastNear, pastFar = !pastFar, !pastNear
		}
		switch begun := found.Len() > 0; {
		case !begun && !pastNear:
		case pastFar:
			return found
		case begun:
			found = keyspace.Interval{From: min(found.From, rank), To: max(found.To, rank+1)}
		default:
			found = keyspace.Interval{From: rank, To: rank + 1}
		}
	}
	return found
}

// withRange runs h on a sorted set and the ranks that arguments 2 and 3 give.
func withRange(m measure, h func(*call, *keyspace.Collection, keyspace.Interval)) handler {
	return func(c *call) error {
		r, err := m.parse(c.args[2], c.args[3])
		if err != nil {
			return err
		}
		return c.with(keyspace.SortedSet, func(c *call, set *keyspace.Collection) error {
			h(c, set, r.in(set, false))
			return nil
		})
	}
}

func countRange(m measure) handler {
	return withRange(m, func(c *call, _ *keyspace.Collection, ranks keyspace.Interval) { c.count(ranks.Len()) })
}

func removeRange(m measure) handler {
	return withRange(m, func(c *call, set *keyspace.Collection, ranks keyspace.Interval) {
		set.Drop(ranks)
		c.notifyIf(ranks.Len() > 0, keyevent.SortedSet, c.Name)
		c.count(ranks.Len())
	})
}

// A window is the operands of LIMIT. A negative count stands for all.
type window struct{ offset, count int64 }

var wholeWindow = window{0, -1}

func parseWindow(offset, count []byte) (window, error) {
	skipped, offsetErr := parseInt(offset)
	taken, countErr := parseInt(count)
	return window{skipped, taken}, cmp.Or(offsetErr, countErr)
}

// of returns the window's part of some ranks. Its offset must not be negative.
func (w window) of(ranks keyspace.Interval, backwards bool) keyspace.Interval {
	if _, ranks = ranks.Cut(w.offset, backwards); w.count >= 0 {
		ranks, _ = ranks.Cut(w.count, backwards)
	}
	return ranks
}

// A rangeQuery is ZRANGE, or one of the commands that fix some of its options.
type rangeQuery struct {
	by      measure
	reverse bool
	open    bool // whether those two are for options to say

	withScores bool
	window     window
}

func (q *rangeQuery) parseOptions(args [][]byte, stores bool) (err error) {
	q.window = wholeWindow
	for i := 0; i < len(args) && err == nil; i++ {
		switch word := args[i]; {
		case isWord(word, "withscores") && !stores:
			q.withScores = true
		case isWord(word, "limit") && i+2 < len(args):
			q.window, err = parseWindow(args[i+1], args[i+2])
			i += 2
		case isWord(word, "rev") && q.open && !q.reverse:
			q.reverse = true
		case isWord(word, "byscore") && q.open && q.by == byRank:
			q.by = byScore
		case isWord(word, "bylex") && q.open && q.by == byRank:
			q.by = byLex
		default:
			err = errSyntax
		}
	}
	switch {
	case err != nil:
		return err
	case q.by == byRank && q.window.count != wholeWindow.count:
		return failure("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.withScores:
		return failure("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	default:
		return nil
	}
}

// find opens the sorted set that an argument names, and returns the ranks that the rest ask for.
func (q *rangeQuery) find(c *call, source int) (ranks keyspace.Interval, err error) {
	if err = q.parseOptions(c.args[source+3:], c.Write); err != nil {
		return ranks, err
	}
	low, high := c.args[source+1], c.args[source+2]
	if q.reverse && q.by != byRank {
		low, high = high, low
	}
	r, err := q.by.parse(low, high)
	if err != nil {
		return ranks, err
	}
	switch c.collection, err = c.open(source, keyspace.SortedSet); {
	case err != nil:
	case q.by == byRank:
		ranks = r.in(&c.collection, q.reverse)
	case q.window.offset >= 0:
		ranks = q.window.of(r.in(&c.collection, q.reverse), q.reverse)
	}
	return ranks, err
}

func (q rangeQuery) reply(c *call) error {
	ranks, err := q.find(c, 1)
	if q.withScores {
		c.listRanks(scorePairs, &c.collection, ranks, q.reverse)
	} else {
		c.listRanks(nameArray, &c.collection, ranks, q.reverse)
	}
	return err
}

func zrangestore(c *call) error {
	q := rangeQuery{open: true}
	ranks, err := q.find(c, 2)
	if err != nil {
		return err
	}
	result := c.view.Create(c.key(1), keyspace.SortedSet)
	for _, member := range c.collection.Slice(ranks, false) {
		result.Put(member)
	}
	c.storeResult(c.key(1), &result, keyevent.SortedSet, c.Name)
	return nil
}

package sm

import (
	"math"

	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func onSorted(h collectionHandler) handler {
	return func(c *call) error { return c.with(keyspace.SortedSet, h) }
}

// cutZaddOptions splits the arguments of ZADD that follow its key.
func cutZaddOptions(args [][]byte) (o option, pairs [][]byte) {
	const allowed = optNX | optXX | optGT | optLT | optCH | optIncr
	for ; len(args) > 0; args = args[1:] {
		k := findKeyword(args[0])
		if !allowed.has(k.option) {
			break
		}
		o |= k.option
	}
	return o, args
}

func zaddMembers(args [][]byte) [][]byte {
	_, pairs := cutZaddOptions(args[2:])
	return firstOfEach(pairs[min(1, len(pairs)):], 2)
}

func checkZadd(o option, pairs [][]byte) error {
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return errSyntax
	case o.has(optNX) && o.has(optXX):
		return failure("ERR XX and NX options at the same time are not compatible")
	case oneIf(o.has(optNX))+oneIf(o.has(optGT))+oneIf(o.has(optLT)) > 1:
		return failure("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.has(optIncr) && len(pairs) > 2:
		return failure("ERR INCR option supports a single increment-element pair")
	default:
		return nil
	}
}

// zadd is ZADD with some options given already.
func zadd(given option) handler {
	return func(c *call) error {
		o, pairs := cutZaddOptions(c.args[2:])
		o |= given
		if err := checkZadd(o, pairs); err != nil {
			return err
		}
		scores := make([]float64, len(pairs)/2)
		for i := range scores {
			var ok bool
			if scores[i], ok = double.Parse(pairs[2*i]); !ok {
				return errNotFloat
			}
		}
		return c.with(keyspace.SortedSet, func(c *call, set *keyspace.Collection) error {
			if o.has(optIncr) {
				return c.incrementScore(set, o, pairs[1], scores[0])
			}
			added, changed := 0, 0
			for i, score := range scores {
				name := pairs[2*i+1]
				if old, exists := set.Get(name); o.allowsScore(old, exists, score) && (!exists || score != old.Score()) {
					added, changed = added+oneIf(set.Put(keyspace.Member(name, score))), changed+1
				}
			}
			if c.notifyIf(changed > 0, keyevent.SortedSet, "zadd"); o.has(optCH) {
				added = changed
			}
			c.count(added)
			return nil
		})
	}
}

// allowsScore reports whether NX, XX, GT and LT let a member have a score.
func (o option) allowsScore(old keyspace.Element, exists bool, score float64) bool {
	worse := o.has(optGT) && score <= old.Score() || o.has(optLT) && score >= old.Score()
	return o.allowsKey(exists) && (!exists || !worse)
}

func (c *call) incrementScore(set *keyspace.Collection, o option, name []byte, score float64) error {
	old, exists := set.Get(name)
	if exists {
		score += old.Score()
	}
	switch {
	case !o.allowsScore(old, exists, score):
		c.null()
		return nil
	case math.IsNaN(score):
		return failure("ERR resulting score is not a number (NaN)")
	case !exists || score != old.Score():
		set.Put(keyspace.Member(name, score))
		c.notifyIf(true, keyevent.SortedSet, "zincr")
	}
	c.double(score)
	return nil
}

// zscore gives the score of each member that is named, with no header.
func zscore(c *call, set *keyspace.Collection) error {
	for _, name := range c.args[2:] {
		if e, exists := set.Get(name); exists {
			c.double(e.Score())
		} else {
			c.null()
		}
	}
	return nil
}

func zmscore(c *call, set *keyspace.Collection) error {
	c.header(reply.Array, len(c.args)-2)
	return zscore(c, set)
}

func zrank(origin *end) handler {
	return func(c *call) error {
		withScore := len(c.args) == 4
		if len(c.args) > 4 {
			return c.arityError()
		}
		if withScore && !isWord(c.args[3], "withscore") {
			return errSyntax
		}
		return c.with(keyspace.SortedSet, func(c *call, set *keyspace.Collection) error {
			e, exists := set.Get(c.args[2])
			switch {
			case !exists && withScore:
				c.nullArray()
			case !exists:
				c.null()
			case withScore:
				c.header(reply.Array, 2)
				c.count(origin.distance(set, e))
				c.double(e.Score())
			default:
				c.count(origin.distance(set, e))
			}
			return nil
		})
	}
}

// distance counts the members between the end and one of them.
func (e *end) distance(set *keyspace.Collection, member keyspace.Element) int {
	if e.last {
		return set.Len() - 1 - set.Rank(member)
	}
	return set.Rank(member)
}

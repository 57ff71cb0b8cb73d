package sm

import (
	"math"
	"math/bits"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const (
	// maxRepeatedPicks bounds a negative count. The limit on a reply's size alone
	// would allow tens of millions of picks, and stall the shard for seconds.
	maxRepeatedPicks = request.MaxArgs
	// keySample is how many neighbouring keys RANDOMKEY chooses among, to even
	// out the gaps between their hashes.
	keySample = 16
)

// below returns a random number in [0, n). It leaves nothing to the standard
// library but the generator, since replicas built by different Go releases must agree.
func (c *call) below(n int) int {
	high, _ := bits.Mul64(c.random.Uint64(), uint64(n))
	return int(high)
}

func randomkey(c *call) error {
	start := c.view.RandomPosition(c.scope, c.namespace, c.random.Uint64())
	var sample [][]byte
	gather := func(from, to keyspace.Position) {
		for position, entry := range c.view.Keys(c.scope, c.namespace, from) {
			if position >= to || len(sample) == keySample {
				return
			}
			if entry.Type != keyspace.None {
				sample = append(sample, entry.Name)
			}
		}
	}
	gather(start, math.MaxUint64)
	gather(0, start)
	if len(sample) == 0 {
		c.null()
	} else {
		c.bulk(sample[c.below(len(sample))])
	}
	return nil
}

// pick returns count different elements, or all if there are no more.
func (c *call) pick(collection *keyspace.Collection, count int64) []keyspace.Element {
	size := collection.Len()
	if count >= int64(size) {
		return collection.All()
	}
	// Floyd's algorithm makes every subset equally likely in count steps.
	at := collection.Indexed()
	picked := make([]keyspace.Element, 0, count)
	taken := make(map[int]bool, count)
	for newest := size - int(count); newest < size; newest++ {
		i := c.below(newest + 1)
		if taken[i] {
			i = newest
		}
		taken[i] = true
		picked = append(picked, at(i))
	}
	return picked
}

// pickOne replies with the name of a random element, or null if there is none.
func (c *call) pickOne(collection *keyspace.Collection) []keyspace.Element {
	picked := c.pick(collection, 1)
	if len(picked) == 0 {
		c.null()
	} else {
		c.bulk(picked[0].Name)
	}
	return picked
}

func randomName(c *call, collection *keyspace.Collection) error {
	c.pickOne(collection)
	return nil
}

// randomElements replies with count different elements, or with -count that may repeat.
func (c *call) randomElements(t keyspace.Type, l listing, count int64) error {
	return c.with(t, func(c *call, collection *keyspace.Collection) error {
		if count >= 0 || collection.Len() == 0 {
			c.list(l, c.pick(collection, max(count, 0)))
			return nil
		}
		if -count > maxRepeatedPicks {
			return errTooManyRepeats
		}
		at := collection.Indexed()
		picked := make([]keyspace.Element, -count)
		for i := range picked {
			picked[i] = at(c.below(collection.Len()))
		}
		c.listAsGiven(l, picked)
		return nil
	})
}

func parseSignedCount(arg []byte) (int64, error) {
	count, err := parseInt(arg)
	if count == math.MinInt64 {
		return 0, failure("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	}
	return count, err
}

func srandmember(c *call) error {
	if len(c.args) == 2 {
		return c.with(keyspace.Set, randomName)
	}
	if len(c.args) > 3 {
		return errSyntax
	}
	count, err := parseSignedCount(c.args[2])
	if err != nil {
		return err
	}
	return c.randomElements(keyspace.Set, nameArray, count)
}

// randomPairs is HRANDFIELD or ZRANDMEMBER, whose option asks for pairs.
func randomPairs(t keyspace.Type, option string, pairs listing) handler {
	return func(c *call) error {
		if len(c.args) == 2 {
			return c.with(t, randomName)
		}
		count, err := parseSignedCount(c.args[2])
		switch {
		case err != nil:
			return err
		case len(c.args) == 3:
			return c.randomElements(t, nameArray, count)
		case len(c.args) > 4 || !isWord(c.args[3], option):
			return errSyntax
		case max(count, -count) > math.MaxInt64/2:
			return failure("ERR value is out of range")
		default:
			return c.randomElements(t, pairs, count)
		}
	}
}

func spop(c *call) error {
	if len(c.args) > 3 {
		return errSyntax
	}
	counted := len(c.args) == 3
	var count int64
	if counted {
		var err error
		if count, err = parseInt(c.args[2]); err != nil || count < 0 {
			return errNotPositive
		}
	}
	return c.with(keyspace.Set, func(c *call, set *keyspace.Collection) error {
		var picked []keyspace.Element
		if counted {
			picked = c.pick(set, count)
			c.list(nameSet, picked)
		} else {
			picked = c.pickOne(set)
		}
		for _, member := range picked {
			set.Delete(member.Name)
		}
		if len(picked) > 0 {
			set.Notify("spop")
		}
		return nil
	})
}

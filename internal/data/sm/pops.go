package sm

import (
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// An end is one of the two of a list or a sorted set.
type end struct {
	of   keyspace.Type
	last bool
	word string // that names it in a command

	class               keyevent.Flags
	popEvent, pushEvent string
}

var (
	head    = &end{keyspace.List, false, "left", keyevent.List, "lpop", "lpush"}
	tail    = &end{keyspace.List, true, "right", keyevent.List, "rpop", "rpush"}
	lowest  = &end{keyspace.SortedSet, false, "min", keyevent.SortedSet, "zpopmin", ""}
	highest = &end{keyspace.SortedSet, true, "max", keyevent.SortedSet, "zpopmax", ""}
)

func parseEnd(arg []byte, first, last *end) (*end, error) {
	switch {
	case isWord(arg, first.word):
		return first, nil
	case isWord(arg, last.word):
		return last, nil
	default:
		return nil, errSyntax
	}
}

// take removes up to count elements, the outermost first.
func (e *end) take(collection *keyspace.Collection, count int64) []keyspace.Element {
	ranks, _ := collection.Ranks().Cut(count, e.last)
	taken := collection.Slice(ranks, e.last)
	for _, element := range taken {
		collection.Delete(element.Name)
	}
	return taken
}

// pop takes from the first key that exists, and returns its position, or 0 if none does.
func (e *end) pop(c *call, count int64) (position int, popped []keyspace.Element, err error) {
	for i := range c.keyPositions(c.args) {
		if c.collection, err = c.open(i, e.of); err != nil {
			return 0, nil, err
		}
		if !c.collection.Exists() {
			continue
		}
		popped = e.take(&c.collection, count)
		if c.collection.Save(); count > 0 {
			c.notify(e.class, e.popEvent, c.key(i))
		}
		return i, popped, nil
	}
	return 0, nil, nil
}

// checkTimeout fails if the command is a blocking one, and its timeout is not valid.
func (c *call) checkTimeout() (err error) {
	if c.blocking != nil {
		_, err = c.blocking.timeout(c.args)
	}
	return err
}

// parseAtLeast reads an integer, and has one error for all that may be wrong with it.
func parseAtLeast(arg []byte, least int64, otherwise failure) (int64, error) {
	n, err := parseInt(arg)
	if err != nil || n < least {
		return 0, otherwise
	}
	return n, nil
}

// popCounted is pop for a command whose key may be followed by a count.
func (e *end) popCounted(c *call) (exists bool, popped []keyspace.Element, err error) {
	count := int64(1)
	if len(c.args) > 2 {
		if count, err = parseAtLeast(c.args[2], 0, errNotPositive); err != nil {
			return false, nil, err
		}
	}
	position, popped, err := e.pop(c, count)
	return position > 0, popped, err
}

// popValues is LPOP or RPOP.
func (e *end) popValues(c *call) error {
	if len(c.args) > 3 {
		return c.arityError()
	}
	exists, popped, err := e.popCounted(c)
	switch counted := len(c.args) == 3; {
	case counted && exists:
		c.listAsGiven(valueArray, popped)
	case counted:
		c.nullArray()
	case len(popped) > 0:
		c.bulk(popped[0].Value)
	default:
		c.null()
	}
	return err
}

// popMembers is ZPOPMIN or ZPOPMAX.
func (e *end) popMembers(c *call) error {
	if len(c.args) > 3 {
		return errSyntax
	}
	_, popped, err := e.popCounted(c)
	if len(c.args) == 3 {
		c.listAsGiven(scorePairs, popped)
	} else {
		c.listAsGiven(flatScores, popped)
	}
	return err
}

// popFirst is BLPOP, BRPOP, BZPOPMIN or BZPOPMAX.
func (e *end) popFirst(c *call) error {
	if err := c.checkTimeout(); err != nil {
		return err
	}
	position, popped, err := e.pop(c, 1)
	switch {
	case len(popped) == 0:
		c.nullArray()
	case e.of == keyspace.List:
		c.header(reply.Array, 2)
		c.bulk(c.args[position])
		c.bulk(popped[0].Value)
	default:
		c.header(reply.Array, 3)
		c.bulk(c.args[position])
		c.bulk(popped[0].Name)
		c.double(popped[0].Score())
	}
	return err
}

// popMany is LMPOP, ZMPOP or their blocking forms.
func popMany(first, last *end) handler {
	return func(c *call) error {
		e, count, err := parsePopMany(c.args[c.countAt:], first, last)
		if err == nil {
			err = c.checkTimeout()
		}
		if err != nil {
			return err
		}
		position, popped, err := e.pop(c, count)
		if position == 0 {
			c.nullArray()
			return err
		}
		c.header(reply.Array, 2)
		if c.bulk(c.args[position]); e.of == keyspace.List {
			c.listAsGiven(valueArray, popped)
			return nil
		}
		c.header(reply.Array, len(popped))
		for i := range popped {
			c.listAsGiven(flatScores, popped[i:i+1])
		}
		return nil
	}
}

// parsePopMany reads the arguments from the number of keys on.
func parsePopMany(args [][]byte, first, last *end) (e *end, count int64, err error) {
	keys, err := parseAtLeast(args[0], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return nil, 0, err
	}
	if keys > int64(len(args)-2) {
		return nil, 0, errSyntax
	}
	if e, err = parseEnd(args[1+keys], first, last); err != nil {
		return nil, 0, err
	}
	count, options := 1, args[2+keys:]
	if len(options) >= 2 && isWord(options[0], "count") {
		count, err = parseAtLeast(options[1], 1, "ERR count should be greater than 0")
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = errSyntax
	}
	return e, count, err
}

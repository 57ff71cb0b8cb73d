package sm

import (
	"errors"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A family is the commands for the deadlines of one type's elements: HEXPIRE
// and its kin, or SEXPIRE and its kin. They differ only in their words.
type family struct {
	of         keyspace.Type
	keyword    string
	wrongCount failure
}

var (
	fields  = family{keyspace.Dict, "fields", "ERR numfields should be greater than 0 and match the provided number of fields"}
	members = family{keyspace.Set, "members", "ERR nummembers should be greater than 0 and match the provided number of members"}
)

// What HEXPIRE and HPERSIST answer for an element, besides noDeadline and noSuchItem.
const (
	conditionFailed = 0
	deadlineChanged = 1
	elementDeleted  = 2
)

// cut splits args around the family's keyword, which must not be the last.
func (f family) cut(args [][]byte) (before, after [][]byte, err error) {
	for i := range len(args) - 1 {
		if isWord(args[i], f.keyword) {
			return args[:i], args[i+1:], nil
		}
	}
	return nil, nil, f.wrongCount
}

// parseCounted reads a count, and returns the width arguments of each element
// that follow it. Like Valkey, commands without options skip the keyword unread.
func (f family) parseCounted(args [][]byte, width int) ([][]byte, error) {
	count, err := parseInt(args[0])
	if err != nil {
		return nil, err
	}
	rest := args[1:]
	if count == 0 || len(rest)%width != 0 || count != int64(len(rest)/width) {
		return nil, f.wrongCount
	}
	return rest, nil
}

// setElementLifetime is setLifetime for an element.
func setElementLifetime(collection *keyspace.Collection, e keyspace.Element, life lifetime) (outcome int64) {
	switch {
	case life.over:
		collection.Delete(e.Name)
		return elementDeleted
	case life.deadline == keyspace.Never && e.Deadline == keyspace.Never:
		return noDeadline
	default:
		collection.SetDeadline(e, life.deadline)
		return deadlineChanged
	}
}

// setLifetimes gives a lifetime to those named elements that meet the condition.
func (f family) setLifetimes(c *call, names [][]byte, condition option, life lifetime) error {
	return c.with(f.of, func(c *call, collection *keyspace.Collection) error {
		c.header(reply.Array, len(names))
		changed := false
		for _, name := range names {
			switch e, exists := collection.Get(name); {
			case !exists:
				c.integer(noSuchItem)
			case !condition.allowsDeadline(e.Deadline, life.deadline):
				c.integer(conditionFailed)
			default:
				outcome := setElementLifetime(collection, e, life)
				c.integer(outcome)
				changed = changed || outcome != noDeadline
			}
		}
		if changed {
			collection.NotifyDeadline(life.event())
		}
		return nil
	})
}

func (f family) expire(form timeForm) handler {
	return func(c *call) error {
		before, counted, err := f.cut(c.args[3:])
		if err != nil {
			return err
		}
		condition, err := parseExpireCondition(before)
		if err != nil {
			return err
		}
		names, err := f.parseCounted(counted, 1)
		if err != nil {
			return err
		}
		deadline, err := c.parseDeadline(c.args[2], form, leastElementTime)
		if err != nil {
			return err
		}
		return f.setLifetimes(c, names, condition, lifetime{deadline, c.isPast(deadline)})
	}
}

func (f family) persist(c *call) error {
	names, err := f.parseCounted(c.args[3:], 1)
	if err != nil {
		return err
	}
	return f.setLifetimes(c, names, 0, lifetime{deadline: keyspace.Never})
}

func (f family) ttl(form timeForm) handler {
	return func(c *call) error {
		names, err := f.parseCounted(c.args[3:], 1)
		if errors.Is(err, f.wrongCount) {
			return errSyntax // Valkey words it differently here
		}
		if err != nil {
			return err
		}
		return c.with(f.of, func(c *call, collection *keyspace.Collection) error {
			c.header(reply.Array, len(names))
			for _, name := range names {
				e, exists := collection.Get(name)
				c.replyDeadline(exists, e.Deadline, form)
			}
			return nil
		})
	}
}

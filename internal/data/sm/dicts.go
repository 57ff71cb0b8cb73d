package sm

import (
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func hget(c *call, dict *keyspace.Collection) error {
	field, exists := dict.Get(c.args[2])
	c.bulkOrNull(field.Value, exists)
	return nil
}

func hstrlen(c *call, dict *keyspace.Collection) error {
	field, _ := dict.Get(c.args[2])
	c.count(len(field.Value))
	return nil
}

func hmget(c *call, dict *keyspace.Collection) error {
	c.getFields(dict, c.args[2:], nil)
	return nil
}

// getFields replies with the values of some fields. If life is not nil, it
// gives it to each field once it has read it, and reports whether that changed any.
func (c *call) getFields(dict *keyspace.Collection, names [][]byte, life *lifetime) (changed bool) {
	c.header(reply.Array, len(names))
	for _, name := range names {
		field, exists := dict.Get(name)
		if c.bulkOrNull(field.Value, exists); exists && life != nil {
			changed = setElementLifetime(dict, field, *life) != noDeadline || changed
		}
	}
	return changed
}

func hgetdel(c *call) error {
	names, err := fields.parseCounted(c.args[3:], 1)
	if err != nil {
		return err
	}
	return c.with(keyspace.Dict, func(c *call, dict *keyspace.Collection) error {
		if c.getFields(dict, names, &lifetime{over: true}) {
			dict.Notify("hdel")
		}
		return nil
	})
}

func hgetex(c *call) error {
	o, names, err := parseFieldOptions(c.args[2:], optTime|optPersist, 1)
	if err != nil {
		return err
	}
	return c.with(keyspace.Dict, func(c *call, dict *keyspace.Collection) error {
		if !o.has(optLifetime) {
			c.getFields(dict, names, nil)
			return nil
		}
		life, err := c.parseLifetime(o, leastElementTime)
		if err == nil && c.getFields(dict, names, &life) {
			dict.NotifyDeadline(life.event())
		}
		return err
	})
}

// parseFieldOptions reads options, FIELDS, a count, and width arguments for each field.
func parseFieldOptions(args [][]byte, allowed option, width int) (o options, rest [][]byte, err error) {
	before, counted, err := fields.cut(args)
	if err != nil {
		return o, nil, err
	}
	if o, err = parseOptions(before, allowed); err != nil {
		return o, nil, err
	}
	rest, err = fields.parseCounted(counted, width)
	return o, rest, err
}

func hset(c *call) error {
	added, err := c.putFields()
	c.count(added)
	return err
}

func hmset(c *call) error {
	_, err := c.putFields()
	c.ok()
	return err
}

func (c *call) putFields() (added int, err error) {
	if len(c.args)%2 == 1 {
		return 0, c.arityError()
	}
	err = c.with(keyspace.Dict, func(c *call, dict *keyspace.Collection) error {
		for i := 2; i < len(c.args); i += 2 {
			added += oneIf(dict.Put(keyspace.Element{Name: c.args[i], Value: c.args[i+1]}))
		}
		dict.Notify("hset")
		return nil
	})
	return added, err
}

func hsetnx(c *call, dict *keyspace.Collection) error {
	added := !dict.Has(c.args[2]) && dict.Put(keyspace.Element{Name: c.args[2], Value: c.args[3]})
	if c.boolean(added); added {
		dict.Notify("hset")
	}
	return nil
}

func hsetex(c *call) error {
	o, pairs, err := parseFieldOptions(c.args[2:], optNX|optXX|optFieldCondition|optTime|optKeepTTL, 2)
	if err != nil {
		return err
	}
	return c.with(keyspace.Dict, func(c *call, dict *keyspace.Collection) error {
		if !o.allowsKey(dict.Exists()) {
			c.boolean(false)
			return nil
		}
		life, err := c.parseLifetime(o, leastElementTime)
		if err != nil {
			return err
		}
		allowed := o.allowsFields(dict, pairs)
		changed := false
		for i := 0; allowed && i < len(pairs); i += 2 {
			field := keyspace.Element{Name: pairs[i], Value: pairs[i+1], Deadline: life.deadline}
			if o.has(optKeepTTL) {
				old, _ := dict.Get(field.Name)
				field.Deadline = old.Deadline
			}
			if life.over {
				changed = dict.Delete(field.Name) || changed
			} else {
				dict.Put(field)
				changed = true
			}
		}
		if c.boolean(allowed); changed {
			notifyFieldsSet(dict, o.has(optTime), life.over)
		}
		return nil
	})
}

func notifyFieldsSet(dict *keyspace.Collection, timed, over bool) {
	if dict.Notify("hset"); timed {
		dict.NotifyDeadline(keyspace.Expire)
	}
	if over {
		dict.NotifyDeadline(keyspace.Expired)
	}
}

// allowsFields reports whether FNX or FXX, if given, holds for every field.
func (o option) allowsFields(dict *keyspace.Collection, pairs [][]byte) bool {
	for i := 0; o.has(optFieldCondition) && i < len(pairs); i += 2 {
		if dict.Has(pairs[i]) != o.has(optFXX) {
			return false
		}
	}
	return true
}

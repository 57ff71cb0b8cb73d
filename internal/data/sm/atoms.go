package sm

import (
	"bytes"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func get(c *call) error {
	r, err := c.atom(c.key(1))
	c.bulkOrNull(r.Value, r.Exists())
	return err
}

func set(c *call) error {
	o, err := parseOptions(c.args[3:], optKeyCondition|optGet|optTime|optKeepTTL)
	if err != nil {
		return err
	}
	return c.setAtom(c.args[2], o)
}

func setex(form timeForm) handler {
	return func(c *call) error {
		return c.setAtom(c.args[3], options{option: option(form), time: c.args[2]})
	}
}

func getset(c *call) error { return c.setAtom(c.args[2], options{option: optGet}) }

func (c *call) setAtom(value []byte, o options) error {
	life, err := c.parseLifetime(o, leastAtomTime)
	if err != nil {
		return err
	}
	k := c.key(1)
	var old keyspace.Record
	// A plain SET does not care what was there, which saves it a search.
	if o.has(^optTime) || life.over {
		if old, err = c.atom(k); err != nil && o.has(optGet|optIfEq) {
			return err
		}
	}
	allowed := o.allowsKey(old.Exists()) && (!o.has(optIfEq) || bytes.Equal(old.Value, o.expected))
	switch {
	case o.has(optGet):
		c.bulkOrNull(old.Value, old.Exists())
	case allowed:
		c.ok()
	default:
		c.null()
	}

	switch {
	case !allowed:
	case o.has(optKeepTTL):
		c.view.PutAtom(k, value, old.Deadline)
		c.notify(keyevent.String, "set", k)
	case !life.over:
		c.view.PutAtom(k, value, life.deadline)
		c.notify(keyevent.String, "set", k)
		c.notifyIf(life.deadline != keyspace.Never, keyevent.Generic, "expire")
	case old.Exists():
		c.setLifetime(k, old, life)
	}
	return nil
}

func getdel(c *call) error {
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	if c.bulkOrNull(r.Value, r.Exists()); r.Exists() {
		c.delete(k)
	}
	return nil
}

func delifeq(c *call) error {
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	equal := r.Exists() && bytes.Equal(r.Value, c.args[2])
	if c.boolean(equal); equal {
		c.delete(k)
	}
	return nil
}

func getex(c *call) error {
	o, err := parseOptions(c.args[2:], optTime|optPersist)
	if err != nil {
		return err
	}
	life, err := c.parseLifetime(o, leastAtomTime)
	if err != nil {
		return err
	}
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	if c.bulkOrNull(r.Value, r.Exists()); r.Exists() && o.has(optLifetime) {
		c.setLifetime(k, r, life)
	}
	return nil
}

func mget(c *call) error {
	c.header(reply.Array, len(c.args)-1)
	for i := 1; i < len(c.args); i++ {
		r := c.view.Get(c.key(i))
		c.bulkOrNull(r.Value, r.Type == keyspace.Atom)
	}
	return nil
}

func mset(c *call) error {
	if len(c.args)%2 == 0 {
		return c.arityError()
	}
	c.putAtoms()
	c.ok()
	return nil
}

// msetnx is also SETNX.
func msetnx(c *call) error {
	if len(c.args)%2 == 0 {
		return c.arityError()
	}
	for i := 1; i < len(c.args); i += 2 {
		if c.exists(c.key(i)) {
			c.boolean(false)
			return nil
		}
	}
	c.putAtoms()
	c.boolean(true)
	return nil
}

func (c *call) putAtoms() {
	for i := 1; i < len(c.args); i += 2 {
		c.view.PutAtom(c.key(i), c.args[i+1], keyspace.Never)
		c.notify(keyevent.String, "set", c.key(i))
	}
}

func strlen(c *call) error {
	r, err := c.atom(c.key(1))
	c.count(len(r.Value))
	return err
}

func appendAtom(c *call) error {
	k, tail := c.key(1), c.args[2]
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	if len(r.Value)+len(tail) > request.MaxValueSize {
		return errStringTooLong
	}
	c.view.PutAtom(k, slices.Concat(r.Value, tail), r.Deadline)
	c.notify(keyevent.String, "append", k)
	c.count(len(r.Value) + len(tail))
	return nil
}

func getrange(c *call) error {
	first, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	last, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	r, err := c.atom(c.key(1))
	c.bulk(substring(r.Value, first, last))
	return err
}

// substring counts negative offsets from the end. As in Valkey, one that lies
// before the start means the first byte.
func substring(value []byte, first, last int64) []byte {
	if first < 0 && first > last {
		return nil
	}
	size := int64(len(value))
	if first < 0 {
		first = max(first+size, 0)
	}
	if last < 0 {
		last = max(last+size, 0)
	}
	if last = min(last, size-1); first > last {
		return nil
	}
	return value[first : last+1]
}

func setrange(c *call) error {
	offset, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return failure("ERR offset is out of range")
	}
	k, patch := c.key(1), c.args[3]
	r, err := c.atom(k)
	if err != nil || len(patch) == 0 {
		c.count(len(r.Value))
		return err
	}
	if offset > int64(request.MaxValueSize-len(patch)) {
		return errStringTooLong
	}
	value := make([]byte, max(len(r.Value), int(offset)+len(patch)))
	copy(value, r.Value)
	copy(value[offset:], patch)
	c.view.PutAtom(k, value, r.Deadline)
	c.notify(keyevent.String, "setrange", k)
	c.count(len(value))
	return nil
}

package sm

import (
	"bytes"
	"math"

	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A timeForm is how a command writes a deadline. Each is the option that asks for it.
type timeForm option

const (
	inSeconds      = timeForm(optEX)
	inMilliseconds = timeForm(optPX)
	atSecond       = timeForm(optEXAT)
	atMillisecond  = timeForm(optPXAT)
)

func (f timeForm) relative() bool { return f == inSeconds || f == inMilliseconds }

func (f timeForm) unit() (milliseconds int64) {
	if f == inSeconds || f == atSecond {
		return 1000
	}
	return 1
}

// The least time that each family of commands accepts.
const (
	leastKeyTime     = math.MinInt64
	leastAtomTime    = 1
	leastElementTime = 0
)

// What the TTL commands answer in place of a time.
const (
	noDeadline = -1
	noSuchItem = -2
)

// parseDeadline returns the instant that arg stands for. It may be long past,
// so it must be tested with isPast before it is stored.
func (c *call) parseDeadline(arg []byte, form timeForm, least int64) (int64, error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	var base int64
	if form.relative() {
		base = c.view.At
	}
	unit := form.unit()
	if n < max(least, math.MinInt64/unit) || n > (math.MaxInt64-base)/unit {
		return 0, c.expireTimeError()
	}
	return base + n*unit, nil
}

func (c *call) isPast(deadline int64) bool { return deadline <= c.view.At }

// A lifetime is what a command's options ask of an item's deadline.
type lifetime struct {
	deadline int64
	over     bool // the deadline is past, so the item is to go
}

// event returns what it is to be given the lifetime.
func (life lifetime) event() keyspace.DeadlineEvent {
	switch {
	case life.over:
		return keyspace.Expired
	case life.deadline == keyspace.Never:
		return keyspace.Persist
	default:
		return keyspace.Expire
	}
}

func (c *call) parseLifetime(o options, least int64) (lifetime, error) {
	if !o.has(optTime) {
		return lifetime{deadline: keyspace.Never}, nil
	}
	deadline, err := c.parseDeadline(o.time, timeForm(o.option&optTime), least)
	return lifetime{deadline, c.isPast(deadline)}, err
}

// replyDeadline answers TTL and its kin, rounding to the nearest unit.
func (c *call) replyDeadline(exists bool, deadline int64, form timeForm) {
	switch {
	case !exists:
		c.integer(noSuchItem)
	case deadline == keyspace.Never:
		c.integer(noDeadline)
	default:
		if form.relative() {
			deadline -= c.view.At
		}
		unit := uint64(form.unit())
		c.integer(int64((uint64(deadline) + unit/2) / unit))
	}
}

// parseExpireCondition reads the NX, XX, GT and LT of EXPIRE and its kin.
func parseExpireCondition(args [][]byte) (o option, err error) {
	for _, arg := range args {
		k := findKeyword(arg)
		if !k.option.has(optNX | optXX | optGT | optLT) {
			// Valkey drops line breaks at the end of an error, and blanks the others.
			return 0, failure("ERR Unsupported option " + echo(bytes.TrimRight(arg, "\r\n"), maxEcho))
		}
		o |= k.option
	}
	switch {
	case o.has(optNX) && o != optNX:
		return 0, failure("ERR NX and XX, GT or LT options at the same time are not compatible")
	case o.has(optGT) && o.has(optLT):
		return 0, failure("ERR GT and LT options at the same time are not compatible")
	default:
		return o, nil
	}
}

// allowsDeadline reports whether the condition lets one deadline replace another.
func (o option) allowsDeadline(old, deadline int64) bool {
	if old == keyspace.Never {
		return !o.has(optXX | optGT)
	}
	return !o.has(optNX) && (!o.has(optGT) || deadline > old) && (!o.has(optLT) || deadline < old)
}

func expire(form timeForm) handler {
	return func(c *call) error {
		condition, err := parseExpireCondition(c.args[3:])
		if err != nil {
			return err
		}
		deadline, err := c.parseDeadline(c.args[2], form, leastKeyTime)
		if err != nil {
			return err
		}
		k := c.key(1)
		r := c.view.Get(k)
		allowed := r.Exists() && condition.allowsDeadline(r.Deadline, deadline)
		if allowed {
			c.setLifetime(k, r, lifetime{deadline, c.isPast(deadline)})
		}
		c.boolean(allowed)
		return nil
	}
}

// setLifetime changes the deadline of a key that exists, and reports whether
// there was anything to do.
func (c *call) setLifetime(k keyspace.Key, r keyspace.Record, life lifetime) bool {
	switch {
	case life.over:
		c.view.Delete(k)
	case life.deadline == keyspace.Never && r.Deadline == keyspace.Never:
		return false
	default:
		r.Deadline = life.deadline
		c.view.Put(k, r)
	}
	c.view.Events.NotifyDeadline(life.event(), k)
	return true
}

func persist(c *call) error {
	k := c.key(1)
	r := c.view.Get(k)
	c.boolean(r.Exists() && c.setLifetime(k, r, lifetime{deadline: keyspace.Never}))
	return nil
}

func ttl(form timeForm) handler {
	return func(c *call) error {
		r := c.view.Get(c.key(1))
		c.replyDeadline(r.Exists(), r.Deadline, form)
		return nil
	}
}

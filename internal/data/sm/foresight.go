package sm

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// Foresight only saves time: what it misses is fetched when a command comes upon it.

func (c *coldSide) ForeseeAdvance(now int64) {
	if c.coming = now; c.Tree().Cold() > 0 {
		c.m.store.ForeseeSweep(now)
	}
}

func (c *coldSide) Foresee(run []byte) {
	switch m := c.m; {
	case c.Tree().Cold() == 0 || len(run) == 0:
	case handoff.IsOp(run):
		m.shard.Foresee(run)
	case txn.IsOp(run):
		m.Participant().Foresee(run)
	case run[0] == watchMarker:
		in := codec.NewReader(run[min(2, len(run)):])
		if k := keyspace.ReadKey(&in); in.Err() == nil {
			m.store.Foresee(k, keyspace.Intent{})
		}
	default:
		for q := range m.requestsOf(run) {
			m.foresee(q, max(c.coming, m.store.Now()))
		}
	}
}

func (m *Machine) foresee(q *decoded, now int64) {
	if g := q.guard; g != nil {
		deadline := g.until
		if deadline == 0 {
			deadline = now + request.ReceiptLife.Milliseconds()
		}
		m.store.Foresee(g.receipt, keyspace.Intent{Retimes: true, Deadline: deadline})
	}
	c := &m.call
	c.view.At = now
	for i := range q.steps {
		c.step = &q.steps[i]
		intent := keyspace.Intent{Changes: c.Write}
		if c.elements != nil {
			intent.Elements = c.elements(c.args)
		}
		if c.Write {
			intent.Deadline, intent.Retimes = c.likelyDeadline()
		}
		for k := range c.keys() {
			m.store.Foresee(k, intent)
		}
	}
}

// likelyDeadline reports whether the command will probably replace the deadlines of its keys,
// or delete them, and with what.
func (c *call) likelyDeadline() (deadline int64, retimes bool) {
	var o options
	switch c.Name {
	case "del", "unlink", "getdel", "getset", "mset", "persist", "rename":
	case "set":
		o, _ = parseOptions(c.args[3:], optKeyCondition|optGet|optTime|optKeepTTL)
		if o.has(optNX | optKeepTTL) {
			return keyspace.Never, false
		}
	case "getex":
		if o, _ = parseOptions(c.args[2:], optTime|optPersist); o.option == 0 {
			return keyspace.Never, false
		}
	case "setex", "expire":
		o = options{option: optEX, time: c.args[2]}
	case "psetex", "pexpire":
		o = options{option: optPX, time: c.args[2]}
	case "expireat":
		o = options{option: optEXAT, time: c.args[2]}
	case "pexpireat":
		o = options{option: optPXAT, time: c.args[2]}
	default:
		return keyspace.Never, false
	}
	life, _ := c.parseLifetime(o, leastAtomTime)
	return life.deadline, true
}

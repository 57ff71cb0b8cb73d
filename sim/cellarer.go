package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	cellar = "cellar"
	// A rack has enough bins to fill several leaves of a tree, and a write takes up to a crate.
	bins, crate = 64, 10
)

// A cellarer keeps many values side by side and seldom touches each, so that they lie in long
// gaps and in old files. It sends one request after another, and so knows what each may hold.
type cellarer struct {
	*cluster
	dice    dice
	racks   [3]rack
	vintage int
}

// A rack is the keys of one slot, or the fields of one dict.
type rack struct {
	name string
	// put, remove and get are formats for the name, a bin's number and, for put, the value.
	put, remove, get string
	bins             [bins]bin
}

// A bin holds its last value, where "" is none, or that of any write whose outcome is unknown.
type bin struct {
	last   string
	strays []string
}

func (b *bin) mayHold(value string) bool { return value == b.last || slices.Contains(b.strays, value) }

func newCellarer(c *cluster) *cellarer {
	return &cellarer{cluster: c, dice: newDice(c.scenario.seed, "cellarer", 0), racks: [...]rack{
		{name: "red", put: "SET {%s}%d %s", remove: "DEL {%s}%d", get: "GET {%s}%d"},
		// Two centuries outlast even the leap of a shard that began without agreed time, in 1970.
		{name: "port", put: "SET {%s}%d %s EX 6400000000", remove: "DEL {%s}%d", get: "GET {%s}%d"},
		{name: "white", put: "HSET %s %d %s", remove: "HDEL %s %d", get: "HGET %s %d"},
	}}
}

func (c *cellarer) keys() []string { return []string{c.racks[0].name, c.racks[2].name} }

func (c *cellarer) start() {
	if c.healed {
		return
	}
	next := func() { c.after(c.dice.spread(20*time.Millisecond, time.Second), c.start) }
	p := oneOf(c.dice, c.machines...).running()
	if p == nil {
		next()
		return
	}
	r, judge := c.draw()
	x := &exchange{process: p, requests: []request.Request{r}}
	x.done = func() {
		c.recordBytes(x.requests[0].Reply)
		op := describe(&x.requests[0])
		c.tracef("the cellarer at %s: %v -> %v", p.name, op.Request, op.Reply)
		judge(op)
		next()
	}
	x.start(tryTimeout)
}

// draw returns a request, and what to do with its outcome.
func (c *cellarer) draw() (request.Request, func(linearizability.Operation)) {
	r := &c.racks[c.dice.IntN(len(c.racks))]
	chosen := c.dice.Perm(bins)[:2+c.dice.IntN(crate-1)]
	switch n := c.dice.IntN(10); {
	case n < 6:
		return c.write(r, chosen)
	case n < 8:
		return r.reading(chosen), ifAnswered(func(reply linearizability.Reply) { c.see(r, chosen, reply) })
	case n < 9:
		return requestIn(cellar, "KEYS {*"), ifAnswered(c.seeKeys)
	default:
		return requestIn(cellar, "HGETALL %s", c.racks[2].name), ifAnswered(c.seeFields)
	}
}

func ifAnswered(take func(linearizability.Reply)) func(linearizability.Operation) {
	return func(op linearizability.Operation) {
		if op.Outcome == linearizability.Answered && op.Reply.Kind != linearizability.Error {
			take(op.Reply)
		}
	}
}

func (c *cellarer) write(r *rack, chosen []int) (request.Request, func(linearizability.Operation)) {
	commands, values := make([]string, len(chosen)), make([]string, len(chosen))
	for i, number := range chosen {
		if commands[i] = fmt.Sprintf(r.remove, r.name, number); c.dice.percent(75) {
			// Values of one length leave nothing but their contents to give an old one away.
			c.vintage++
			values[i] = fmt.Sprintf("%06d", c.vintage)
			commands[i] = fmt.Sprintf(r.put, r.name, number, values[i])
		}
	}
	return requestIn(cellar, "%s", strings.Join(commands, ";")), func(op linearizability.Operation) {
		for i, number := range chosen {
			switch b := &r.bins[number]; {
			case op.Outcome == linearizability.Unknown:
				b.strays = append(b.strays, values[i])
			case op.Outcome == linearizability.Answered && op.Reply.Kind == linearizability.Array:
				b.last = values[i]
			}
		}
	}
}

func (r *rack) reading(chosen []int) request.Request {
	var commands []string
	for _, number := range chosen {
		commands = append(commands, fmt.Sprintf(r.get, r.name, number))
	}
	return requestIn(cellar, "%s", strings.Join(commands, ";"))
}

func (c *cellarer) see(r *rack, chosen []int, values linearizability.Reply) {
	if len(values.Items) != len(chosen) {
		c.violate(checkCellar, fmt.Errorf("a read of %d bins of %s gave %v", len(chosen), r.name, values))
		return
	}
	for i, number := range chosen {
		c.seeBin(r, number, values.Items[i].Text)
	}
}

func (c *cellarer) seeBin(r *rack, number int, value string) {
	if b := &r.bins[number]; !b.mayHold(value) {
		c.violate(checkCellar, fmt.Errorf("bin %d of %s holds %q, and was left with %q or one of %q", number, r.name, value, b.last, b.strays))
	}
}

func (c *cellarer) seeFields(pairs linearizability.Reply) {
	values := map[string]string{}
	for pair := range slices.Chunk(pairs.Items, 2) {
		values[pair[0].Text] = pair[1].Text
	}
	for number := range bins {
		c.seeBin(&c.racks[2], number, values[fmt.Sprint(number)])
	}
}

// seeKeys wants every key that was there throughout.
func (c *cellarer) seeKeys(keys linearizability.Reply) {
	for i := range c.racks[:2] {
		for number := range bins {
			key := fmt.Sprintf("{%s}%d", c.racks[i].name, number)
			if !slices.ContainsFunc(keys.Items, func(item linearizability.Reply) bool { return item.Text == key }) {
				c.seeBin(&c.racks[i], number, "")
			}
		}
	}
}

func (c *cellarer) conclude(m *machine) error {
	for i := range c.racks {
		for chosen := range slices.Chunk(c.dice.Perm(bins), bins/4) {
			values, err := m.ask(c.racks[i].reading(chosen))
			if err != nil {
				return err
			}
			c.see(&c.racks[i], chosen, values)
		}
	}
	return nil
}

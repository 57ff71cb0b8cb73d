package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	newsroom   = "news" // the crier's namespace
	newsEvents = "KA"
	// newsTime is enough for news to arrive, or for its loss to be told, in a cluster at peace.
	newsTime = 3 * time.Second
)

// A crier publishes messages and changes keys, and keeps a listener on every node.
type crier struct {
	*cluster
	dice      dice
	listeners []*listener
	// news holds all that a listener may hear, by channel and payload.
	news   map[string]*news
	told   []*news // in order
	serial int     // makes each payload and key unique
	// eventsOn says that every node has had the setting.
	eventsOn bool
}

func newCrier(c *cluster) *crier {
	return &crier{cluster: c, dice: newDice(c.scenario.seed, "crier", 0), news: map[string]*news{}}
}

var newsTags = []string{"{a}", "{b}", "{c}"}

func (*crier) keys() []string { return newsTags }

func (c *crier) start() {
	if c.healed {
		return
	}
	c.after(c.dice.spread(time.Millisecond, time.Second), c.start)
	c.listen()
	if !c.eventsOn && c.dice.percent(30) {
		c.switchEventsOn()
	}
	if p := oneOf(c.dice, c.machines...).running(); p != nil {
		c.publish(p, func([]int) {})
		c.write(p, func() {})
	}
}

// listen hears what has come, and gives each new process a listener.
func (c *crier) listen() {
	listened := map[*process]bool{}
	for _, l := range c.listeners {
		c.violate(checkPubSub, l.hear(c))
		listened[l.process] = true
	}
	for _, m := range c.machines {
		if p := m.running(); p != nil && !listened[p] {
			c.listeners = append(c.listeners, newListener(p, len(c.told)))
		}
	}
}

func (c *crier) switchEventsOn() {
	if c.layout == nil {
		return
	}
	if c.layout.Document(pubsub.Setting).Revision == 0 {
		c.withOverview(c.dice, func(p *process, o *control.Overview) {
			c.askController(p, o.Revise(pubsub.Setting, newsEvents), router.Write, func([]byte) {})
		})
		return
	}
	for _, m := range c.machines {
		if c.healed && !slices.Contains(c.members(), m) {
			continue // it was removed before it had any map, and never gets one
		}
		if p := m.running(); !m.out && (p == nil || p.announced < c.layout.Version) {
			return
		}
	}
	c.eventsOn = true
}

// expect makes it known that something may be heard from now on.
func (c *crier) expect(series, channel, payload string) *news {
	c.listen()
	n := &news{text: channel + " " + payload, number: len(c.told), series: series, moves: c.reached[probe.MoveActivate]}
	c.news[n.text], c.told = n, append(c.told, n)
	return n
}

func (c *crier) publish(p *process, done func(receivers []int)) {
	p.node.WithRelay(func(r *pubsub.Relay) {
		if !r.Connected() || c.layout == nil || c.layout.NodeNamed(p.name) == nil {
			return
		}
		var messages []pubsub.Message
		for range 1 + c.dice.IntN(3) {
			c.serial++
			m := pubsub.Message{Namespace: newsroom, Channel: oneOf(c.dice, newsTags...), Payload: strconv.Itoa(c.serial)}
			n := c.expect(fmt.Sprint(p.name, p.started), m.Channel, m.Payload)
			n.owed, n.publisher, messages = true, c.layout.NodeNamed(p.name).ID, append(messages, m)
		}
		r.Publish(messages, done)
	})
}

// write gives short lives to keys that are never used again, or fails to.
func (c *crier) write(p *process, done func()) {
	var names [2]string
	for i := range names {
		c.serial++
		names[i] = oneOf(c.dice, newsTags...) + strconv.Itoa(c.serial)
	}
	life := c.dice.spread(5*time.Millisecond, 2*time.Second).Milliseconds()
	const both = "SET %[1]s v PX %[3]d; SET %[2]s v PX %[3]d"
	r, written := requestIn(newsroom, both, names[0], names[1], life), names[:]
	switch c.dice.IntN(8) {
	case 0:
		r, written = requestIn(newsroom, both+"; INCR %[1]s", names[0], names[1], life), nil
	case 1:
		r.Rehearse, written = true, nil
	case 2, 3, 4:
		r, written = requestIn(newsroom, "SET %s v PX %d", names[0], life), names[:1]
	}
	var events, prompt []*news // an expiry is not owed, since a wrong clock may put it off
	for _, name := range written {
		for _, event := range []string{"set", "expire", "expired"} {
			n := c.expect(name, "__keyspace@"+newsroom+"__:"+name, event)
			if events = append(events, n); event != "expired" {
				prompt = append(prompt, n)
			}
		}
	}
	wereOn, requests := c.eventsOn, []request.Request{r}
	x := &exchange{process: p, requests: requests, done: func() {
		op := describe(&requests[0])
		for _, n := range events {
			n.void = op.Outcome == linearizability.NotApplied
		}
		for _, n := range prompt {
			n.owed = op.Outcome == linearizability.Answered && op.Reply.Kind != linearizability.Error && wereOn
		}
		done()
	}}
	x.start(tryTimeout)
}

// conclude settles the account of the faults, and then allows no loss at all.
func (c *crier) conclude(m *machine) error {
	err := c.eventually(recoveryBound, func() error {
		if c.switchEventsOn(); !c.eventsOn {
			return errors.New("keyspace events cannot be switched on")
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.runFor(newsTime)
	c.listen()
	peace, members := len(c.told), c.members()
	awaited := 0
	for _, through := range append(members, m) {
		p := through.running()
		if p == nil {
			return fmt.Errorf("node %s does not run", through.name)
		}
		awaited += 2
		c.write(p, func() { awaited-- })
		c.publish(p, func(receivers []int) {
			if awaited--; receivers[0] != len(members) {
				c.violate(checkPubSub, fmt.Errorf("a message has reached %d listeners of %d", receivers[0], len(members)))
			}
		})
	}
	if c.runUntil(c.now+recoveryBound, func() bool { return awaited == 0 }); awaited > 0 {
		return errors.New("a message or a write is never answered")
	}
	c.runFor(newsTime)
	c.listen()
	for _, l := range c.listeners {
		c.violate(checkPubSub, l.account(c, peace))
	}
	return nil
}

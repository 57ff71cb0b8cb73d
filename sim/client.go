package sim

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/verify/workload"
)

// A client does what a front door does for one connection, to a node that it
// chooses anew now and then.
type client struct {
	*storeSubject
	id   int
	dice dice
	home *machine
	busy bool
	// remote is set if it sends through the remote client's rules, and not to one node.
	remote *remoteCaller
}

func newClient(c *storeSubject, id int) *client {
	return &client{storeSubject: c, id: id, dice: newDice(c.scenario.seed, "client", id), home: c.machines[id%len(c.machines)]}
}

// work sends the workload's requests until the faults end.
func (c *client) work() {
	if c.healed {
		return
	}
	if !c.staysInSeries() && c.dice.percent(30) || c.home.running() == nil {
		c.home = oneOf(c.dice, c.machines...)
	}
	c.avoidStalledHome()
	p := c.home.running()
	if p == nil {
		c.after(c.dice.between(0, 100*time.Millisecond), c.work)
		return
	}
	timeout := 4 * time.Second
	if c.dice.percent(10) {
		timeout = c.dice.spread(time.Millisecond, timeout)
	}
	send := c.send
	if c.remote != nil {
		send = c.sendRemotely
	}
	send(p, c.workload.Next(c.id, c.trueTime()), timeout, func() { c.after(c.thinkTime(), c.work) })
}

// staysInSeries lets most series under a Hold go on at once, and at the same node.
func (c *client) staysInSeries() bool { return c.workload.Holds(c.id) && c.dice.percent(90) }

// thinkTime makes the load come in bursts, many of them just ahead of a fault: a
// fault that meets no request in flight shows little.
func (c *client) thinkTime() time.Duration {
	if c.staysInSeries() || c.dice.percent(60) {
		return c.dice.between(0, time.Millisecond)
	}
	rest := c.dice.spread(20*time.Millisecond, 2*time.Second)
	next := slices.IndexFunc(c.scenario.faults, func(f Fault) bool { return f.At > c.now })
	if next >= 0 && c.dice.percent(70) {
		lead := c.dice.between(0, 4*(c.scenario.latency+c.scenario.syncTime))
		rest = min(rest, max(0, c.scenario.faults[next].At-lead-c.now))
	}
	return rest
}

// send runs requests as one pipeline and records what came of them.
func (c *client) send(p *process, requests []request.Request, timeout time.Duration, done func()) {
	x := &exchange{process: p, requests: requests, patient: c.setsNoDeadline(), done: c.begin(p, requests, done)}
	x.start(timeout)
}

// sendRemotely is send with as many tries as it takes, which the history knows nothing of.
func (c *client) sendRemotely(p *process, requests []request.Request, timeout time.Duration, done func()) {
	c.remote.call(p.machine, requests, 2*timeout, c.begin(p, requests, done))
}

// begin returns what to call once the requests have all the replies that they will get.
// One without has an unknown outcome.
func (c *client) begin(p *process, requests []request.Request, done func()) (end func()) {
	called := c.moment()
	c.busy = true
	return func() {
		c.busy = false
		returned := c.moment()
		for i := range requests {
			c.recordBytes(requests[i].Reply)
			if c.trace != nil {
				op := workload.Operation(&requests[i], called, returned)
				manner := ""
				if requests[i].Stale {
					manner = "stale "
				}
				c.tracef("client %d at %s, after %v: %s%v -> %v", c.id, p.name, returned.Time.Sub(called.Time), manner, op.Request, op.Reply)
			}
		}
		c.workload.Record(c.id, requests, called, returned)
		c.lookOut(p)
		done()
	}
}

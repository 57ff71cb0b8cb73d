package sim

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/router"
	"github.com/patchouli/patchouli/internal/workload"
)

// A client does what a front door does for one connection, to a node that it
// chooses anew now and then.
type client struct {
	*storeSubject
	id   int
	dice dice
	home *machine
	busy bool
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
	c.send(p, c.workload.Next(c.id, c.trueTime()), timeout, func() { c.after(c.thinkTime(), c.work) })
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
	x := &exchange{client: c, process: p, requests: requests, called: c.moment(), done: done}
	c.busy = true
	p.connections = append(p.connections, x)
	c.after(timeout, x.giveUp)
	x.proceed()
}

// An exchange is one pipeline in flight.
type exchange struct {
	client   *client
	process  *process
	requests []request.Request
	called   workload.Moment
	call     *router.Call
	late     bool
	over     bool
	done     func()
}

// proceed passes the requests that have no reply yet, as a request.Backend's caller does.
func (x *exchange) proceed() {
	x.call = router.NewCall(x.requests, x.proceed)
	switch {
	case x.call == nil:
		x.finish()
		x.client.replied()
	case x.late:
		x.call.Abandon("timed out")
	default:
		x.process.node.Submit(x.call)
	}
}

func (x *exchange) giveUp() {
	if !x.over && !x.waitsOn() {
		x.late = true
		x.process.node.Cancel(x.call, "timed out")
	}
}

// finish also serves when the connection breaks: a request with no reply then has
// an unknown outcome.
func (x *exchange) finish() {
	c := x.client
	x.over, c.busy = true, false
	x.process.disconnect(x)
	returned := c.moment()
	for i := range x.requests {
		c.recordBytes(x.requests[i].Reply)
		if c.trace != nil {
			op := workload.Operation(&x.requests[i], x.called, returned)
			manner := ""
			if x.requests[i].Stale {
				manner = "stale "
			}
			c.tracef("client %d at %s, after %v: %s%v -> %v", c.id, x.process.name, returned.Time.Sub(x.called.Time), manner, op.Request, op.Reply)
		}
	}
	c.workload.Record(c.id, x.requests, x.called, returned)
	c.lookOut(x)
	x.done()
}

package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/resend"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/verify/workload"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	tryTimeout = 4 * time.Second
	// latestStraggler outlasts every window, and is well within request.ReceiptLife.
	latestStraggler = 12 * time.Second
)

// A remoteCaller does what the remote client does, by the same rules: it sends a pipeline
// through one node after another. Its network loses replies, and delivers some tries long
// after they were given up.
type remoteCaller struct {
	*cluster
	name string
	dice dice
	keys int
}

func newRemoteCaller(c *cluster, name string) *remoteCaller {
	return &remoteCaller{cluster: c, name: name, dice: newDice(c.scenario.seed, name, 0)}
}

func (s *storeSubject) makeSomeRemote() {
	d := newDice(s.scenario.seed, "remote clients", 0)
	share := oneOf(d, 0, 0, 0, 40, 80)
	for _, c := range s.clients {
		if d.percent(share) {
			c.remote = newRemoteCaller(s.cluster, fmt.Sprint("remote client ", c.id))
		}
	}
}

func (r *remoteCaller) newKey() string {
	r.keys++
	return r.name + "." + strconv.Itoa(r.keys)
}

// call gives every request a Reply, and then calls done.
func (r *remoteCaller) call(first *machine, requests []request.Request, timeout time.Duration, done func()) {
	for i := range requests {
		if r.dice.percent(25) && r.receiptsLast() {
			requests[i].Once = &request.Once{Key: r.newKey()}
		}
	}
	c := &remoteCall{
		remoteCaller: r, pipeline: resend.New(requests, r.drawGuard()), home: first,
		deadline: r.now + timeout, receipts: map[string][]byte{}, done: done,
	}
	c.try()
}

// receiptsLast reports whether no shard's time can jump by a receipt's life, after which a
// copy under a caller's own key would rightly run again. Wrong clocks can do that, and so
// can good ones to a shard that has begun without them.
func (c *cluster) receiptsLast() bool {
	return c.scenario.wrongClocks == 0 && c.layout != nil && !slices.ContainsFunc(c.layout.Shards(), func(g layout.Group) bool {
		return len(g.Slots) > 0 && c.trueTime().Sub(c.latest[g.ID].time) > request.ReceiptLife/2
	})
}

func (r *remoteCaller) drawGuard() resend.Guard {
	g := resend.Guard{NewKey: r.newKey, Now: r.trueTime(), Window: r.dice.between(time.Second, 6*time.Second)}
	switch r.dice.IntN(20) {
	case 0:
		g.Window = 0
	case 1, 2:
		g.Now = g.Now.Add(oneOf[time.Duration](r.dice, -1, 1) * r.dice.spread(100*time.Millisecond, time.Hour))
	case 3: // too far ahead, but only for a moment
		g.Now = g.Now.Add(request.ReceiptLife - g.Window + r.dice.spread(time.Millisecond, time.Second))
	}
	return g
}

// A remoteCall is one pipeline, through all its tries.
type remoteCall struct {
	*remoteCaller
	pipeline *resend.Pipeline
	home     *machine
	deadline time.Duration
	lostATry bool
	// receipts holds the first recorded reply under each key, whichever copy got it.
	receipts map[string][]byte
	done     func()
}

func (c *remoteCall) try() {
	if c.now >= c.deadline {
		c.pipeline.GiveUp("timed out")
	}
	switch p := c.home.running(); {
	case c.pipeline.Done():
		c.done()
	case p == nil:
		c.failOver()
	case c.healed || c.dice.percent(80):
		c.await(p)
	case c.dice.percent(50):
		c.deliver(p, c.pipeline.Try(), func() {})
		c.loseSoon()
	default:
		try := c.pipeline.Try()
		c.after(c.dice.spread(10*time.Millisecond, latestStraggler), func() { c.straggle(try) })
		c.loseSoon()
	}
}

func (c *remoteCall) failOver() {
	c.home = oneOf(c.dice, c.machines...)
	c.after(c.dice.spread(time.Millisecond, 500*time.Millisecond), c.try)
}

// await makes a try whose answer arrives, unless the node dies.
func (c *remoteCall) await(p *process) {
	try := c.pipeline.Try()
	c.deliver(p, try, func() {
		if p.dead {
			c.lose()
			return
		}
		progress := c.pipeline.Settle(try)
		for _, r := range try {
			if r.Recorded && c.lostATry {
				c.count(answeredAfterLoss)
			}
			if r.Recorded && !c.pipeline.ShardTime.IsZero() {
				c.count(guessCorrected)
			}
		}
		if progress || c.pipeline.Done() {
			c.try()
		} else {
			c.failOver()
		}
	})
}

// loseSoon breaks the connection at any moment of a try's way through the cluster.
func (c *remoteCall) loseSoon() {
	c.after(c.dice.between(0, 8*(c.scenario.latency+c.scenario.syncTime)), c.lose)
}

func (c *remoteCall) lose() {
	c.lostATry = true
	c.pipeline.Lost("the connection broke")
	c.failOver()
}

// straggle delivers a try that its caller has given up.
func (c *remoteCall) straggle(try []request.Request) {
	p, over := oneOf(c.dice, c.machines...).running(), c.pipeline.Done()
	if p == nil || c.healed {
		return
	}
	c.deliver(p, try, func() {
		if try[0].Recorded && over {
			c.count(stragglerAnswered)
		}
		if strings.HasPrefix(describe(&try[0]).Reply.Text, request.Untimely) && over {
			c.count(stragglerRefused)
		}
	})
}

func (c *remoteCall) deliver(p *process, try []request.Request, done func()) {
	x := &exchange{process: p, requests: try, done: func() {
		for i := range try {
			c.checkReceipt(p, &try[i])
		}
		done()
	}}
	x.start(tryTimeout)
}

// checkReceipt holds all copies of a write to one reply, even if that is a failure.
func (c *remoteCall) checkReceipt(p *process, r *request.Request) {
	if c.trace != nil {
		op := describe(r)
		c.tracef("%s tried at %s, under %v: %v -> %v", c.name, p.name, r.Once, op.Request, op.Reply)
	}
	if !r.Recorded {
		if r.Once != nil && failedInTheStore(r) {
			op := describe(r)
			c.violate(checkReceipts, fmt.Errorf("%v failed with %v and left no receipt, so a late copy could succeed", op.Request, op.Reply))
		}
		return
	}
	if first, ok := c.receipts[r.Once.Key]; !ok {
		c.receipts[r.Once.Key] = r.Reply
	} else if !bytes.Equal(first, r.Reply) {
		op := describe(r)
		c.violate(checkReceipts, fmt.Errorf("%v was answered with %v, and an earlier copy with %q", op.Request, op.Reply, first))
	}
}

// failedInTheStore reports whether a guarded write ran, and met data that it could not use or
// waited in vain.
func failedInTheStore(r *request.Request) bool {
	answer := describe(r).Reply
	wrongType := answer.Kind == linearizability.Error && strings.HasPrefix(answer.Text, "WRONGTYPE ")
	_, route, err := sm.Encode(nil, r)
	return err == nil && route.Guarded && (wrongType || route.Blocks && answer.Kind == linearizability.Null)
}

// describe puts a request and its reply in the checker's terms.
func describe(r *request.Request) linearizability.Operation {
	return workload.Operation(r, workload.Moment{}, workload.Moment{})
}

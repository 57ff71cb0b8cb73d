package router

import (
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const stillWaiting = "it was still waiting for an element"

var tooManyAwaited = fmt.Sprintf("blocking commands on one node may wait for %d keys at most", request.MaxAwaitedKeys)

// A blocker is the waiting of a blocking command, which has its call to itself.
//
// Each try is an ordinary write, and one that finds nothing changes nothing. So only the
// last has an effect, and whatever happens to the waiting between them, an element goes
// to one caller. The waiting decides only how soon.
type blocker struct {
	call *Call
	// fresh is the request as each try begins with it.
	fresh part
	lines []*line // joined once a try has found nothing
	// wokenBy counts the present try among those that it has started.
	wokenBy *line

	parked  bool
	expired bool
	last    bool // the present try's null stands
}

// Unblock ends the waiting of a blocking command as its timeout would, and lets a try that is
// under way finish. It must run on the router's loop, and may before the call has started.
func (c *Call) Unblock() {
	if b := c.blocker; b != nil && !c.ended {
		if b.expired = true; b.parked {
			b.parked = false
			b.giveUp()
		}
	}
}

// Blocking returns the request of a call that may wait for an element, or nil.
func (c *Call) Blocking() *request.Request {
	if c.blocker == nil {
		return nil
	}
	return c.blocker.fresh.request
}

func (b *blocker) start() {
	if timeout, _ := sm.WaitOf(b.fresh.request.Commands[0]); timeout > 0 {
		b.countDown(timeout)
	}
}

// countDown goes in steps because a timer cannot be cancelled, and keeps the call in memory.
func (b *blocker) countDown(left time.Duration) {
	step := min(left, 5*time.Second)
	b.call.router.Loop.After(step, func() {
		if left == step {
			b.call.Unblock()
		} else if !b.call.ended {
			b.countDown(left - step)
		}
	})
}

// holdsOn looks at the end of a round, and reports whether the blocker has taken the call over.
func (b *blocker) holdsOn() bool {
	c, r := b.call, b.fresh.request
	if b.parked { // and so cancelled
		b.parked, c.stopped = false, stillWaiting
	}
	if b.last || r.Recorded || !reply.IsNull(r.Reply) {
		return false
	}
	r.Reply, c.parts[0] = nil, b.fresh
	c.setbacks, c.replyBytes, c.overlong = 0, 0, false // or the next try could end the call unanswered
	switch {
	case c.stopped != "":
		return false
	case b.expired:
		b.giveUp()
	case b.lines == nil && !c.router.waiting.admit(b):
		c.stopped = tooManyAwaited
		return false
	default:
		b.parked = true
		b.settle()
	}
	return true
}

func (b *blocker) wake(by *line) {
	b.call.router.Loop.Reach(probe.WaiterWoken)
	b.parked, b.wokenBy = false, by
	by.woken++
	b.call.beginRound()
}

// giveUp answers null, as of the last try. A guarded request needs one more, which leaves a
// receipt whatever it finds: a copy at another node must not take an element afterwards.
func (b *blocker) giveUp() {
	c := b.call
	if b.last = true; b.fresh.Guarded {
		sm.RecordNull(c.run[b.fresh.start:b.fresh.end])
		c.beginRound()
		return
	}
	b.fresh.request.Reply = reply.AppendNullArray(nil)
	c.endRound()
}

// leave gives up the blocker's places when its call ends.
func (b *blocker) leave() {
	for _, l := range b.lines {
		l.remove(b)
	}
	b.settle()
}

// settle ends a try, and lets the lines look after whoever waits in them now.
func (b *blocker) settle() {
	if b.wokenBy != nil {
		b.wokenBy.woken--
		b.wokenBy = nil
	}
	for _, l := range b.lines {
		l.review()
	}
}

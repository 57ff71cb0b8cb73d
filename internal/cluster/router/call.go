package router

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// A call stops taking requests at maxCallSize bytes, and stops sending them again
// at maxCallReplies. Its caller passes the rest in another.
const (
	maxCallSize    = 256 << 10
	maxCallReplies = 4 << 20
)

// A Call is one pass of request.Backend's Execute. It goes in rounds. In each, the
// requests for one shard travel as one Op, which keeps those of a slot in order,
// and what a shard puts off or sends away waits for the next. A request that needs
// several shards has a round to itself, and a coordinator.
type Call struct {
	router *Router
	done   func()
	run    []byte // the encoded requests
	parts  []part // those that had no reply when the round began
	// untaken are the requests that are left for another call.
	untaken []request.Request
	// replyBytes counts the replies so far.
	replyBytes int
	began      time.Duration
	// overlong says that the caller should pass the rest in another call, with a timeout of
	// its own: a thousand transactions, one after another, would not fit into one.
	overlong bool

	legs []*leg
	// open counts the legs that have not ended.
	open int
	// setbacks counts the rounds in a row that answered nothing.
	setbacks    int
	blocked     bool         // by a freeze or a lock, in this round
	survey      sm.Survey    // of parts[0], if that is one
	coordinator *coordinator // of parts[0], if that has one
	rider       *rider       // of parts[0], if that shares one
	blocker     *blocker     // of parts[0], if that is the only one and may wait
	// stopped says why the call must end with this round.
	stopped string
	ended   bool
}

type part struct {
	sm.Route
	request    *request.Request
	start, end int // in run
	needsLog   bool
	lockedOut  int       // how often
	mark       [2]uint64 // from the last time
}

func (p *part) mode() Mode {
	switch {
	case !p.ReadOnly || p.needsLog:
		return Write
	case p.request.Stale:
		return StaleRead
	default:
		return Read
	}
}

// fail answers a request that the shard did not. Only a write can be uncertain.
func (p *part) fail(f Failure) {
	f.Uncertain = f.Uncertain && !p.ReadOnly
	p.request.Reply = reply.AppendError(nil, f.Error())
}

// NewCall encodes the requests that have no reply, and answers the invalid ones.
// It does not touch the router, so callers can share that work. It returns nil if
// there is nothing to send; otherwise the requests are the call's until done runs.
func NewCall(requests []request.Request, done func()) *Call {
	c := &Call{done: done, parts: make([]part, 0, min(len(requests), 64))}
	c.run = make([]byte, 0, estimateSize(requests))
	for c.untaken = requests; len(c.untaken) > 0 && len(c.run) < maxCallSize && c.blocker == nil; c.untaken = c.untaken[1:] {
		req := &c.untaken[0]
		if req.Reply != nil {
			continue
		}
		run, route, err := sm.Encode(c.run, req)
		if err != nil {
			req.Reply = reply.AppendError(nil, err.Error())
			continue
		}
		if route.Blocks && len(c.parts) > 0 {
			break // the caller gets the replies so far without waiting
		}
		c.parts = append(c.parts, part{Route: route, request: req, start: len(c.run), end: len(run)})
		if c.run = run; route.Blocks {
			c.blocker = &blocker{call: c, fresh: c.parts[0]}
		}
	}
	if len(c.parts) == 0 {
		return nil
	}
	return c
}

// estimateSize spares the common call from growing its buffer.
func estimateSize(requests []request.Request) int {
	size := 0
	for i := 0; i < len(requests) && size < maxCallSize; i++ {
		for _, command := range requests[i].Commands {
			size += len(command.Namespace) + 8
			for _, arg := range command.Args {
				size += len(arg) + 2
			}
		}
	}
	return min(size, maxCallSize)
}

func (c *Call) start(r *Router) {
	c.router, c.began = r, r.Loop.Now()
	if c.blocker != nil {
		c.blocker.start()
	}
	c.beginRound()
}

func (c *Call) cancel(reason string) {
	coordinator, rider := c.coordinator, c.rider
	if c.stop(reason, (*Op).cancel); coordinator != nil && !coordinator.withheld {
		coordinator.interrupt(reason)
	}
	if rider != nil {
		rider.depot.lose(rider, reason)
	}
}

// Abandon implements Task.
func (c *Call) Abandon(reason string) {
	c.blocker = nil // its lines are shared, and this may not be the router's loop
	c.stop(reason, (*Op).Abandon)
}

func (c *Call) stop(reason string, stopLeg func(*Op, string)) {
	if c.ended {
		return
	}
	c.stopped = reason
	if c.rider != nil {
		c.rider.giveUp(reason)
		return
	}
	if c.coordinator != nil && c.coordinator.withheld {
		c.endCoordination(c.coordinator.result, nil)
		return
	}
	if c.coordinator != nil {
		c.endCoordination(nil, Failure{Uncertain: c.coordinator.undecided(), Reason: reason})
		return
	}
	if c.open == 0 {
		c.endRound()
		return
	}
	for _, l := range c.legs {
		stopLeg(&l.op, reason)
	}
}

func (c *Call) beginRound() {
	if c.ended {
		return
	}
	c.legs, c.blocked = c.planRound(), false
	if c.open = len(c.legs); c.open == 0 {
		c.router.coordinate(c)
		return // if that is refused at once, the next round has begun and c.legs are its
	}
	for _, l := range c.legs {
		l.op.start(c.router)
	}
}

// endCoordination ends the round of a request that had a coordinator.
func (c *Call) endCoordination(result []byte, err error) {
	c.coordinator = nil
	p := &c.parts[0]
	switch failure, failed := errors.AsType[Failure](err); {
	case failed:
		p.fail(failure)
	case err == nil:
		if c.answer(p, result); p.request.Interpreter != nil {
			p.request.Interpreter.Commit()
		}
		c.overlong = c.router.Loop.Now()-c.began > c.router.Tuning.Tick
	case p.lockedOut >= maxLockedOut && !p.Patient:
		// It came only for a place in line, and its shard has no such limits.
		p.Coordinated, p.Patient = false, true
	default:
		p.request.Reply = reply.AppendError(nil, err.Error())
	}
	c.endRound()
}

func (c *Call) endLeg() {
	if c.open--; c.open == 0 {
		c.endRound()
	}
}

// stopAtUnrecorded ends the pipeline if a guarded write has failed without a receipt. Its
// caller may send it again, and then nothing must have overtaken it.
func (c *Call) stopAtUnrecorded() {
	failed := func(p part) bool {
		return p.Guarded && !p.request.Recorded && (p.request.Reply != nil || c.stopped != "")
	}
	if !slices.ContainsFunc(c.parts, failed) {
		return
	}
	c.stopped = cmp.Or(c.stopped, "an earlier request of the pipeline has failed")
	for i := range c.untaken {
		if r := &c.untaken[i]; r.Reply == nil {
			r.Reply = reply.AppendError(nil, request.FailureText(false, c.stopped))
		}
	}
}

func (c *Call) endRound() {
	if c.blocker != nil && c.blocker.holdsOn() {
		return
	}
	c.stopAtUnrecorded()
	before := len(c.parts)
	if c.parts = slices.DeleteFunc(c.parts, func(p part) bool { return p.request.Reply != nil }); len(c.parts) < before {
		c.setbacks, c.survey = 0, nil
	}
	if c.stopped != "" {
		for i := range c.parts {
			c.parts[i].fail(Failure{Reason: c.stopped})
		}
	}
	switch {
	case len(c.parts) == 0 || c.stopped != "" || c.replyBytes >= maxCallReplies || c.overlong:
		if c.ended = true; c.blocker != nil {
			c.blocker.leave()
		}
		c.done()
	case c.blocked || c.setbacks > freeSetbacks:
		c.router.Loop.After(pauseAfter(c.setbacks), c.beginRound)
	default:
		c.beginRound()
	}
}

// Following a slot through a move or two takes no pause. More setbacks mean that
// the shards and our map disagree, a freeze that a move is ending, and a lock that a
// transaction is. All pass in a few commits.
const freeSetbacks = 3

func pauseAfter(setbacks int) time.Duration { return 500 * time.Microsecond << min(setbacks, 6) }

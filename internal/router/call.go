package router

import (
	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/reply"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/sm"
)

// A call stops taking requests at maxCallSize bytes, and stops sending them again
// at maxCallReplies. Its caller passes the rest in another.
const (
	maxCallSize    = 256 << 10
	maxCallReplies = 4 << 20
)

// A Call is one pass of request.Backend's Execute. Its requests travel as one Op,
// which keeps them in order.
type Call struct {
	op     Op
	router *Router
	done   func()
	run    []byte // the encoded requests
	parts  []part // those that have no reply yet
	// replyBytes counts the replies so far.
	replyBytes int
}

type part struct {
	request *request.Request
	start   int // in run
	mode    Mode
}

// NewCall encodes the requests that have no reply, and answers the invalid ones.
// It does not touch the router, so callers can share that work. It returns nil if
// there is nothing to send; otherwise the requests are the call's until done runs.
func NewCall(requests []request.Request, done func()) *Call {
	c := &Call{done: done, parts: make([]part, 0, min(len(requests), 64))}
	c.run = make([]byte, 0, estimateSize(requests))
	for i := 0; i < len(requests) && len(c.run) < maxCallSize; i++ {
		req := &requests[i]
		if req.Reply != nil {
			continue
		}
		run, route, err := sm.Encode(c.run, req)
		if err != nil {
			req.Reply = reply.AppendError(nil, err.Error())
			continue
		}
		c.parts = append(c.parts, part{request: req, start: len(c.run), mode: modeOf(route, req)})
		c.run = run
	}
	if len(c.parts) == 0 {
		return nil
	}
	c.op.Done = c.receive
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

func modeOf(route sm.Route, req *request.Request) Mode {
	switch {
	case !route.ReadOnly:
		return Write
	case req.Stale:
		return StaleRead
	default:
		return Read
	}
}

func (c *Call) start(r *Router) {
	c.router = r
	c.send(StaleRead)
}

// send submits the remaining requests by the strictest mode that any of them, or
// the caller, asks for.
func (c *Call) send(mode Mode) {
	for _, p := range c.parts {
		mode = min(mode, p.mode)
	}
	c.op.Data, c.op.Mode = c.run[c.parts[0].start:], mode
	c.op.start(c.router)
}

func (c *Call) cancel(r *Router, reason string) { c.op.cancel(r, reason) }

// Abandon implements Task.
func (c *Call) Abandon(reason string) { c.op.Abandon(reason) }

func (c *Call) receive(verdicts []byte, failure *Failure) {
	if failure != nil {
		c.fail(*failure)
		return
	}
	r := codec.NewReader(verdicts)
	for len(c.parts) > 0 {
		verdict := request.Verdict(r.Byte())
		if verdict != request.Answered {
			c.resume(verdict)
			return
		}
		answer := r.Bytes()
		c.parts[0].request.Reply = answer
		c.replyBytes += len(answer)
		c.parts = c.parts[1:]
	}
	c.done()
}

// resume goes on from the first request that the shard put off.
func (c *Call) resume(verdict request.Verdict) {
	switch {
	case verdict != request.Later && verdict != request.NeedsLog:
		c.fail(Failure{Uncertain: true, Reason: "the shard's answer is malformed"})
	case c.replyBytes >= maxCallReplies:
		c.done()
	case verdict == request.NeedsLog:
		c.send(Write)
	default:
		c.send(StaleRead)
	}
}

func (c *Call) fail(f Failure) {
	forWrites := reply.AppendError(nil, f.Error())
	forReads := reply.AppendError(nil, Failure{Reason: f.Reason}.Error())
	for _, p := range c.parts {
		if p.mode == Write {
			p.request.Reply = forWrites
		} else {
			p.request.Reply = forReads
		}
	}
	c.done()
}

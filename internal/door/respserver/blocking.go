package respserver

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// rightsInterval is how often a blocked client is asked for its rights again.
const rightsInterval = time.Second

var errUnblocked = errors.New("UNBLOCKED client unblocked via CLIENT UNBLOCK")

// A refused ends the waiting of a user who has lost the right to it.
type refused []byte

func (refused) Error() string { return "refused" }

// mayBlock spares most commands a lookup.
func mayBlock(name []byte) bool { return len(name) > 0 && name[0]|0x20 == 'b' }

// block runs a command that may wait, in a round of its own, and reports whether it was one.
func (c *conn) block(command request.Command) bool {
	timeout, blocks := sm.WaitOf(command)
	if !blocks {
		return false
	}
	c.settle()
	if c.flush(); c.err != nil {
		return true
	}
	waiting, unblock := context.WithCancelCause(c.server.waits)
	defer unblock(nil)
	c.change(func(p *profile) { p.unblock = unblock })
	defer c.change(func(p *profile) { p.unblock = nil })

	requests := []request.Request{{Commands: []request.Command{command}, Unblock: waiting}}
	c.wait(requests, timeout, unblock)
	answer := requests[0].Reply
	if reply.IsNull(answer) {
		switch cause := context.Cause(waiting); {
		case cause == nil, errors.Is(cause, context.DeadlineExceeded):
		case errors.Is(cause, errUnblocked):
			answer = failure(cause.Error())
		case errors.As(cause, (*refused)(&answer)):
		default:
			// The client has gone, or the server is going. Nothing was taken, so a
			// client may send the command again, as stock ones do on a closed connection.
			c.err = errFinished
			return true
		}
	}
	requests[0].Reply = answer
	c.execute(requests, (*conn).executeUncounted, c.write)
	return true
}

// wait sets no deadline for a client that has set none: it is then never left in doubt.
func (c *conn) wait(requests []request.Request, timeout time.Duration, unblock context.CancelCauseFunc) {
	ctx, cancel := context.WithCancel(c.server.requests)
	defer cancel()
	grace := c.server.config.RequestTimeout
	if timeout > 0 {
		defer time.AfterFunc(timeout+grace, cancel).Stop()
	}
	// A try that is under way may still finish, but not take for ever.
	context.AfterFunc(requests[0].Unblock, func() {
		if ctx.Err() == nil {
			time.AfterFunc(grace, cancel)
		}
	})
	defer c.socket.startReadAhead(func() { unblock(io.EOF) })()
	defer c.watchRights(request.Request{Commands: requests[0].Commands}, unblock)()
	c.executeCounted(ctx, requests)
}

func (c *conn) watchRights(r request.Request, unblock context.CancelCauseFunc) (stop func()) {
	session := c.session
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(rightsInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if refusal := session.Refusal(ctx, &r); refusal != nil {
				unblock(refused(refusal))
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (c *conn) clientUnblock(args [][]byte) []byte {
	id, valid := parseInt(args[2])
	cause := context.DeadlineExceeded
	switch {
	case len(args) > 4:
		return syntaxError
	case len(args) == 4 && is(args[3], "error"):
		cause = errUnblocked
	case len(args) == 4 && !is(args[3], "timeout"):
		return failure("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	case !valid:
		return failure("ERR value is not an integer or out of range")
	}
	for _, other := range c.server.connections() {
		if other.id != id {
			continue
		}
		if p := other.shared(); p.unblock != nil && (c.isAdmin() || p.session.Name() == c.session.Name()) {
			p.unblock(cause)
			return reply.AppendInt(nil, 1)
		}
	}
	return reply.AppendInt(nil, 0)
}

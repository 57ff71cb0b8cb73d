package respserver

import (
	"bufio"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const (
	// One call of the backend takes this many requests, or about this many arguments.
	maxRoundRequests = 1024
	maxRoundArgs     = 8 * 1024

	// A command of up to manyArgs arguments, and a reply of up to smallReply bytes,
	// need no room in the account: the size of a round bounds them.
	manyArgs    = 1024
	smallReply  = 256
	argOverhead = 24 // a slice header

	writeBufferSize = 64 << 10
)

var (
	noRoomForRequest = failure(request.Unavailable + " this node's buffers are full of other large requests and replies")
	noRoomForResult  = failure(request.Uncertain + " the request ran, but this node's buffers had no room for its reply")

	rounds  = sync.Pool{New: func() any { return new(round) }}
	writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBufferSize) }}
)

// A round holds the commands that are parsed and not yet answered, in order.
// What the connection answers itself is a request that already has its Reply,
// which a backend leaves alone.
type round struct {
	messages []pubsub.Message // to publish; they come before all the requests
	requests []request.Request
	commands []request.Command // that the requests point into
	args     [][]byte          // that the commands point into
	held     int               // in the account, until the requests are answered
}

func (r *round) full() bool {
	return len(r.requests) >= maxRoundRequests || len(r.args) >= maxRoundArgs
}

func (r *round) addCommand(command request.Command, stale bool) {
	r.commands = append(r.commands, command)
	n := len(r.commands)
	r.requests = append(r.requests, request.Request{Commands: r.commands[n-1 : n : n], Stale: stale})
}

// dropArgs is separate from settle, which may run while a command is being planned.
func (r *round) dropArgs() {
	// The parser leaves the arguments of an unfinished command beyond the length.
	stale := r.args[len(r.args):cap(r.args)]
	for i := 0; i < len(stale) && stale[i] != nil; i++ {
		stale[i] = nil
	}
	clear(r.args)
	if r.args = r.args[:0]; cap(r.args) > 2*maxRoundArgs {
		r.args = nil
	}
}

// hold takes n bytes from the account until the round is settled.
func (c *conn) hold(n int) bool {
	if !c.account.take(n) {
		return false
	}
	c.round.held += n
	return true
}

// answer adds a reply of the connection's own to the round.
func (c *conn) answer(encoded []byte) {
	c.round.requests = append(c.round.requests, request.Request{Reply: encoded})
	if len(encoded) > smallReply {
		c.settle()
	}
}

// settle runs the round's requests and passes their replies to the writer.
func (c *conn) settle() {
	r := c.round
	if len(r.messages) > 0 {
		c.sendMessages()
	}
	c.execute(r.requests, (*conn).executeCounted, c.write)
	clear(r.requests)
	clear(r.commands)
	c.account.release(r.held)
	r.requests, r.commands, r.held = r.requests[:0], r.commands[:0], 0
}

// A passOn is executeCounted or executeUncounted.
type passOn func(*conn, context.Context, []request.Request)

// execute gets the requests answered and hands over the replies in order, each as
// soon as it can. A backend may answer any of them first, so a reply stays in the
// account from its arrival until its turn. It gives up if the connection fails.
func (c *conn) execute(requests []request.Request, pass passOn, deliver func(encoded []byte)) {
	var early []bool // which of the requests were answered in an earlier pass
	held := 0
	for len(requests) > 0 && c.err == nil {
		if slices.ContainsFunc(requests, func(r request.Request) bool { return r.Reply == nil }) {
			if c.flush(); c.err != nil {
				break
			}
			c.callBackend(requests, pass)
		}
		for i := range requests {
			if r := &requests[i]; len(r.Reply) > smallReply && (len(early) == 0 || !early[i]) {
				held += c.holdReply(r)
			}
		}
		delivered := 0
		for len(requests) > 0 && requests[0].Reply != nil {
			if size := len(requests[0].Reply); size > smallReply {
				delivered += size
			}
			deliver(requests[0].Reply)
			requests[0], requests = request.Request{}, requests[1:]
		}
		c.account.release(delivered)
		held, early = held-delivered, early[:0]
		for i := range requests {
			early = append(early, requests[i].Reply != nil)
		}
	}
	c.account.release(held)
}

// callBackend allows the request timeout, or longer for a lone SPREAD, which may
// have millions of elements to move.
func (c *conn) callBackend(requests []request.Request, pass passOn) {
	ctx := c.requestContext()
	if r := &requests[0]; len(requests) == 1 && !r.Transaction && isSpread(r.Commands[0].Args[0]) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(c.server.requests, max(request.MaxDuration, c.server.config.RequestTimeout))
		defer cancel()
	}
	pass(c, ctx, requests)
}

// holdReply accounts for a large reply, which a slow client may make us keep.
// Where there is no room it puts a small, truthful error in its place.
func (c *conn) holdReply(r *request.Request) (held int) {
	switch size := len(r.Reply); {
	case c.account.take(size):
		return size
	case !slices.ContainsFunc(r.Commands, isWrite):
		r.Reply = noRoomForRequest
	case c.account.takeFromReserve(size):
		return size
	default:
		r.Reply = noRoomForResult
	}
	return 0
}

func isWrite(command request.Command) bool {
	found, _ := sm.Lookup(command.Args[0])
	return found.Write
}

// requestContext returns a context that ends after the request timeout, or up to
// a sixteenth sooner: a busy connection uses one for many rounds.
func (c *conn) requestContext() context.Context {
	timeout := c.server.config.RequestTimeout
	if c.deadline == nil || time.Since(c.deadlineMade) > timeout/16 {
		c.cancelDeadline()
		c.deadlineMade = time.Now()
		c.deadline, c.cancelDeadline = context.WithTimeout(c.server.requests, timeout)
	}
	return c.deadline
}

// ask runs one command on the connection's own behalf. The round must be settled.
func (c *conn) ask(args ...string) []byte {
	command := request.Command{Namespace: c.namespace}
	for _, arg := range args {
		command.Args = append(command.Args, []byte(arg))
	}
	answer := noRoomForRequest // stands only if the connection has failed
	c.execute([]request.Request{{Commands: []request.Command{command}}}, (*conn).executeUncounted, func(encoded []byte) { answer = encoded })
	return answer
}

func (c *conn) writer() *bufio.Writer {
	if c.out == nil {
		c.out = writers.Get().(*bufio.Writer)
		c.out.Reset(&c.socket)
	}
	return c.out
}

func (c *conn) write(encoded []byte) {
	r := codec.NewReader(encoded)
	c.writeNext(&r)
}

func (c *conn) writeNext(r *codec.Reader) {
	if c.version.WriteReply(c.writer(), r); r.Err() != nil {
		c.err = errBadReply
	}
}

func (c *conn) flush() {
	if c.out == nil {
		return
	}
	if c.err == nil {
		c.err = c.out.Flush()
	}
	c.out.Reset(nil)
	writers.Put(c.out)
	c.out = nil
}

func failure(message string) []byte { return reply.AppendError(nil, message) }

func isError(encoded []byte) bool { return reply.Kind(encoded[0]) == reply.Error }

package respserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/resp"
)

// Why a connection ends, besides a failure of its socket.
var (
	errFinished = errors.New("last reply sent")
	errHTTP     = errors.New("sent HTTP to the Redis port, as a web page may be made to")
	errTLS      = errors.New("sent TLS to a Redis port that has none, as a web page may be made to")
	errBadReply = errors.New("the store's reply is malformed")
)

// A conn is one client's connection. Only its own goroutine changes it.
type conn struct {
	server  *Server
	id      int64
	opened  time.Time
	active  atomic.Int64 // when it last read, as a time.Duration since opened
	socket  socket
	account account
	parser  resp.Parser
	round   *round        // nil between rounds
	out     *bufio.Writer // nil unless replies wait to be written
	last    bool          // this round is the last
	err     error         // nothing more can be written

	deadline       context.Context // see requestContext
	deadlineMade   time.Time
	cancelDeadline context.CancelFunc

	mu sync.Mutex // held to change the profile, and by others to read it
	profile
	tx      *transaction // nil outside MULTI
	inExec  bool         // the reply to EXEC is half written
	watches watches
}

// A profile is what a client has chosen for its connection.
type profile struct {
	session             access.Session
	version             resp.Version
	namespace           string
	stale               bool
	wantsNotice         bool // of the server's closing
	name                string
	libName, libVersion string
	unblock             context.CancelCauseFunc // while a blocking command runs
	pusher              *pusher                 // once it has subscribed
}

func newConn(s *Server, id int64, accepted net.Conn) *conn {
	c := &conn{
		server:         s,
		id:             id,
		opened:         time.Now(),
		account:        account{budget: &s.budget},
		cancelDeadline: func() {},
		profile:        profile{session: s.gate.Anonymous(), version: resp.V2, namespace: request.DefaultNamespace},
	}
	c.socket = socket{Conn: accepted, server: s, account: &c.account, trusted: c.isKnown}
	c.socket.in = input{account: &c.account, readSize: minReadSize}
	c.socket.direct.attach(accepted)
	return c
}

func (c *conn) change(edit func(*profile)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.profile)
}

func (c *conn) serve() {
	defer c.close()
	defer func() {
		// The server may be embedded, and one client must not end its host.
		if cause := recover(); cause != nil {
			c.log().Error("dropping a Redis client after a panic", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	for first := true; c.err == nil; {
		c.err = c.socket.read()
		if in := c.socket.in.pending(); first && len(in) > 0 {
			if first = false; in[0] == tlsHandshake {
				c.err = errTLS
			}
		}
		if c.err == nil {
			c.active.Store(int64(time.Since(c.opened)))
			c.serveRound()
		}
	}
	if errors.Is(c.err, errStalled) || errors.Is(c.err, errHTTP) || errors.Is(c.err, errTLS) || errors.Is(c.err, errBadReply) {
		c.log().Warn("dropping a Redis client", "reason", c.err)
	}
}

func (c *conn) log() *slog.Logger {
	return c.server.config.Logger.With("id", c.id, "addr", c.socket.RemoteAddr().String(), "name", c.name)
}

func (c *conn) close() {
	if c.cancelDeadline(); c.pusher != nil {
		c.pusher.stop()
	}
	c.socket.in.release()
	c.socket.backlog, c.round, c.tx, c.watches = nil, nil, nil, watches{}
	c.account.release(c.account.held)
	if errors.Is(c.err, errStalled) {
		c.socket.Close()
	} else {
		closeGently(c.socket.Conn, lingerLimit)
	}
	c.server.forget(c)
}

// serveRound answers every whole command that has been read, and leaves room to
// read more.
func (c *conn) serveRound() {
	c.takeTurn()
	defer c.yieldTurn()
	if c.wantsNotice {
		c.giveNotice()
	}
	c.round = rounds.Get().(*round)
	for !c.last && c.err == nil && c.planNext() {
		if c.round.full() {
			c.settle()
			c.round.dropArgs()
		}
	}
	c.settle()
	c.round.dropArgs()
	// A stranger gets nothing from the budget.
	if len(c.socket.in.pending()) >= freeInputSize && !c.last && !c.isKnown() {
		c.answer(noAuth)
		c.settle()
		c.last = true
	}
	for !c.last && c.err == nil && !c.socket.in.makeRoom(c.parser.Need()) {
		name, n := c.parser.Abandon(c.socket.in.pending())
		c.refuse(name, noRoomForRequest)
		c.socket.in.consume(n)
		c.planNext() // skips what has arrived of it
		c.settle()
	}
	rounds.Put(c.round)
	c.round = nil
	if c.flush(); c.last && c.err == nil {
		c.err = errFinished
	}
}

// planNext adds the next command to the round, and reports whether there was one.
func (c *conn) planNext() bool {
	r, in := c.round, &c.socket.in
	before := len(r.args)
	var n int
	var err error
	r.args, n, err = c.parser.Next(in.pending(), r.args)
	in.consume(n)
	args := r.args[before:len(r.args):len(r.args)]

	switch err.(type) { //nolint:errorlint // the parser wraps nothing, and this runs for every command
	case nil:
		c.plan(args)
	case resp.LimitError:
		var name []byte
		if len(args) > 0 {
			name = args[0]
		}
		c.refuse(name, failure(err.Error()))
	case resp.ProtocolError:
		c.answer(failure(err.Error()))
		c.last = true
	default:
		return false
	}
	return true
}

// plan answers, queues or schedules one command.
func (c *conn) plan(args [][]byte) {
	if isHTTP(args[0]) {
		c.flush()
		c.err = errHTTP
		return
	}
	if len(args) > manyArgs && !c.hold(len(args)*argOverhead) {
		c.refuse(args[0], noRoomForRequest)
		return
	}
	local, err := resolve(args)
	switch {
	case err != nil:
		c.reject(args[0], err.Error())
	case local != nil && !local.forStrangers && !c.isKnown():
		c.reject(args[0], access.NoAuthText)
	case c.onlyListens() && (local == nil || !local.forSubscribers):
		c.refuseListener(local, args)
	case c.tx != nil && (local == nil || local.inMulti != runsAtOnce):
		c.enqueue(local, args)
	case local == nil && isSpread(args[0]):
		// A round of its own, so that no other command waits as long as it may.
		c.settle()
		c.round.addCommand(request.Command{Namespace: c.namespace, Args: args}, false)
		c.settle()
	case local == nil && mayBlock(args[0]) && c.block(request.Command{Namespace: c.namespace, Args: args}):
	case local == nil:
		c.round.addCommand(request.Command{Namespace: c.namespace, Args: args}, c.mayReadStale())
	default:
		if local.settles {
			c.settle()
		}
		if local.forSubscribers {
			c.pushQueued()
		}
		c.runLocal(local, args)
	}
}

// mayReadStale is false during a WATCH: a value older than the watched version
// would let EXEC overwrite a write that the client never saw.
func (c *conn) mayReadStale() bool { return c.stale && len(c.watches.conditions) == 0 }

// tlsHandshake opens a TLS connection, whose session ticket a site could fill with commands.
const tlsHandshake = 0x16

// isHTTP spots the lines by which Redis tells that a request is HTTP. Both come
// before the body, which could hold commands.
func isHTTP(name []byte) bool { return is(name, "post") || is(name, "host:") }

func isSpread(name []byte) bool { return is(name, "spread") }

// is reports whether arg is the keyword, in any case.
func is(arg []byte, keyword string) bool {
	return len(arg) == len(keyword) && bytes.EqualFold(arg, []byte(keyword))
}

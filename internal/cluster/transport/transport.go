// Package transport carries frames between nodes over TCP or TLS.
//
// Delivery is best effort: a frame arrives whole and at most once, or not at
// all, and nobody is told which. Frames sent to one address arrive in order,
// except that a new connection may overtake the end of a broken one. Callers
// retry, and put the sender's identity in the frame if they need it.
//
// Without Config.TLS, connections are neither encrypted nor authenticated: listen
// only where every host that can connect is trusted.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"
)

// MaxFrameSize is the size of the largest frame that can be sent.
const MaxFrameSize = 256 << 20

// Config says how a Transport receives and where it logs.
type Config struct {
	// Listener accepts other transports' connections, and is closed by Close.
	// With nil, the transport only sends.
	Listener net.Listener
	// TLS, if set, is used at both ends of every connection, and a peer without TLS is
	// refused. It alone decides who is let in, so it should verify clients too. An
	// empty ServerName stands for the host that is dialled.
	TLS *tls.Config
	// Deliver receives each frame, and may keep it. It is called from one
	// goroutine for each connection, and holds that sender back while it blocks.
	// With nil, frames are discarded.
	Deliver func(frame []byte)
	// HungUp, if set, is given the last frame of each connection that its sender has
	// closed or reset, after Deliver. A process that dies closes them all at once.
	HungUp func(last []byte)
	// Logger hears of unreachable peers and refused connections. With nil,
	// nothing is logged.
	Logger *slog.Logger
}

type limits struct {
	queueBytes int // a peer's queue refuses frames once it holds this much
	peers      int // addresses being sent to
	incoming   int // accepted connections

	connect    time.Duration // to dial, and again for the handshake
	progress   time.Duration // of silence, or of no headway within a frame
	pulse      time.Duration // between a receiver's signs of life
	idle       time.Duration // with nothing to send, before a peer is forgotten
	minBackoff time.Duration
	maxBackoff time.Duration
	closeGrace time.Duration // for calls of Deliver to return
}

var defaultLimits = limits{
	queueBytes: 64 << 20,
	peers:      1024,
	incoming:   1024,
	connect:    3 * time.Second,
	progress:   5 * time.Second,
	pulse:      time.Second,
	idle:       time.Minute,
	minBackoff: 5 * time.Millisecond,
	maxBackoff: 200 * time.Millisecond,
	closeGrace: 2 * time.Second,
}

// Transport sends and receives frames. It is safe for concurrent use.
type Transport struct {
	config     Config
	limits     limits
	refusals   throttledLog // of connections
	drops      throttledLog // of frames
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	close      func() error

	mu    sync.Mutex // guards peers and their queues
	peers map[string]*peer
}

// Start returns a running Transport, which the caller must Close.
func Start(config Config) *Transport { return start(config, defaultLimits) }

func start(config Config, limits limits) *Transport {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Deliver == nil {
		config.Deliver = func([]byte) {}
	}
	t := &Transport{
		config:   config,
		limits:   limits,
		refusals: throttledLog{logger: config.Logger},
		drops:    throttledLog{logger: config.Logger},
		peers:    map[string]*peer{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.close = sync.OnceValue(t.shutDown)
	if config.Listener != nil {
		t.goroutines.Go(t.accept)
	}
	return t
}

// Send queues a frame for the transport that listens at addr, a host and port,
// and never waits for the network. The caller must not change the frame again.
//
// The frame is dropped if it exceeds MaxFrameSize, if 64 MiB already wait for
// that address, if the address cannot be reached, or after Close.
func (t *Transport) Send(addr string, frame []byte) {
	if err := t.enqueue(addr, frame); err != nil {
		t.drops.warn("dropped a frame", addr, err)
	}
}

var (
	errFrameTooLarge = errors.New("the frame exceeds the maximum size")
	errTooManyPeers  = errors.New("too many peers")
	errQueueFull     = errors.New("the peer's queue is full")
)

func (t *Transport) enqueue(addr string, frame []byte) error {
	if len(frame) > MaxFrameSize {
		return errFrameTooLarge
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peers == nil {
		return nil // closed
	}
	p := t.peers[addr]
	if p == nil {
		if len(t.peers) >= t.limits.peers {
			return errTooManyPeers
		}
		p = &peer{transport: t, addr: addr, wake: make(chan struct{}, 1)}
		t.peers[addr] = p
		t.goroutines.Go(p.run)
	}
	return p.push(frame)
}

// Close closes the listener and all connections, and drops unsent frames. No
// call of Deliver begins after it returns. It waits for those under way, so
// unblock them first: after two seconds it leaves them behind and says so in
// its error. Later calls return the same result.
func (t *Transport) Close() error { return t.close() }

func (t *Transport) shutDown() error {
	t.mu.Lock()
	t.peers = nil
	t.mu.Unlock()
	t.cancel()
	var err error
	if t.config.Listener != nil {
		if err = t.config.Listener.Close(); errors.Is(err, net.ErrClosed) {
			err = nil
		}
	}
	ended := make(chan struct{})
	go func() {
		t.goroutines.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return err
	case <-time.After(t.limits.closeGrace):
		return errors.Join(err, errors.New("transport: closed while Deliver is still blocked"))
	}
}

// sleep reports false if the transport is closed meanwhile.
func (t *Transport) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-t.ctx.Done():
		return false
	}
}

// adopt ties a connection to the transport. The context ends, and the
// connection is closed, when hangUp is called or the transport is closed.
// It takes the raw connection, since closing a tls.Conn can wait for the peer.
func (t *Transport) adopt(conn net.Conn) (ctx context.Context, hangUp context.CancelCauseFunc) {
	ctx, hangUp = context.WithCancelCause(t.ctx)
	t.goroutines.Go(func() {
		<-ctx.Done()
		_ = conn.Close()
	})
	return ctx, hangUp
}

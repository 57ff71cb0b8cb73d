package respserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

const (
	// closeGrace is how long Close lets connections write their last errors.
	closeGrace = time.Second
	// acceptPause gives a process that has run out of descriptors time to free some.
	acceptPause = 100 * time.Millisecond
)

// Config configures a Server. Every field is required.
type Config struct {
	RequestTimeout time.Duration
	MaxConnections int
	Logger         *slog.Logger
	Node           Node
	// Cluster makes the server describe itself as a node of a Redis Cluster.
	Cluster bool
	// Announces says that AnnounceClosing will be called before Shutdown.
	Announces bool
}

// limits bounds what clients can make a server hold.
type limits struct {
	budget  int64         // of all connections together; see budget
	backlog int           // input read ahead while a client does not take its replies
	stall   time.Duration // for which a client may sit on replies, or on half a large request
}

var defaultLimits = limits{budget: 1 << 30, backlog: 256 << 20, stall: 30 * time.Second}

// A Server serves the connections of one listener.
type Server struct {
	config      Config
	limits      limits
	gate        *access.Gate
	listener    net.Listener
	started     time.Time
	budget      budget
	lookout     lookout
	instruments *instrument.Set

	requests       context.Context // parent of every request's context
	cancelRequests context.CancelFunc
	waits          context.Context // ends when the server begins to stop
	endWaits       context.CancelFunc
	stopping       atomic.Bool
	closesAt       atomic.Pointer[time.Time]
	done           chan struct{} // closed once every goroutine has ended

	mu    sync.Mutex
	conns map[int64]*conn
	pace  pace // of the last second
}

// Start serves the listener in the background, and takes it over.
func Start(listener net.Listener, gate *access.Gate, config Config) *Server {
	return start(listener, gate, config, defaultLimits)
}

func start(listener net.Listener, gate *access.Gate, config Config, limits limits) *Server {
	s := &Server{
		config:      config,
		limits:      limits,
		gate:        gate,
		listener:    listener,
		instruments: config.Node.Instruments(),
		started:     time.Now(),
		budget:      budget{size: limits.budget},
		done:        make(chan struct{}),
		conns:       make(map[int64]*conn),
	}
	s.requests, s.cancelRequests = context.WithCancel(context.Background())
	s.waits, s.endWaits = context.WithCancel(context.Background())
	s.instruments.RESP.Limit.Store(int64(config.MaxConnections))
	go s.accept()
	return s
}

// Shutdown stops accepting and reading, and waits until the requests in flight
// are answered. If ctx ends first, it calls Close and returns the reason.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	s.stop()
	select {
	case <-s.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops accepting and reading, ends the requests in flight as their
// deadline would, and returns once every connection is closed.
func (s *Server) Close() {
	s.stop()
	s.cancelRequests()
	select {
	case <-s.done:
	case <-time.After(closeGrace):
		for _, c := range s.connections() {
			c.socket.Close()
		}
		<-s.done
	}
}

func (s *Server) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Swap(true) {
		return
	}
	s.listener.Close()
	s.endWaits()
	for _, c := range s.conns {
		c.socket.interruptRead()
	}
}

func (s *Server) accept() {
	var serving sync.WaitGroup
	defer close(s.done)
	defer serving.Wait()
	serving.Go(s.keepPace)

	// Turning a client away politely takes a moment, so that is bounded too.
	const maxRefusing = 128
	refusing := make(chan struct{}, maxRefusing)
	var warned time.Time
	warn := func(message string, attr slog.Attr) {
		if time.Since(warned) >= time.Second {
			warned = time.Now()
			s.config.Logger.Warn(message, attr)
		}
	}
	for {
		accepted, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			warn("cannot accept a Redis client", slog.Any("error", err))
			time.Sleep(acceptPause)
			continue
		}
		if c := s.admit(accepted); c != nil {
			serving.Go(c.serve)
			continue
		}
		warn("refusing Redis clients: too many connections", slog.Int("limit", s.config.MaxConnections))
		select {
		case refusing <- struct{}{}:
			serving.Go(func() {
				_ = accepted.SetDeadline(time.Now().Add(lingerQuiet)) // TLS reads before it writes
				_, _ = io.WriteString(accepted, "-ERR max number of clients reached\r\n")
				closeGently(accepted, lingerQuiet)
				<-refusing
			})
		default:
			accepted.Close()
		}
	}
}

// admit registers a connection, or returns nil if there are too many.
func (s *Server) admit(accepted net.Conn) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxConnections {
		s.instruments.RESP.Refused.Add(1)
		return nil
	}
	s.instruments.RESP.Open.Add(1)
	c := newConn(s, int64(s.instruments.RESP.Accepted.Add(1)), accepted)
	s.conns[c.id] = c
	return c
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
	s.instruments.RESP.Open.Add(-1)
}

// connections returns the open connections, oldest first.
func (s *Server) connections() []*conn {
	s.mu.Lock()
	conns := slices.Collect(maps.Values(s.conns))
	s.mu.Unlock()
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

// Package server opens a node to the network: RESP for Redis clients, and HTTP
// for gRPC, JSON, the remote Go client and readiness.
//
// A server also records the node's history and takes part in raising alerts, even with no door open.
//
// The doors listen on loopback unless an address names another host, and serve anyone
// until the cluster has a user. The caller owns the node: shut the server down first, so
// that requests in flight can finish, then close the node.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/door/respserver"
	"github.com/patchouli/patchouli/internal/observe/hoststat"
	"github.com/patchouli/patchouli/internal/observe/monitor"
	"github.com/patchouli/patchouli/internal/tool/schedule"
	"github.com/patchouli/patchouli/node"
)

// A Server is a node's open doors. Its methods are safe for concurrent use.
type Server struct {
	resp               *respserver.Server
	http               *httpDoor
	respAddr, httpAddr string
	shutdownDelay      time.Duration
	dumps              *schedule.Runner
	monitor            *monitor.Monitor

	errands     sync.WaitGroup
	stopErrands context.CancelFunc
	ended       <-chan struct{} // closed by stopErrands
}

// Start listens on the addresses and serves in the background. The node need
// not be ready: requests wait for it.
func Start(n *node.Node, cfg Config) (*Server, error) {
	if n == nil {
		return nil, errors.New("server: the node is nil")
	}
	respAddr, httpAddr, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	cfg.RequestTimeout = cmp.Or(cfg.RequestTimeout, defaultRequestTimeout)
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, defaultMaxConnections)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	// Listen on both before serving either, so that a failed start serves nobody.
	respListener, err := listen(respAddr)
	if err != nil {
		return nil, fmt.Errorf("server: RESP address %q: %w", cfg.RESP, err)
	}
	httpListener, err := listen(httpAddr)
	if err != nil {
		closeOpen(respListener)
		return nil, fmt.Errorf("server: HTTP address %q: %w", cfg.HTTP, err)
	}

	s, gate := &Server{shutdownDelay: cfg.ShutdownDelay}, access.NewGate(backend.Of(n), cfg.requiresAuth())
	backend.Of(n).Instruments().WatchHost(new(hoststat.Reader).Read)
	gate.LogScriptsTo(cfg.Logger)
	gate.GuardWhileIdle(backend.Of(n), cfg.AdminPassword)
	if cfg.DumpDir != "" {
		if s.dumps, err = schedule.Start(n, cfg.DumpDir, cfg.Logger); err != nil {
			closeOpen(respListener, httpListener)
			return nil, fmt.Errorf("server: %w", err)
		}
	}
	s.monitor = monitor.Start(n, cfg.Logger)
	if respListener != nil {
		s.respAddr = respListener.Addr().String()
		s.resp = respserver.Start(encrypted(respListener, cfg.TLS), gate, respserver.Config{
			RequestTimeout: cfg.RequestTimeout,
			MaxConnections: cfg.MaxConnections,
			Logger:         cfg.Logger,
			Node:           backend.Of(n),
			Cluster:        cfg.RESPCluster,
			Announces:      cfg.ShutdownDelay > 0,
		})
	}
	if httpListener != nil {
		s.httpAddr = httpListener.Addr().String()
		s.http = startHTTP(httpListener, n, gate, s.monitor, cfg)
	}
	s.startErrands(n, cfg, respListener, httpListener)
	return s, nil
}

func listen(addr *net.TCPAddr) (net.Listener, error) {
	if addr == nil {
		return nil, nil
	}
	return net.Listen("tcp", addr.String())
}

func closeOpen(listeners ...net.Listener) {
	for _, listener := range listeners {
		if listener != nil {
			listener.Close()
		}
	}
}

func encrypted(listener net.Listener, cfg *tls.Config, protocols ...string) net.Listener {
	if cfg == nil {
		return listener
	}
	cfg = cfg.Clone()
	cfg.NextProtos = protocols
	return tls.NewListener(listener, cfg)
}

// RESPAddr returns the host and port that RESP is served on, or "" if it is not.
func (s *Server) RESPAddr() string { return s.respAddr }

// HTTPAddr returns the host and port that HTTP is served on, or "" if it is not.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// Shutdown serves out the ShutdownDelay, stops accepting connections and reading requests,
// and waits until the replies to the requests in flight are written. If ctx ends first, it
// goes on as Close does and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.withdraw(ctx)
	s.endErrands()
	s.dumps.Close()
	defer s.monitor.Shutdown(ctx)
	var doors errgroup.Group
	if s.resp != nil {
		doors.Go(func() error { return s.resp.Shutdown(ctx) })
	}
	if s.http != nil {
		doors.Go(func() error { return s.http.shutdown(ctx) })
	}
	return doors.Wait()
}

// Close stops without waiting for a quorum: a Redis client with a request in
// flight gets an error that says whether it may have been applied. Clients that
// do not take their replies within a second are cut off.
func (s *Server) Close() error {
	s.endErrands()
	s.dumps.Close()
	s.monitor.Close()
	var err error
	if s.http != nil {
		err = s.http.close()
	}
	if s.resp != nil {
		s.resp.Close()
	}
	return err
}

// Package server opens a node to the network: RESP for Redis clients, and HTTP
// for readiness, status and changes to the cluster's shape.
//
// Neither door asks for a password or encrypts, so both listen on loopback
// unless an address names another host. The caller owns the node: shut the
// server down first, so that requests in flight can finish, then close the node.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/respserver"
	"github.com/patchouli/patchouli/node"
)

const (
	defaultRequestTimeout = 4 * time.Second
	defaultMaxConnections = 16384
)

// Config says which doors to open.
type Config struct {
	// RESP and HTTP are the addresses to listen on. An empty one keeps its door
	// shut. A port alone, such as "6379" or ":6379", means loopback; every
	// interface is "0.0.0.0:6379". Port 0 picks a free port.
	RESP, HTTP string
	// RequestTimeout is how long a request waits for a quorum. Zero means 4
	// seconds, which is below the 5 after which stock clients give up and resend.
	RequestTimeout time.Duration
	// MaxConnections bounds the connections of each door. Zero means 16,384.
	MaxConnections int
	// TLS, if set, encrypts both doors. It needs a certificate.
	TLS *tls.Config
	// AdminPassword, if set, creates the administrator "admin" in a cluster that has no
	// user yet, and implies RequireAuth. It changes no user that exists.
	AdminPassword string
	// RequireAuth makes the doors serve nobody while the cluster has no user. Once it has
	// one, every door of every node asks who is calling, whatever is set here.
	RequireAuth bool
	// Insecure allows a door beyond loopback without RequireAuth.
	Insecure bool
	// AdvertiseHTTP is the host and port at which remote clients reach the HTTP door, if
	// not the ones that it listens on.
	AdvertiseHTTP string
	// DumpDir is the folder for scheduled dumps. A node without one takes none.
	DumpDir string
	// Logger is told of refused and dropped clients. Nil means slog.Default.
	Logger *slog.Logger
}

// A Server is a node's open doors. Its methods are safe for concurrent use.
type Server struct {
	resp               *respserver.Server
	http               *httpDoor
	respAddr, httpAddr string
}

// Start listens on the addresses and serves in the background. The node need
// not be ready: requests wait for it.
func Start(n *node.Node, cfg Config) (*Server, error) {
	switch {
	case n == nil:
		return nil, errors.New("server: the node is nil")
	case cfg.RequestTimeout < 0:
		return nil, fmt.Errorf("server: RequestTimeout is negative: %v", cfg.RequestTimeout)
	case cfg.MaxConnections < 0:
		return nil, fmt.Errorf("server: MaxConnections is negative: %d", cfg.MaxConnections)
	}
	cfg.RequestTimeout = cmp.Or(cfg.RequestTimeout, defaultRequestTimeout)
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, defaultMaxConnections)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	// Listen on both before serving either, so that a failed start serves nobody.
	respListener, err := listen(cfg.RESP)
	if err != nil {
		return nil, fmt.Errorf("server: RESP address %q: %w", cfg.RESP, err)
	}
	httpListener, err := listen(cfg.HTTP)
	if err != nil {
		if respListener != nil {
			respListener.Close()
		}
		return nil, fmt.Errorf("server: HTTP address %q: %w", cfg.HTTP, err)
	}

	s := new(Server)
	if respListener != nil {
		s.respAddr = respListener.Addr().String()
		s.resp = respserver.Start(respListener, n.Backend(), respserver.Config{
			RequestTimeout: cfg.RequestTimeout,
			MaxConnections: cfg.MaxConnections,
			Logger:         cfg.Logger,
		})
	}
	if httpListener != nil {
		s.httpAddr = httpListener.Addr().String()
		s.http = startHTTP(httpListener, n, cfg)
	}
	return s, nil
}

// listen returns nil for an empty address.
func listen(addr string) (net.Listener, error) {
	if addr == "" {
		return nil, nil
	}
	if strings.Trim(addr, "0123456789") == "" {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	if port == "" {
		return nil, errors.New("missing port")
	}
	return net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
}

// RESPAddr returns the host and port that RESP is served on, or "" if it is not.
func (s *Server) RESPAddr() string { return s.respAddr }

// HTTPAddr returns the host and port that HTTP is served on, or "" if it is not.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// Shutdown stops accepting connections and reading requests, and waits until the
// replies to the requests in flight are written. If ctx ends first, it goes on as
// Close does and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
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
	var err error
	if s.http != nil {
		err = s.http.close()
	}
	if s.resp != nil {
		s.resp.Close()
	}
	return err
}

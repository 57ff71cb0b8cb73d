// Package remote connects to a running cluster, and gives the same client.Client as an
// embedded node does, with transactions and locks.
//
// From one node it learns of the others, and sends each request to the leader of its shard.
// When a try gets no answer it makes another, through any node. Every write carries a key
// for which the shard keeps a receipt, so none is applied twice.
//
// The timeout of a try, the number of retries and the connections to a node are settings of
// the cluster, and reach a running client within a second or so. A call ends with its context
// or after the last retry, whichever comes first.
package remote

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/caller/relay"
)

// Config says where a cluster is, and who is calling.
type Config struct {
	// Addrs are the HTTP addresses of some nodes, as host and port. One is enough.
	Addrs []string
	// User and Password, or else Token, are for a cluster that has users.
	User, Password, Token string
	// TLS, if set, encrypts the connections. An empty one trusts the system's authorities.
	TLS *tls.Config
	// Name is what the cluster's metrics call this connection, in up to 128 bytes. Each needs its own.
	// Empty means the program, the host and the process, as in "shop@web1:4711".
	Name string
	// NoReports keeps the connection from timing its calls, and from telling a node their
	// percentiles every 10 seconds.
	NoReports bool
}

func (c Config) check() error {
	for _, addr := range c.Addrs {
		if _, port, err := net.SplitHostPort(addr); err != nil || port == "" {
			return errors.New("an address is not a host and a port, such as db.example:7379") // a URL might hold a secret
		}
	}
	switch {
	case c.Name != "" && relay.CheckClientName(c.Name) != nil:
		return relay.CheckClientName(c.Name)
	case len(c.Addrs) == 0:
		return errors.New("no address is given")
	case c.Token != "" && c.Password != "":
		return errors.New("both a password and a token are given")
	case c.Token == "" && (c.User == "") != (c.Password == ""):
		return errors.New("a user needs a password, and a password a user")
	default:
		return nil
	}
}

func (c Config) authorization() string {
	if c.User == "" && c.Token == "" {
		return ""
	}
	// A token may stand for a password, and needs no name.
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.User+":"+c.Password+c.Token))
}

// A Conn is a program's connections to one cluster. It is safe for concurrent use.
type Conn struct {
	pool    *pool
	backend *backend
	client  *client.Client
}

// Dial returns once a node has answered, or all the addresses have failed. The context bounds
// only that. A secret that the cluster refuses gives an error that matches client.ErrDenied,
// and a cluster that cannot be reached one that matches client.ErrUnavailable.
func Dial(ctx context.Context, cfg Config) (*Conn, error) {
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("patchouli: %w", err)
	}
	p := newPool(cfg)
	if err := p.first(ctx); err != nil {
		p.close()
		return nil, err
	}
	b := newBackend(p)
	if !cfg.NoReports {
		if b.reporter = (&reporter{name: cfg.Name}); cfg.Name == "" {
			b.reporter.name = defaultName()
		}
		p.running.Go(func() { b.reporter.run(p) })
	}
	return &Conn{pool: p, backend: b, client: attach.Client(b)}, nil
}

// Client returns the typed API of the store.
func (c *Conn) Client() *client.Client { return c.client }

// Close ends the calls in progress with an error, and refuses later ones. It may be
// called more than once.
func (c *Conn) Close() error {
	c.pool.close()
	return nil
}

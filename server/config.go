package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/patchouli/patchouli/internal/door/access"
)

const (
	defaultRequestTimeout = 4 * time.Second
	defaultMaxConnections = 16384
)

// ErrExposed means that a door would be open beyond loopback to callers that are nobody.
var ErrExposed = errors.New("it is beyond loopback, and nothing requires callers to authenticate")

// Config says which doors to open.
type Config struct {
	// RESP and HTTP are the addresses to listen on. An empty one keeps its door
	// shut. A port alone, such as "6379" or ":6379", means loopback; every
	// interface is "0.0.0.0:6379". Port 0 picks a free port.
	RESP, HTTP string
	// AdvertiseHTTP is the host and port at which remote clients reach the HTTP door.
	// Empty means those in HTTP, or for every interface the host of the node's peer address.
	AdvertiseHTTP string
	// RESPCluster makes the RESP door describe the cluster as Redis Cluster does, so that clients
	// in cluster mode go straight to each leader that has it set too. It still serves every key.
	RESPCluster bool
	// AdvertiseRESP is as AdvertiseHTTP, for those clients.
	AdvertiseRESP string
	// RequestTimeout is how long a request waits for a quorum. Zero means 4
	// seconds, which is below the 5 after which stock clients give up and resend.
	RequestTimeout time.Duration
	// MaxConnections bounds the connections of each door. Zero means 16,384.
	MaxConnections int
	// ShutdownDelay is how long Shutdown goes on serving, at most an hour. Meanwhile /readyz
	// says 503 and clients are asked to dial again, so that a balancer can move them.
	ShutdownDelay time.Duration

	// TLS, if set, encrypts both doors. It needs a certificate.
	TLS *tls.Config
	// AdminPassword, if set, creates the administrator "admin" in a cluster that has no
	// user yet, and implies RequireAuth. It changes no user that exists.
	AdminPassword string
	// ResetAdmin gives "admin" that password and all rights although the cluster has
	// users: the way back in when the last administrator's secret is lost.
	ResetAdmin bool
	// RequireAuth makes the doors serve nobody while the cluster has no user. Once it has
	// one, every door of every node asks who is calling, whatever is set here.
	RequireAuth bool
	// Insecure allows a door beyond loopback without RequireAuth.
	Insecure bool

	// DumpDir is the folder for scheduled dumps. A node without one takes none.
	DumpDir string
	// Logger is told of refused and dropped clients. Nil means slog.Default.
	Logger *slog.Logger
}

// Check says why Start would refuse the configuration, and opens no port. It resolves
// host names.
func (c Config) Check() error {
	_, _, err := c.resolve()
	return err
}

// resolve returns nil for a door that stays shut.
func (c Config) resolve() (resp, http *net.TCPAddr, err error) {
	if err := c.checkSettings(); err != nil {
		return nil, nil, fmt.Errorf("server: %w", err)
	}
	if resp, err = c.resolveDoor(c.RESP); err != nil {
		return nil, nil, fmt.Errorf("server: RESP address %q: %w", c.RESP, err)
	}
	if http, err = c.resolveDoor(c.HTTP); err != nil {
		return nil, nil, fmt.Errorf("server: HTTP address %q: %w", c.HTTP, err)
	}
	if resp != nil && resp.Port != 0 && resp.String() == http.String() {
		return nil, nil, fmt.Errorf("server: RESP and HTTP have the same address, %s", resp)
	}
	return resp, http, nil
}

func (c Config) checkSettings() error {
	switch {
	case c.RequestTimeout < 0:
		return fmt.Errorf("RequestTimeout is negative: %v", c.RequestTimeout)
	case c.ShutdownDelay < 0 || c.ShutdownDelay > time.Hour:
		return fmt.Errorf("the shutdown delay, %v, is negative or more than an hour", c.ShutdownDelay)
	case c.MaxConnections < 0:
		return fmt.Errorf("MaxConnections is negative: %d", c.MaxConnections)
	case c.TLS != nil && len(c.TLS.Certificates) == 0 && c.TLS.GetCertificate == nil && c.TLS.GetConfigForClient == nil:
		return errors.New("TLS has no certificate")
	case c.AdvertiseHTTP != "" && c.HTTP == "":
		return errors.New("there is an HTTP address to advertise, but none to listen on")
	case c.AdvertiseHTTP != "" && !isDialable(c.AdvertiseHTTP):
		return fmt.Errorf("the HTTP address to advertise, %q, is not a host and a port from 1 to 65535", c.AdvertiseHTTP)
	case c.RESPCluster && c.RESP == "":
		return errors.New("RESPCluster is set, but there is no RESP address to listen on")
	case c.AdvertiseRESP != "" && !c.RESPCluster:
		return errors.New("there is a RESP address to advertise, but RESPCluster is not set")
	case c.AdvertiseRESP != "" && !isDialable(c.AdvertiseRESP):
		return fmt.Errorf("the RESP address to advertise, %q, is not a host and a port from 1 to 65535", c.AdvertiseRESP)
	case c.ResetAdmin && c.AdminPassword == "":
		return errors.New("resetting the administrator takes a password")
	case c.AdminPassword != "" && access.CheckPassword(c.AdminPassword) != nil:
		return fmt.Errorf("the administrator's password: %w", access.CheckPassword(c.AdminPassword))
	default:
		return nil
	}
}

func isDialable(addr string) bool {
	host, port, _ := net.SplitHostPort(addr)
	number, err := strconv.ParseUint(port, 10, 16)
	return host != "" && !strings.ContainsFunc(host, unicode.IsSpace) && err == nil && number != 0
}

func (c Config) requiresAuth() bool { return c.RequireAuth || c.AdminPassword != "" }

func (c Config) resolveDoor(addr string) (*net.TCPAddr, error) {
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
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err == nil && !resolved.IP.IsLoopback() && !c.requiresAuth() && !c.Insecure {
		return nil, ErrExposed
	}
	return resolved, err
}

package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/founding"
)

// DefaultMemoryQuota is the quota of a cluster that was founded without one.
const DefaultMemoryQuota = 4 << 30

const (
	defaultName = "local"
	maxFounders = 7
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Config describes a node. A cluster of one needs only Dir.
type Config struct {
	// Dir is the data folder, which is created if need be. It must be empty, or
	// have been this node's before.
	Dir string
	// Name is the node's name for good: up to 63 letters, digits, dots, dashes and
	// underscores. Empty means "local".
	Name string
	// Cluster lists the founders, this node among them, in the same order on each.
	// The cluster comes to be once all have been started; from then on a majority
	// is enough. Addresses may change between starts, names may not. Empty means a
	// cluster of this node alone.
	Cluster []Member
	// Listen is the address at which to accept other nodes. Empty means this node's
	// own in Cluster, or no port at all if that is empty too. With no host, as in
	// ":7380", it listens on loopback.
	Listen string
	// Listener, if set, is used instead of Listen. The node closes it, also when
	// Start fails.
	Listener net.Listener
	// Shards is the number of shards to found the cluster with. It must be 1, or 0
	// for the default, which is 1.
	Shards int
	// MemoryQuota is the size of the data, in bytes, past which writes that grow it
	// are refused. It counts only at founding, and on the first founder; change it
	// later through the client. Zero means DefaultMemoryQuota.
	MemoryQuota int64
	// Logger gets the node's log. Nil means slog.Default.
	Logger *slog.Logger
}

// A Member is a node of the cluster.
type Member struct {
	Name string
	// Addr is the host and port at which the others reach it. A host name is
	// resolved at each dial.
	Addr string
}

// plan validates the configuration and fills in its defaults.
func (c Config) plan(machine string) (founding.Plan, error) {
	plan := founding.Plan{Name: cmp.Or(c.Name, defaultName), Machine: machine, Quota: cmp.Or(c.MemoryQuota, DefaultMemoryQuota)}
	switch {
	case c.Dir == "":
		return plan, errors.New("no data folder is given")
	case c.Shards != 0 && c.Shards != 1:
		return plan, fmt.Errorf("a cluster has one shard, not %d", c.Shards)
	case c.MemoryQuota < 0:
		return plan, fmt.Errorf("the memory quota %d is negative", c.MemoryQuota)
	case len(c.Cluster) > maxFounders:
		return plan, fmt.Errorf("a cluster has at most %d founders, not %d", maxFounders, len(c.Cluster))
	case len(c.Cluster) == 0:
		plan.Founders = []founding.Founder{{Name: plan.Name}}
		return plan, checkName(plan.Name)
	}
	for i, m := range c.Cluster {
		if err := m.check(c.Cluster[:i]); err != nil {
			return plan, err
		}
		plan.Founders = append(plan.Founders, founding.Founder(m))
	}
	if !slices.ContainsFunc(c.Cluster, func(m Member) bool { return m.Name == plan.Name }) {
		return plan, fmt.Errorf("this node's name %q is not in the cluster list", plan.Name)
	}
	return plan, nil
}

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("node name %q is not 1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return nil
}

func (m Member) check(earlier []Member) error {
	if err := checkName(m.Name); err != nil {
		return err
	}
	_, port, err := net.SplitHostPort(m.Addr)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || number < 1 || number > 65535 {
		return fmt.Errorf("the address %q of node %q is not a host and a port from 1 to 65535", m.Addr, m.Name)
	}
	for _, other := range earlier {
		if other.Name == m.Name {
			return fmt.Errorf("the cluster list names %q twice", m.Name)
		}
		if other.Addr == m.Addr {
			return fmt.Errorf("nodes %q and %q have the same address %q", other.Name, m.Name, m.Addr)
		}
	}
	return nil
}

// listen returns nil for a node that needs no port.
func (c Config) listen(name string) (net.Listener, error) {
	if c.Listener != nil {
		return c.Listener, nil
	}
	addr := c.Listen
	for _, m := range c.Cluster {
		if addr == "" && m.Name == name {
			addr = m.Addr
		}
	}
	if addr == "" {
		return nil, nil
	}
	if strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("opening the peer port: %w", err)
	}
	return listener, nil
}

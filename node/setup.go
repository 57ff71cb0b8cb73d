package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/capacity"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/core"
)

// A setup is what a valid Config comes to.
type setup struct {
	plan     founding.Plan
	port     *net.TCPAddr // to open; nil with a Listener, or if the node needs none
	security *tls.Config  // nil for plain TCP
}

func (c Config) prepare(machine string) (s setup, err error) {
	if s.plan, err = c.plan(machine); err != nil {
		return s, err
	}
	if s.security, err = c.peerSecurity(); err != nil {
		return s, err
	}
	if c.Listener != nil {
		return s, c.checkPort(s, c.Listener.Addr())
	}
	addr := cmp.Or(c.Listen, c.addrInCluster(s.plan.Name))
	if addr == "" {
		return s, nil
	}
	if strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	// A name is resolved only once, so that the address checked is the one opened.
	if s.port, err = net.ResolveTCPAddr("tcp", addr); err != nil {
		return s, fmt.Errorf("the peer address: %w", err)
	}
	return s, c.checkPort(s, s.port)
}

func (c Config) checkPort(s setup, port net.Addr) error {
	bound, _ := netip.ParseAddrPort(port.String()) // what is no IP address is not loopback
	if s.security == nil && !c.Insecure && !bound.Addr().IsLoopback() {
		return fmt.Errorf("%w, at %s: set PeerSecret or PeerTLS, or else Insecure", ErrExposed, port)
	}
	_, err := c.advertised(s.plan.Name, port)
	return err
}

// plan validates the configuration and fills in its defaults, all but the address.
func (c Config) plan(machine string) (founding.Plan, error) {
	plan := founding.Plan{
		Name: cmp.Or(c.Name, defaultName), Zone: c.Zone, Router: c.Router, Join: c.Join, Idle: c.Idle, Machine: machine,
		Level: layout.ReleaseLevel, Pool: c.Pool, Capacity: cmp.Or(c.Capacity, capacity.Within(c.MemoryBudget), capacity.Default()),
		Shards: cmp.Or(c.Shards, 1),
		Quota:  cmp.Or(c.Quota, DefaultQuota),
		Settings: layout.Settings{
			Replicas: cmp.Or(c.Replicas, DefaultReplicas), MoveRate: layout.DefaultMoveRate, ReplaceAfter: layout.DefaultReplaceAfter,
			SplitMaxShards: layout.DefaultSplitMaxShards, SplitPause: layout.DefaultSplitPause,
		},
	}
	if err := cmp.Or(c.check(plan), checkName("node name", plan.Name)); err != nil {
		return plan, err
	}
	if c.Join != "" {
		return plan, checkAddr("the address to join", c.Join)
	}
	if c.Idle {
		return plan, nil
	}
	if len(c.Cluster) == 0 {
		plan.Founders = []founding.Founder{{Name: plan.Name}}
		return plan, nil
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

func (c Config) check(plan founding.Plan) error {
	switch {
	case c.Dir == "":
		return errors.New("no data folder is given")
	case plan.Shards < 1 || plan.Shards > maxShards:
		return fmt.Errorf("a cluster has 1 to %d shards, not %d", maxShards, c.Shards)
	case plan.Shards > 1 && plan.Machine != core.StoreMachine:
		return errors.New("a state machine of your own has one shard")
	case !slices.Contains([]int{1, 3, 5}, plan.Settings.Replicas):
		return fmt.Errorf("a shard has 1, 3 or 5 replicas, not %d", c.Replicas)
	case c.Quota < 0:
		return fmt.Errorf("the quota %d is negative", c.Quota)
	case len(c.Cluster) > maxFounders:
		return fmt.Errorf("a cluster has at most %d founders, not %d; others can join it", maxFounders, len(c.Cluster))
	case c.Idle && (len(c.Cluster) > 0 || c.Router):
		return errors.New("an idle node is neither in a list of founders nor a router")
	case c.Idle && c.Listen == "" && c.Listener == nil:
		return errors.New("an idle node needs a peer address to listen on")
	case c.Join != "" && len(c.Cluster) > 0:
		return errors.New("a node either founds a cluster or joins one, not both")
	case c.Join != "" && c.Listen == "" && c.Listener == nil:
		return errors.New("a node that joins needs a peer address to listen on")
	case c.Router && c.Join == "":
		return errors.New("a router holds no data, so it can join a cluster but not found one")
	case c.Zone != "" && checkName("zone", c.Zone) != nil:
		return checkName("zone", c.Zone)
	case c.Pool != "" && checkName("pool", c.Pool) != nil:
		return checkName("pool", c.Pool)
	case c.Capacity < 0:
		return fmt.Errorf("the capacity %d is negative", c.Capacity)
	case c.MemoryBudget != 0 && c.MemoryBudget < minMemoryBudget:
		return fmt.Errorf("a memory budget is at least 1 MiB, not %d bytes", c.MemoryBudget)
	case c.MemoryBudget != 0 && plan.Machine != core.StoreMachine:
		return errors.New("a state machine of your own cannot keep to a memory budget")
	case c.Advertise != "":
		return checkAddr("the address to advertise", c.Advertise)
	default:
		return nil
	}
}

func checkName(what, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%s %q is not 1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit", what, name)
	}
	return nil
}

func checkAddr(what, addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || number < 1 || number > 65535 || len(addr) > maxAddrSize {
		return fmt.Errorf("%s, %q, is not a host and a port from 1 to 65535", what, addr)
	}
	return nil
}

func (m Member) check(earlier []Member) error {
	if err := cmp.Or(checkName("node name", m.Name), checkAddr(fmt.Sprintf("the address of node %q", m.Name), m.Addr)); err != nil {
		return err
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

func (c Config) addrInCluster(name string) string {
	for _, m := range c.Cluster {
		if m.Name == name {
			return m.Addr
		}
	}
	return ""
}

// advertised returns the address for the others to dial. It keeps a host name that was
// given, so that the name is resolved at each dial.
func (c Config) advertised(name string, port net.Addr) (string, error) {
	if addr := cmp.Or(c.Advertise, c.addrInCluster(name)); addr != "" {
		return addr, nil
	}
	bound, err := netip.ParseAddrPort(port.String())
	if err != nil || bound.Addr().IsUnspecified() {
		return "", fmt.Errorf("other nodes cannot dial %s; give the address to advertise too", port)
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	return net.JoinHostPort(cmp.Or(host, bound.Addr().String()), strconv.Itoa(int(bound.Port()))), nil
}

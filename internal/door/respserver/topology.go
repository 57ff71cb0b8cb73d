package respserver

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

// ClusterDoors has the RESP address of each node that serves cluster clients.
const ClusterDoors registry.Addresses = "cluster doors"

const (
	// A sighting serves for sightingLife, and a busy node is not asked for longer than sightingWait.
	sightingLife = 100 * time.Millisecond
	sightingWait = 500 * time.Millisecond
)

// A Node is what a server learns about its cluster from, and counts in. See backend.Node.
type Node interface {
	registry.Store
	Name() string
	Sight(ctx context.Context) (backend.Sighting, error)
	Reading(ctx context.Context) (figures.Reading, error)
	Instruments() *instrument.Set
}

// A lookout lets any number of clients cost the node's loops one question an interval.
type lookout struct {
	mu     sync.Mutex
	made   time.Time
	latest backend.Sighting
}

func (l *lookout) sight(ctx context.Context, n Node) backend.Sighting {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.made) > sightingLife {
		ctx, cancel := context.WithTimeout(ctx, sightingWait)
		defer cancel()
		if s, err := n.Sight(ctx); err == nil { // else the last will do: these are only hints
			l.latest = s
		}
		l.made = time.Now()
	}
	return l.latest
}

// A topology is the cluster as one of its nodes describes it to cluster clients. To them
// a node is the primary of all the slots that it leads, whichever shards those are in.
type topology struct {
	version    uint64
	members    []*member
	self       *member
	leaderless int // slots
}

// A member is a node that serves cluster clients.
type member struct {
	id        string
	number    wire.NodeID
	host      string
	port      int
	reachable bool
	slots     slots.Set
	// replicas are the reachable members that have a copy of all those slots.
	replicas []*member
}

// newTopology names the node that answers wherever it has no leader to name: any node
// serves any slot, and this one is known to be alive. Until it has advertised an
// address, it is at the one that the client has reached.
func newTopology(m *layout.Map, seen backend.Sighting, self, reached string) (*topology, error) {
	addrs, err := ClusterDoors.In(m)
	if err != nil {
		return nil, err
	}
	t, byNumber := &topology{version: m.Version}, map[wire.NodeID]*member{}
	for _, n := range m.Nodes {
		addr := addrs[n.Name]
		if n.Name == self && addr == "" {
			addr = reached
		}
		host, port, err := net.SplitHostPort(addr)
		if err != nil || n.State == layout.Superseded {
			continue
		}
		next := &member{id: fmt.Sprintf("%016x%016x%08x", n.Store, m.Cluster, n.ID), number: n.ID, host: host, reachable: seen.Reachable[n.ID]}
		next.port, _ = strconv.Atoi(port)
		if t.members, byNumber[n.ID] = append(t.members, next), next; n.Name == self {
			t.self, next.reachable = next, true
		}
	}
	if t.self == nil {
		return nil, fmt.Errorf("the node %s is not in the cluster's map", self)
	}
	for _, shard := range m.Shards() {
		leader := seen.Leaders[shard.ID]
		if !seen.Reachable[leader] {
			t.leaderless += shard.Slots.Len()
		}
		primary := byNumber[leader]
		if primary == nil || !primary.reachable {
			primary = t.self
		}
		primary.take(&shard, t.members)
	}
	return t, nil
}

func (p *member) take(shard *layout.Group, members []*member) {
	if len(shard.Slots) == 0 {
		return
	}
	if len(p.slots) == 0 {
		p.replicas = slices.Clone(members)
	}
	p.replicas = slices.DeleteFunc(p.replicas, func(r *member) bool { return r == p || !r.reachable || shard.ReplicaOn(r.number) == 0 })
	for _, r := range shard.Slots {
		p.slots = p.slots.With(r)
	}
}

// primaries returns the members that have slots.
func (t *topology) primaries() []*member {
	return slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return len(m.slots) == 0 })
}

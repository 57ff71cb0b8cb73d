package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/pb"
)

// topologyInterval is how often a remote client's stream looks for news.
const topologyInterval = 500 * time.Millisecond

// Doors has the HTTP address of each node.
const Doors registry.Addresses = "doors"

// A topologyCache lets any number of streams cost the node's loops one question an interval.
type topologyCache struct {
	mu     sync.Mutex
	made   time.Time
	latest *pb.Topology // never changed
}

func (d *Door) currentTopology(ctx context.Context) (*pb.Topology, error) {
	c := &d.topology
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.made) > topologyInterval/2 {
		ctx, cancel := context.WithTimeout(ctx, topologyInterval)
		defer cancel()
		t, err := survey(ctx, d.backend)
		if err != nil {
			return nil, err
		}
		c.latest, c.made = t, time.Now()
	}
	return c.latest, nil
}

func survey(ctx context.Context, n backend.Node) (*pb.Topology, error) {
	m, err := n.Map(ctx)
	if err != nil {
		return nil, err
	}
	addrs, err := Doors.In(m)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(addrs, func(name, _ string) bool { return m.NodeNamed(name) == nil })
	settings, err := clientsDocument.In(m)
	if err != nil {
		return nil, err
	}
	settings = settings.orDefault()
	t := &pb.Topology{
		Cluster: m.Cluster, Predecessors: m.Lineage.Predecessors, Version: m.Version, Addresses: addrs,
		TimeoutNs: int64(settings.ClientTimeout), Retries: settings.ClientRetries, Connections: settings.ClientConnections,
	}
	seen, _ := n.Sight(ctx) // a busy node can do without: they are only hints
	for _, shard := range m.Shards() {
		var leader string
		if member := m.Node(seen.Leaders[shard.ID]); member != nil {
			leader = member.Name
		}
		for _, r := range shard.Slots {
			t.Ranges = append(t.Ranges, &pb.SlotRange{Start: int32(r.Start), End: int32(r.End), Leader: leader})
		}
	}
	slices.SortFunc(t.Ranges, func(a, b *pb.SlotRange) int { return cmp.Compare(a.Start, b.Start) })
	return t, nil
}

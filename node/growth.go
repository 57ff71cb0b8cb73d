package node

import (
	"context"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/shardctl"
)

// Room is bytes of data, as the quota counts them. Each replica counts.
type Room struct {
	// Capacity is zero if no limit is known; see Config.
	Capacity int64 `json:"capacity"`
	// Used counts a replica in full while it is being copied, or is leaving.
	Used int64 `json:"used"`
	// Free is what is left of Capacity, and never negative.
	Free int64 `json:"free"`
}

// SetSplitting changes when shards are split without being asked.
func (a Admin) SetSplitting(ctx context.Context, settings shardctl.Splitting) error {
	return a.do(ctx, control.ConfigureSplits(settings))
}

// describeRoom needs the nodes and the shards to have been described.
func (s *Status) describeRoom(o *control.Overview) {
	s.Splits = append(s.Splits, o.Splits...)
	if !s.Partial {
		for _, id := range o.Cramped() {
			s.alarm("shard %d lacks a replica, and no node that it may be on has room", id)
		}
	}
	used := map[string]int64{}
	for i, g := range o.Map.Shards() {
		for _, name := range slices.Compact(namesOf(o.Map, g.Replicas())) {
			used[name] += s.Shards[i].Bytes
		}
	}
	for i := range s.Nodes {
		n := &s.Nodes[i]
		if n.Router {
			continue
		}
		n.Capacity, n.Used = o.Map.NodeNamed(n.Name).Capacity, used[n.Name]
		n.Free = max(0, n.Capacity-n.Used)
		if n.Capacity > 0 && n.Used > n.Capacity {
			s.alarm("node %s holds more than its capacity", n.Name)
		}
		if !n.Draining {
			s.Room = Room{s.Capacity + n.Capacity, s.Used + n.Used, s.Free + n.Free}
		}
	}
}

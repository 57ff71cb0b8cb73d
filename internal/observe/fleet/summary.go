package fleet

import (
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

// The values of a summary's health.
const (
	healthy     = "ok"
	degraded    = "degraded"
	unavailable = "unavailable"
)

// Summarize says how a cluster is, from one node's status and the number of alerts that fire.
func Summarize(status node.Status, firing int) *pb.ClusterSummary {
	s := &pb.ClusterSummary{Health: healthy, Nodes: int32(len(status.Nodes)), AlertsFiring: int32(firing)}
	for _, n := range status.Nodes {
		if n.Reachable {
			s.NodesReachable++
		}
	}
	replicas := 1
	for _, shard := range status.Shards {
		if shard.Slots == 0 {
			continue
		}
		s.Shards, s.Bytes, replicas = s.Shards+1, s.Bytes+shard.Bytes, max(replicas, len(shard.Replicas))
		if shard.Leader != "" {
			s.ShardsWithLeader++
		}
	}
	s.CapacityBytes = status.Capacity / int64(replicas)
	switch {
	case !status.Ready || s.ShardsWithLeader < s.Shards:
		s.Health = unavailable
	case status.Partial || firing > 0 || s.NodesReachable < s.Nodes || len(status.Alarms) > 0:
		s.Health = degraded
	}
	return s
}

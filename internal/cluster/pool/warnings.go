package pool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

func (s *selection) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// review says what an operator might regret.
func (s *selection) review() {
	switch n := len(s.nodes); {
	case s.Replicas == 1:
		s.warn("each shard has one replica, so a node that is lost takes its data with it")
	case n < 3:
		s.warn("with fewer than 3 nodes, the loss of any one stops the cluster")
	case n < s.Replicas:
		s.warn("%d nodes cannot hold %d replicas of a shard", n, s.Replicas)
	}
	if holders := s.holders(s.shards); holders < len(s.nodes) {
		s.warn("only %d of %d nodes will hold data, until shards are added", holders, len(s.nodes))
	}
	s.reviewZones()
	for _, c := range s.Choices {
		if s.isMember(c.Name) {
			s.warn("%s takes the place of the member with that name", c.Name)
		}
		if s.onStandby(c.Zone) {
			s.warn("%s is in the standby zone, so it gets only copies that do not vote", c.Name)
		}
		setting, need := "capacity", c.Capacity
		if c.MemoryBudget > 0 {
			setting, need = "memory budget", c.MemoryBudget
		}
		if c.FreeMemory > 0 && c.FreeMemory < need {
			s.warn("%s has %s of memory free, which is less than its %s of %s", c.Name, size(c.FreeMemory), setting, size(need))
		}
	}
	if i := slices.IndexFunc(s.Choices, func(c Choice) bool { return c.Pool != s.Choices[0].Pool }); i >= 0 {
		s.warn("%s and %s have different pool labels", s.Choices[0].Name, s.Choices[i].Name)
	}
}

// reviewZones looks for a zone that would hold half of a shard's replicas or more, however
// well those are spread.
func (s *selection) reviewZones() {
	replicas := min(s.Replicas, len(s.nodes))
	if replicas < 3 {
		return
	}
	fullest := slices.MaxFunc(s.nodes, func(a, b layout.Join) int { return cmp.Compare(s.inZone(a.Zone), s.inZone(b.Zone)) }).Zone
	switch n := s.inZone(fullest); {
	case s.places((replicas-1)/2) >= replicas:
	case fullest == "":
		s.warn("%d of %d nodes have no zone, so nothing says that they fail apart", n, len(s.nodes))
	default:
		s.warn("%d of %d nodes are in zone %s, and the loss of one zone can stop the cluster", n, len(s.nodes), fullest)
	}
}

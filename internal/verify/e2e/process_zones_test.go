//go:build unix

package e2e_test

import (
	"slices"
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// isLedFrom waits until every leader is on a node whose name starts with the zone's.
func (n *servedNode) isLedFrom(t *testing.T, zone string) {
	t.Helper()
	eventually(t, "zone "+zone+" has every leader", func() bool {
		return !slices.ContainsFunc(groupsOf(n.fullStatus(t)), func(g node.ShardStatus) bool { return g.Leader == "" || g.Leader[:1] != zone })
	})
}

func (n *servedNode) survives(t *testing.T, nodes int, zones ...string) {
	t.Helper()
	eventually(t, "the status says what is survived", func() bool {
		s := n.fullStatus(t).Survival
		safe := slices.DeleteFunc(s.Zones, func(z shardctl.ZoneSurvival) bool { return !z.Survives })
		return s.Nodes == nodes && len(s.Uncopied) == 0 &&
			slices.EqualFunc(safe, zones, func(z shardctl.ZoneSurvival, name string) bool { return z.Zone == name })
	})
}

func TestProcessZonesSwitchAndFailUnderLoad(t *testing.T) {
	slow(t)
	c := planCluster(t, "a1", "a2", "b1", "c1", "r1")
	for _, n := range c {
		n.flags = []string{"--zone", n.name[:1], "--shards", "2"}
	}
	c.start(t)
	b, load := c.named("b1"), startShardedLoad(t, c)

	b.carryOut(t, "zone", "standby", "r")
	b.survives(t, 1, "a", "b", "c", "r")
	for _, zone := range []string{"c", "r", "a"} {
		b.carryOut(t, "zone", "switch", zone)
		b.isLedFrom(t, zone)
	}
	b.carryOut(t, "zone", "standby", "r")
	b.ask(t, "shard", "lead", "1", "b1").failsWith(t, 1, "outside the preferred zone a")
	load.undisturbed(t, c)

	c[:2].kill()
	load.progresses(t, "without zone a", c[2:])
	b.survives(t, 0, "a", "r")
	b.comesToRefuse(t, "is not answering", "zone", "switch", "a")
	b.ask(t, "zone", "switch", "a").failsWith(t, 1, "is not answering")

	c[:2].start(t)
	b.isLedFrom(t, "a")
	b.survives(t, 1, "a", "b", "c", "r")
	load.check(t, c)
}

package control

import (
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

// withStandby returns a toy of one shard in three zones, and a standby zone with the nodes r1 and r2.
func withStandby(t *testing.T) (c *toy, r1, r2 *toyNode) {
	c = newToy(t, 1, founders(3, 3), 1, layout.Settings{Replicas: 3})
	r1 = c.start("r1", "r")
	c.run(3 * time.Second)
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	r2 = c.start("r2", "r")
	c.run(3 * time.Second)
	return c, r1, r2
}

func (c *toy) wantNewCopyOn(on string) {
	c.t.Helper()
	c.run(5 * time.Second)
	m := c.machine.Map()
	if got := namesOf(m, nodesOf(m.Group(2).Copies)); !slices.Equal(got, []string{on}) {
		c.t.Fatalf("the new shard has copies on %q, want %s", got, on)
	}
}

func TestANewShardsCopyGoesWhereItsSlotsWillFit(t *testing.T) {
	for _, change := range []shardctl.Change{{Kind: shardctl.SplitShard, Shard: 1}, {Kind: shardctl.AddShards, Count: 1}} {
		c, _, r2 := withStandby(t)
		r2.Capacity = 1000
		c.run(2 * time.Second)
		c.change(change)
		c.wantNewCopyOn("r1")
	}
}

func TestACopyFollowsItsPool(t *testing.T) {
	c, r1, r2 := withStandby(t)
	for _, n := range c.nodes[:4] {
		n.Pool = "big"
	}
	c.run(2 * time.Second)
	c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1, Pool: "big"})
	c.wantNewCopyOn("r1")
	r1.Pool = ""
	c.wantNewCopyOn("r1") // It is better than none.
	r2.Pool = "big"
	c.wantNewCopyOn("r2")
}

func TestANewShardThatIsLessSafeBringsWarnings(t *testing.T) {
	c, _, _ := withStandby(t)
	for _, name := range []string{"p1", "p2", "p3"} {
		c.joinWith(name, "big", 0)
	}
	for _, change := range []shardctl.Change{{Kind: shardctl.SplitShard, Shard: 1}, {Kind: shardctl.AddShards, Count: 1}} {
		if p, err := c.overview().Plan(change, nil); err != nil || len(p.Warnings) > 0 {
			t.Errorf("%v: %v", p, err)
		}
		change.Pool = "big"
		want := []string{"shard 2 will have too many voters in one zone to survive its loss", "shard 2 will have no copy in the standby zone"}
		if p, err := c.overview().Plan(change, nil); err != nil || !slices.Equal(p.Warnings, want) {
			t.Errorf("%v has the warnings %q: %v", change, p.Warnings, err)
		}
	}
}

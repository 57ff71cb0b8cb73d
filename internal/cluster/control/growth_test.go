package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// withHalf adds what a steward would. A toy's shard has a byte in each slot.
func (c *toy) withHalf(r layout.GroupReport, m *layout.Map) layout.GroupReport {
	served := c.groups[r.Group].slots
	if served.Has(0) {
		r.Bytes += c.heap
	}
	if limit := m.Settings.SplitSize; limit > 0 && r.Bytes > limit {
		r.Half = placement.Halve(served, func(slot int) int64 {
			if slot == 0 {
				return 1 + c.heap
			}
			return 1
		})
	}
	return r
}

// sized returns a toy of nodes in one zone, with those capacities.
func sized(t *testing.T, shards int, capacities ...int64) *toy {
	joins := founders(len(capacities), 1)
	for i := range joins {
		joins[i].Capacity = capacities[i]
	}
	return newToy(t, 1, joins, shards, layout.Settings{Replicas: 3, ReplaceAfter: 5 * time.Second})
}

func (c *toy) joinWith(name, pool string, capacity int64) *toyNode {
	n := c.join(name)
	n.Pool, n.Capacity = pool, capacity
	c.run(2 * time.Second)
	return n
}

func (c *toy) splitAt(size int64, most int, pause time.Duration) {
	c.must(ConfigureSplits(shardctl.Splitting{Size: &size, MaxShards: &most, Pause: &pause}))
}

func (c *toy) wantRecord(want string) {
	c.t.Helper()
	var got []string
	for _, s := range c.overview().Splits {
		got = append(got, fmt.Sprint(s.Shard, " ", s.Outcome))
	}
	if strings.Join(got, ", ") != want {
		c.t.Fatalf("the record is %+v, want %s", c.overview().Splits, want)
	}
}

func (c *toy) wantHolders(shard wire.GroupID, want ...string) {
	c.t.Helper()
	m := c.machine.Map()
	if got := slices.Sorted(slices.Values(namesOf(m, nodesOf(m.Group(shard).Voters)))); !slices.Equal(got, want) {
		c.t.Fatalf("shard %d is on %v, want %v", shard, got, want)
	}
}

func TestSplitsPauseAndStopAtTheBound(t *testing.T) {
	c := sized(t, 1, 0, 0, 0)
	c.splitAt(5000, 3, 30*time.Second)
	c.until("a split starts", 5*time.Second, func() bool { return len(c.machine.Plans()) > 0 })
	if p := c.finish(); !p.Automatic || p.Skipped > 0 {
		t.Fatal(p)
	}
	c.run(29 * time.Second)
	c.wantRecord("1 started")
	c.run(time.Minute)
	c.wantRecord("1 started, 1 started, 2 max-shards")

	restored := NewMachine()
	for key, value := range c.machine.Snapshot() {
		if err := restored.Restore(key, value); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := restored.Splits(), c.overview().Splits; !slices.Equal(got, want) || !restored.Plans()[0].Automatic {
		t.Errorf("a snapshot has the record %v, want %v", got, want)
	}
}

func TestASplitWaitsForRoom(t *testing.T) {
	c := sized(t, 1, 10000, 10000, 10000)
	c.splitAt(10000, 8, 0)
	c.run(20 * time.Second)
	c.wantRecord("1 no-room")
	for _, name := range []string{"a", "b", "c"} {
		c.joinWith(name, "", 9000)
	}
	c.run(30 * time.Second)
	c.wantRecord("1 no-room, 1 started")
	c.wantHolders(2, "a", "b", "c")
}

func TestOneHugeSlotIsNotSplitForEver(t *testing.T) {
	c := sized(t, 1, 0, 0, 0)
	c.heap = 12000
	c.splitAt(10000, 100, 0)
	c.run(time.Minute)
	c.wantRecord("1 started, 1 indivisible")
}

func TestASplitKeepsEachPartWithinItsQuota(t *testing.T) {
	c := sized(t, 1, 0, 0, 0)
	c.heap, c.groups[1].quota = 8000, layout.Quota{Serial: 1, Bytes: 26000}
	c.run(time.Second)
	c.splitAt(20000, 2, 0)
	c.run(10 * time.Second)
	c.groups[1].quota = layout.Quota{Serial: 2, Bytes: 40000}
	c.run(30 * time.Second)
	c.wantRecord("1 over-quota, 1 started")
}

func TestSplitsGiveWayToTheOperator(t *testing.T) {
	c := sized(t, 1, 0, 0, 0, 0)
	id := c.submit(shardctl.Change{Kind: shardctl.DrainNode, Node: "n1"})
	c.must(Pause(id))
	c.splitAt(5000, 4, 0)
	c.run(20 * time.Second)
	c.wantRecord("")
	c.must(Resume(id))
	c.until("a split starts", time.Minute, func() bool { return len(c.machine.Splits()) > 0 })
	c.must(Cancel(id + 1))
	c.run(2 * time.Minute)
	c.wantRecord("1 started, 1 cancelled")
	c.change(shardctl.Change{Kind: shardctl.SplitShard, Shard: 1})
	c.run(time.Minute)
	c.wantRecord("1 started, 1 cancelled, 1 started, 1 started, 2 started")
}

func TestADeposedLeaderSplitsNothing(t *testing.T) {
	c := sized(t, 1, 0, 0, 0)
	c.splitAt(10000, 8, 0)
	c.inFlight = true // The toy's leader decides nothing more.
	c.run(5 * time.Second)
	late := c.groups[layout.Controller].leader.driver.Decide(c.machine, c.first, c.now)
	if late == nil {
		t.Fatal("no split was decided on")
	}
	successor := NewDriver()
	successor.TakeOffice(c.now)
	c.must(successor.Decide(c.machine, c.first, c.now))
	if _, err := c.apply(late); !errors.Is(err, ErrOutdated) || len(c.machine.Plans()) > 0 {
		t.Fatal(err, c.machine.Plans())
	}
}

func TestTheRecordIsBoundedButKeepsWhatStands(t *testing.T) {
	s := sized(t, 2, 0, 0, 0).machine.state.draft()
	s.appendSplit(shardctl.Split{Shard: 2, Outcome: shardctl.SplitCancelled})
	s.appendSplit(shardctl.Split{Shard: 9, Outcome: shardctl.SplitNoRoom})
	for range 100 {
		s.appendSplit(shardctl.Split{Shard: 1, Outcome: shardctl.SplitNoRoom})
	}
	if len(s.splits) != keptSplits+1 || s.splits[0].Shard != 2 || s.splits[1].Shard != 1 {
		t.Errorf("%d records: %+v", len(s.splits), s.splits[:2])
	}
}

func TestAShardStaysInItsPool(t *testing.T) {
	c := sized(t, 1, 0, 0, 0)
	a := c.joinWith("a", "big", 0)
	c.joinWith("b", "big", 0)
	c.wantRefusal(shardctl.Change{Kind: shardctl.AddShards, Count: 1, Pool: "big"}, `pool "big" has 2`)
	moved := c.joinWith("c", "big", 0)
	c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1, Pool: "big"})
	c.change(shardctl.Change{Kind: shardctl.SplitShard, Shard: 2})
	c.wantHolders(3, "a", "b", "c")
	c.wantRefusal(shardctl.Change{Kind: shardctl.DrainNode, Node: "a"}, "no other node in pool big")

	a.up = false
	c.run(30 * time.Second)
	if got := c.overview().Cramped(); !slices.Equal(got, []wire.GroupID{2, 3}) {
		t.Fatalf("%v lack a place", got)
	}
	c.joinWith("d", "big", 0)
	c.until("all is repaired", time.Minute, c.whole)
	c.wantHolders(2, "b", "c", "d")

	c.joinWith("e", "big", 0)
	moved.Pool = "small"
	c.run(2 * time.Second)
	c.change(shardctl.Change{Kind: shardctl.Rebalance})
	c.wantHolders(2, "b", "d", "e")
}

func TestChangesAndRepairsNeedRoom(t *testing.T) {
	c := sized(t, 1, 10000, 20000, 20000)
	c.joinWith("small", "", 9000)
	c.wantRefusal(shardctl.Change{Kind: shardctl.ReplaceNode, Node: "n1", With: "small"}, "has room")

	// A lost folder gets back what it had, although that is too much.
	c.nodes[0].up = false
	c.start("n1", "z0").Capacity = 10000
	c.run(5 * time.Second)
	c.until("all is repaired", time.Minute, c.whole)
	c.wantHolders(1, "n1", "n2", "n3")

	c.change(shardctl.Change{Kind: shardctl.SplitShard, Shard: 1})
	c.wantHolders(2, "n2", "n3", "small")
	c.run(time.Second)
	c.wantRefusal(shardctl.Change{Kind: shardctl.RemoveShard, Shard: 2}, "node n1 has no room")
	c.wantRefusal(shardctl.Change{Kind: shardctl.MoveSlots, Shard: 2, Last: 2000}, "node small has no room")
}

func TestRebalanceRelievesAFullNode(t *testing.T) {
	c := sized(t, 1, 10000, 20000, 20000)
	c.joinWith("a", "", 20000)
	c.change(shardctl.Change{Kind: shardctl.Rebalance})
	c.wantHolders(1, "a", "n2", "n3")
}

func TestShrinkIsOnePlanThatSplitsDoNotUndo(t *testing.T) {
	c := sized(t, 8, 30000, 30000, 30000, 30000, 30000, 30000)
	c.splitAt(9000, 64, 0)
	c.run(time.Second)
	c.change(shardctl.Change{Kind: shardctl.Shrink})
	c.run(time.Minute)
	if m := c.machine.Map(); len(m.Shards()) != 4 || len(m.Nodes) != 3 || !c.whole() {
		t.Fatalf("%+v", m)
	}
	c.wantRecord("")
	if p := c.change(shardctl.Change{Kind: shardctl.Shrink}); len(p.Steps) > 0 {
		t.Fatal(p)
	}
	c.nodes[c.machine.Map().Nodes[0].ID-1].up = false
	c.run(5 * time.Second)
	c.wantRefusal(shardctl.Change{Kind: shardctl.Shrink}, "is not answering")
}

func TestShrinkKeepsWhatItPromises(t *testing.T) {
	shrunk := 0
	rapid.Check(t, func(t *rapid.T) {
		o := drawOverview(t, 3, false)
		m := o.Map
		m.Settings.SplitSize = rapid.SampledFrom([]int64{0, 3000, 20000}).Draw(t, "threshold")
		for i := range m.Nodes {
			m.Nodes[i].Capacity = rapid.Int64Range(0, 2*slots.Count).Draw(t, "capacity")
		}
		for _, g := range m.Shards() {
			o.Groups[g.ID] = GroupHealth{o.Groups[g.ID].Leader, layout.GroupReport{Bytes: int64(g.Slots.Len())}}
		}
		change := shardctl.Change{Kind: shardctl.Shrink, KeepShards: rapid.IntRange(0, 4).Draw(t, "shards"), KeepNodes: rapid.IntRange(0, 6).Draw(t, "nodes")}
		p, err := o.Plan(change, nil)
		if err != nil {
			t.Fatal(err)
		}
		after := carryOut(t, o, p).Map
		if len(after.Shards()) < min(change.KeepShards, len(m.Shards())) || len(after.Nodes) < min(change.KeepNodes, len(m.Nodes)) {
			t.Fatalf("%d shards and %d nodes are left by %v", len(after.Shards()), len(after.Nodes), p)
		}
		if len(after.Shards()) < len(m.Shards()) && len(after.Nodes) < len(m.Nodes) {
			shrunk++
		}
		zones := func(m *layout.Map, g *layout.Group) int {
			return len((&planner{Overview: &Overview{Map: m}}).votersByZone(g))
		}
		for _, g := range after.Groups {
			old := m.Group(g.ID)
			if len(g.Voters) < len(old.Voters) || zones(after, &g) < zones(m, old) {
				t.Fatalf("%+v becomes %+v by %v", *old, g, p)
			}
			if limit := m.Settings.SplitSize; limit > 0 && g.Slots.Len() > max(old.Slots.Len(), int(limit/2)) {
				t.Fatalf("shard %d gets %d bytes by %v", g.ID, g.Slots.Len(), p)
			}
		}
		held := func(m *layout.Map, id wire.NodeID) (bytes int64) {
			for _, g := range m.Shards() {
				if votes(&g, id) {
					bytes += int64(g.Slots.Len())
				}
			}
			return bytes
		}
		for _, n := range after.Nodes {
			if n.Capacity > 0 && held(after, n.ID) > max(held(m, n.ID), n.Capacity-n.Capacity/4) {
				t.Fatalf("node %s gets %d of %d bytes by %v", n.Name, held(after, n.ID), n.Capacity, p)
			}
		}
	})
	if shrunk == 0 {
		t.Error("no plan removed both a shard and a node")
	}
}

func TestANewFolderTakesItsOwnPlaceBeforeThatOfASilentNode(t *testing.T) {
	joins := founders(5, 1)
	joins[0].Capacity = 10000 // Once it has lost its replica, it can be given none.
	c := newToy(t, 1, joins, 1, layout.Settings{Replicas: 5, ReplaceAfter: 5 * time.Second})
	c.nodes[0].up, c.nodes[4].up = false, false
	c.run(10 * time.Second)
	c.start("n5", "z0")
	c.run(20 * time.Second)
	c.restart(c.nodes[0])
	c.until("all is repaired", time.Minute, c.whole)
}

func TestShrinkKeepsEmptyNodesThatFullOnesNeed(t *testing.T) {
	c := sized(t, 1, 20000, 20000, 20000)
	c.joinWith("a", "", 20000)
	if p, err := c.overview().Plan(shardctl.Change{Kind: shardctl.Shrink}, nil); err != nil || len(p.Steps) > 0 || len(p.Warnings) != 1 {
		t.Fatal(p, p.Warnings, err)
	}
}

package control

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func (c *toy) holders(id wire.GroupID) string {
	m := c.machine.Map()
	return strings.Join(slices.Sorted(slices.Values(namesOf(m, nodesOf(m.Group(id).Voters)))), " ")
}

func TestRefusalsGiveTheirReason(t *testing.T) {
	for _, test := range []struct {
		nodes, shards, replicas int
		silent                  wire.NodeID
		change                  shardctl.Change
		reason                  string
	}{
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.RemoveShard, Shard: 1}, "shard 1 is the last one"},
		{3, 2, 3, 0, shardctl.Change{Kind: shardctl.RemoveShard}, "there is no shard 0"},
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.RemoveNode, Node: "n3"}, "shard 1 would be short of replicas"},
		{1, 1, 1, 0, shardctl.Change{Kind: shardctl.DrainNode, Node: "n1"}, "the controller would be short of replicas"},
		{3, 1, 3, 2, shardctl.Change{Kind: shardctl.DrainNode, Node: "n3"}, "the controller would lose its majority"},
		{3, 1, 3, 2, shardctl.Change{Kind: shardctl.AddShards, Count: 1}, "it needs 3 nodes, and only 2"},
		{3, 3, 1, 2, shardctl.Change{Kind: shardctl.RemoveShard, Shard: 1}, "shard 2 has no live majority: 0 of its 1 replica"},
		{4, 4, 1, 4, shardctl.Change{Kind: shardctl.ReplaceNode, Node: "n4"}, "shard 4 has no live majority"},
		{4, 1, 3, 4, shardctl.Change{Kind: shardctl.ReplaceNode, Node: "n1", With: "n4"}, "node n4 is not answering"},
		{4, 1, 3, 0, shardctl.Change{Kind: shardctl.ReplaceNode, Node: "n1", With: "n1"}, "cannot replace itself"},
		{4, 1, 3, 0, shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: "n4"}, "node n4 holds no replica of shard 1"},
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.AddShards, Count: 1024}, "at most 1024 shards"},
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.AddShards, Count: -1}, "at least 1"},
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.MoveSlots, Shard: 1, Last: 16384}, "0-16384 is not a range"},
		{3, 1, 3, 0, shardctl.Change{Kind: shardctl.DrainNode, Node: "x"}, `there is no node "x"`},
		{3, 1, 3, 0, shardctl.Change{}, `"" is not a kind of change`},
	} {
		o := newToy(t, 1, founders(test.nodes, 1), test.shards, layout.Settings{Replicas: test.replicas}).overview()
		delete(o.Nodes, test.silent)
		_, err := o.Plan(test.change, nil)
		wantError(t, err, test.reason)
	}
}

func TestAnotherMachineHasOneShard(t *testing.T) {
	_, err := Found(1, "a counter", founders(3, 1), 2, 0, three)
	wantError(t, err, "exactly one shard")
	o := newToy(t, 1, founders(3, 1), 1, three).overview()
	o.Map.Machine = "a counter"
	for _, kind := range []shardctl.Kind{shardctl.AddShards, shardctl.RemoveShard, shardctl.MoveSlots} {
		_, err := o.Plan(shardctl.Change{Kind: kind, Count: 1, Shard: 1}, nil)
		wantError(t, err, "exactly one shard")
	}
	if _, err := o.Plan(shardctl.Change{Kind: shardctl.Rebalance}, nil); err != nil {
		t.Error(err)
	}
}

func TestAClusterGrowsFromOneNodeAndShrinksAgain(t *testing.T) {
	c := newToy(t, 1, founders(1, 1), 1, three)
	for _, name := range []string{"n2", "n3"} {
		c.join(name)
	}
	c.until("there are three replicas", time.Minute, func() bool { return c.whole() && c.holders(0) == "n1 n2 n3" && c.holders(1) == "n1 n2 n3" })
	c.join("n4")
	c.join("n5")
	c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 3})
	c.change(shardctl.Change{Kind: shardctl.Rebalance})
	if held, led := c.overview().loads(); spread(held) > 1 || spread(led) > 1 {
		t.Errorf("the nodes hold %v and lead %v", held, led)
	}
	for shard := range 3 {
		c.change(shardctl.Change{Kind: shardctl.RemoveShard, Shard: shard + 1})
	}
	c.nodes[1].up = false
	c.run(5 * time.Second)
	c.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n2"})
	c.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n1"})
	c.change(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 0, Node: "n5"})
	if m := c.machine.Map(); len(m.Nodes) != 3 || len(m.Shards()) != 1 || c.holders(4) != "n3 n4 n5" || c.groups[0].leader.Name != "n5" {
		t.Errorf("the map is %+v", m)
	}
}

func TestANameIsTakenOnlyFromASilentNodeAndForGood(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	old, wiped := c.nodes[2], c.start("n3", "z0")
	if c.run(20 * time.Second); wiped.id != 0 {
		t.Fatal("a second process got a live node's name")
	}
	old.up = false
	if c.run(2 * time.Second); len(c.machine.Map().Nodes) != 3 {
		t.Fatal("a name was taken too soon")
	}
	c.until("the new folder is filled", time.Minute, func() bool { return c.whole() && c.machine.Map().Node(old.id) == nil })
	wiped.up = false
	driver := c.groups[layout.Controller].leader.driver
	for range 10 {
		driver.Request(old.Join, c.now)
		c.run(time.Second)
	}
	driver.Request(layout.Join{Name: "n3", Store: 99}, c.now)
	if c.run(10 * time.Second); c.machine.Map().NodeNamed("n3").ID != wiped.id {
		t.Error("a late request took the name")
	}
}

// A plan would see no replica on the node, and leave its old folder's with nowhere to go.
func TestANodeStaysWhileItIsBeingRefilled(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	c.nodes[2].up = false
	c.start("n3", "z0")
	c.until("the new folder is admitted", time.Minute, func() bool { return len(c.machine.Map().Nodes) == 4 })
	for _, kind := range []shardctl.Kind{shardctl.DrainNode, shardctl.RemoveNode, shardctl.ReplaceNode} {
		_, err := c.overview().Plan(shardctl.Change{Kind: kind, Node: "n3"}, nil)
		wantError(t, err, "node n3 is still being refilled")
	}
}

func TestSilenceCountsFromTakingOffice(t *testing.T) {
	c := newToy(t, 1, founders(4, 1), 1, layout.Settings{Replicas: 3, ReplaceAfter: 20 * time.Second})
	c.nodes[2].up = false
	c.run(15 * time.Second)
	c.groups[layout.Controller].term++
	if c.run(19 * time.Second); c.holders(1) != "n1 n2 n3" {
		t.Fatal("a node was replaced too soon")
	}
	c.until("the node is replaced", 10*time.Second, c.whole)
	if c.holders(1) != "n1 n2 n4" || c.machine.Map().NodeNamed("n3") == nil {
		t.Errorf("the map is %+v", c.machine.Map())
	}
}

func TestANewLeaderFencesOffTheOld(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 1, three)
	c.nodes[0].driver.Request(layout.Join{Name: "n4", Store: 4}, c.now)
	late := c.nodes[0].driver.Decide(c.machine, nil, c.now)
	c.elect(0, c.groups[0], c.groups[0].members[1])
	c.run(time.Second)
	if _, err := c.apply(late); !errors.Is(err, ErrOutdated) {
		t.Errorf("the old leader's operation got %v", err)
	}
}

func TestADrainOutlivesItsTarget(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		c := newToy(t, 1, founders(3, 1), 1, layout.Settings{Replicas: replicas})
		target := c.join("n4")
		c.join("n5")
		target.up = false
		c.change(shardctl.Change{Kind: shardctl.ReplaceNode, Node: "n1", With: "n4"})
		if holdsAny(c.machine.Map(), target.id) || !c.whole() {
			t.Errorf("the map is %+v", c.machine.Map())
		}
	}
}

func TestTheControllerKeepsALeavingReplicaThatItsMajorityNeeds(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 1, layout.Settings{Replicas: 1})
	c.nodes[1].up = false
	c.submit(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n3"})
	if p := c.finish(); p.Skipped != 2 || c.holders(0) != "n1 n2 n3" {
		t.Errorf("%v leaves the controller on %s", p, c.holders(0))
	}
}

func TestPauseHoldsAndCancelUndoes(t *testing.T) {
	c := newToy(t, 1, founders(4, 1), 1, three)
	id := c.submit(shardctl.Change{Kind: shardctl.AddShards, Count: 2})
	c.until("slots move", time.Minute, func() bool { return len(c.machine.Map().Moves) > 0 })
	c.must(Pause(id))
	if c.run(time.Minute); c.plan().Done != 2 || !c.machine.Map().Moves[0].Paused {
		t.Fatal(c.plan())
	}
	c.must(Resume(id))
	c.until("a piece has moved", time.Minute, func() bool { return c.plan().Done == 3 })
	c.must(Cancel(id))
	c.must(Cancel(id))
	if p, shards := c.finish(), c.machine.Map().Shards(); p.State != shardctl.PlanCancelled || len(shards) != 2 || shards[1].Slots.Len() != 1024 {
		t.Fatalf("%v leaves %+v", p, shards)
	}
	_, err := c.apply(Resume(id))
	wantError(t, err, "plan 1 is already cancelled")

	c.must(Cancel(c.submit(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n1"})))
	if p := c.finish(); p.State != shardctl.PlanCancelled || c.machine.Map().NodeNamed("n1").State != layout.Active {
		t.Error(p)
	}
}

func TestADeadShardDoesNotKeepACancelledPlanAlive(t *testing.T) {
	c := newToy(t, 1, founders(4, 1), 4, layout.Settings{Replicas: 1})
	id := c.submit(shardctl.Change{Kind: shardctl.RemoveShard, Shard: 4})
	c.nodes[3].up = false
	c.run(5 * time.Second)
	c.must(Cancel(id))
	c.finish()
	_, err := c.overview().Plan(shardctl.Change{Kind: shardctl.AddShards, Count: 1}, nil)
	wantError(t, err, "has yet to end")
	c.restart(c.nodes[3])
	c.until("the move has ended", time.Minute, func() bool { return len(c.machine.Map().Moves) == 0 })
}

func TestAShardStaysWhileALiveNodeRoutesToIt(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	router := c.join("n4")
	router.up = false
	c.submit(shardctl.Change{Kind: shardctl.RemoveShard, Shard: 2})
	for range 120 {
		router.serial++
		c.nodes[0].driver.Observe(layout.Report{Node: router.id, Boot: 1, Serial: router.serial, Zone: router.Zone, MapVersion: 2}, c.now)
		c.run(time.Second)
	}
	if g := c.machine.Map().Group(2); g == nil || !g.Retiring {
		t.Fatalf("the shard is %+v", g)
	}
	c.finish()
}

func TestWorkRunsInParallelWithinItsBounds(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 80, three)
	fresh := c.join("n4")
	peak := func(change shardctl.Change, measure func(*layout.Map) int) (most int) {
		c.submit(change)
		c.until("the plan ends", 10*time.Minute, func() bool {
			most = max(most, measure(c.machine.Map()))
			return unfinished(c.machine.state.plans) == nil
		})
		return most
	}
	copies := peak(shardctl.Change{Kind: shardctl.Rebalance}, func(m *layout.Map) (n int) {
		for _, g := range m.Shards() {
			if id := g.ReplicaOn(fresh.id); id != 0 && !slices.Contains(c.groups[g.ID].members, id) {
				n++
			}
		}
		return n
	})
	moves := peak(shardctl.Change{Kind: shardctl.AddShards, Count: 80}, func(m *layout.Map) int { return len(m.Moves) })
	if copies != maxCopies || moves != maxRunning {
		t.Errorf("at most %d copies and %d moves ran at once", copies, moves)
	}
}

func TestTheDriverRemembersOnlySoMuch(t *testing.T) {
	d := NewDriver()
	for i := range uint32(5000) {
		d.Request(layout.Join{Name: "n", Store: uint64(i)}, 0)
		d.Observe(layout.Report{Node: wire.NodeID(i%2000 + 1), Serial: uint64(i), Led: make([]layout.GroupReport, 1)}, 0)
		d.Observe(layout.Report{Node: 1, Boot: uint64(i + 1), Led: []layout.GroupReport{{Group: wire.GroupID(i)}}}, 0)
	}
	if len(d.requests) != maxRequests || len(d.nodes) != maxHeardNodes || len(d.groups) != maxHeardGroups {
		t.Errorf("%d requests, %d nodes, %d groups", len(d.requests), len(d.nodes), len(d.groups))
	}
	if d.Observe(layout.Report{Node: 9999}, time.Minute); !d.live(9999, time.Minute) {
		t.Error("stale entries kept a node out")
	}
}

package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// fail stops the nodes with those names. Wiped ones start again with a new folder.
func (c *toy) fail(names []string, wiped bool) {
	for _, name := range names {
		n := c.byID[c.machine.Map().NodeNamed(name).ID]
		if n.up = false; wiped {
			c.start(n.Name, n.Zone)
		}
	}
}

func TestAShardThatCannotBeFoundedIsGivenUp(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		for _, wiped := range []bool{true, false} {
			t.Run(fmt.Sprintf("%d replicas, wiped %t", replicas, wiped), func(t *testing.T) {
				c := newToy(t, 1, founders(3, 1), 3, layout.Settings{Replicas: replicas})
				for _, name := range []string{"n4", "n5", "n6"} {
					c.join(name)
				}
				c.submit(shardctl.Change{Kind: shardctl.AddShards, Count: 1})
				c.fail(c.plan().Steps[0].Nodes[:replicas/2+1], wiped)
				p := c.finish()
				if m := c.machine.Map(); p.Done != 0 || !strings.Contains(p.Steps[0].Reason, "before it could start") || len(m.Shards()) != 3 {
					t.Fatalf("%v leaves %+v", p, m.Shards())
				}
				if slices.ContainsFunc(c.machine.Map().Nodes, func(n layout.Node) bool { return n.State == layout.Superseded }) {
					t.Error("a lost folder is left in the map")
				}
				c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1})
			})
		}
	}
}

func TestANewShardOutlivesAMinorityAndARestart(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 3, three)
	for _, name := range []string{"n4", "n5", "n6"} {
		c.join(name)
	}
	c.submit(shardctl.Change{Kind: shardctl.AddShards, Count: 1})
	c.fail([]string{"n5"}, true)
	c.fail([]string{"n6"}, false)
	c.run(giveUpAfter / 2)
	c.restart(c.nodes[5])
	if p := c.finish(); p.Skipped != 0 {
		t.Error(p)
	}
}

func TestAPlanEndsWithoutAShardThatIsLostForGood(t *testing.T) {
	for _, state := range []shardctl.StepState{shardctl.StepWaiting, shardctl.StepRunning} {
		c := newToy(t, 1, founders(5, 1), 5, layout.Settings{Replicas: 1})
		c.submit(shardctl.Change{Kind: shardctl.RemoveShard, Shard: 1})
		c.until("slots move", time.Minute, func() bool { return len(c.machine.Map().Moves) > 0 })
		steps := c.plan().Steps
		index := slices.IndexFunc(steps, func(s shardctl.Step) bool { return s.State == state })
		c.fail([]string{c.holders(wire.GroupID(steps[index].ToShard))}, true)
		if p := c.finish(); !strings.Contains(p.Steps[index].Reason, "for good") {
			t.Error(p)
		}
		if moves := c.machine.Map().Moves; slices.ContainsFunc(moves, func(move layout.Move) bool { return !move.Cancelled }) {
			t.Errorf("%+v outlive their plan", moves)
		}
	}
}

func TestAWipedNodeGetsItsOwnReplicasBack(t *testing.T) {
	c := newToy(t, 1, founders(3, 3), 12, three)
	c.join("n4")
	c.fail([]string{"n2"}, true)
	c.until("the new folder is filled", time.Minute, c.whole)
	for _, g := range c.machine.Map().Groups {
		if holders := c.holders(g.ID); holders != "n1 n2 n3" {
			t.Errorf("%s is on %s", phrase.Group(g.ID), holders)
		}
	}
}

func TestRepairDoesNotWaitLongForANewFolder(t *testing.T) {
	c := newToy(t, 1, founders(3, 3), 2, three)
	c.join("n4")
	c.fail([]string{"n2"}, true)
	c.until("the new folder is admitted", time.Minute, func() bool { return len(c.machine.Map().Nodes) == 5 })
	c.nodes[len(c.nodes)-1].up = false
	if c.until("the spare node is filled", giveUpAfter, c.whole); c.holders(1) != "n1 n3 n4" {
		t.Errorf("the shard is on %s", c.holders(1))
	}
}

func TestADrainingNodeIsRefilledOnlyIfNoOtherHasRoom(t *testing.T) {
	for _, test := range []struct {
		nodes, replicas int
		wiped           []string
		want            string
	}{
		{3, 3, []string{"n2"}, "n1 n2 n3"},
		{4, 3, []string{"n2"}, "n1 n3 n4"},
		{5, 5, []string{"n2", "n3"}, "n1 n2 n3 n4 n5"},
	} {
		c := newToy(t, 1, founders(test.replicas, 1), 2, layout.Settings{Replicas: test.replicas})
		if test.nodes > test.replicas {
			c.join("n4")
		}
		// This is what a drain leaves if its moves are skipped.
		c.must(c.overview().Submit(shardctl.Plan{Change: shardctl.Change{Kind: shardctl.DrainNode, Node: "n2"}, State: shardctl.PlanPlanned, Steps: []shardctl.Step{{Kind: shardctl.StepDrain, Node: "n2", State: shardctl.StepWaiting}}}))
		c.fail(test.wiped, true)
		c.until("the lost folders are replaced", time.Minute, c.whole)
		if m := c.machine.Map(); c.holders(1) != test.want || m.NodeNamed("n2").State != layout.Draining {
			t.Errorf("%+v leaves %+v", test, m)
		}
	}
}

func TestARemovalSparesANodeThatLostItsFolderMeanwhile(t *testing.T) {
	c := newToy(t, 1, founders(3, 1), 2, three)
	spare := c.join("n4")
	id := c.submit(shardctl.Change{Kind: shardctl.RemoveNode, Node: "n2"})
	c.must(Pause(id))
	spare.up = false
	c.run(giveUpAfter)
	c.fail([]string{"n2"}, true)
	c.until("the new folder is admitted", time.Minute, func() bool { return len(c.machine.Map().Nodes) == 5 })
	c.must(Resume(id))
	c.finish()
	if c.until("the new folder is filled", time.Minute, c.whole); c.holders(1) != "n1 n2 n3" {
		t.Errorf("the shard is on %s", c.holders(1))
	}
}

package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// calm returns a cluster with no faults but those that the test brings. None of its
// machines has booted.
func calm(t *testing.T, founders, joiners int) *cluster {
	t.Helper()
	s := scenario{
		seed: 1, nodes: founders + joiners, founders: founders, shards: 1, workers: 1, clients: 1,
		settings: layout.Settings{Replicas: 3, MoveRate: 32 << 20},
		tuning:   tuning.Default(),
		latency:  time.Millisecond, syncTime: time.Millisecond, cpuDelay: 10 * time.Microsecond,
	}
	s.tuning.SegmentSize = 64 << 10
	c := newCluster(s, ownWorkload{}, nil)
	t.Cleanup(c.dismantle)
	return c
}

// settle starts every machine that is down, and requires the cluster to pass all checks.
func (c *cluster) settle(t *testing.T) {
	t.Helper()
	for _, m := range c.machines {
		m.join()
	}
	if err := c.checkAll(); err != nil {
		t.Fatal(err)
	}
}

func TestAFounderMayMoveBeforeTheFounding(t *testing.T) {
	for moved := range 3 {
		t.Run(fmt.Sprint("founder ", moved+1), func(t *testing.T) {
			c := calm(t, 3, 0)
			for _, m := range c.machines {
				if m.index != moved {
					m.boot()
				}
			}
			c.runFor(time.Second)
			c.machines[moved].relocate()
			c.settle(t)
		})
	}
}

// A lone founder's flags name nobody, so the others' must name it for as long as it stays.
func TestAllMayMoveAfterARemovalThatCameToNothing(t *testing.T) {
	for joiners := 1; joiners <= 2; joiners++ {
		c := calm(t, 1, joiners)
		c.settle(t)
		c.machines[0].dismissed = true
		for _, m := range c.machines {
			m.crash(false)
			m.relocate()
		}
		c.settle(t)
	}
}

func TestANodeWhoseOnlyContactLeavesIsGivenAnother(t *testing.T) {
	c := calm(t, 3, 2)
	contact, late := c.machines[0], c.machines[4]
	for _, m := range c.machines[:4] {
		m.join()
	}
	c.runFor(3 * time.Second)
	s := strike{cluster: c, dice: newDice(1, "operator", 0), victim: contact, lasting: recoveryBound}
	for !contact.dismissed && c.now < recoveryBound {
		s.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: contact.name})
		c.runFor(10 * time.Millisecond)
	}
	c.heal()
	s.cut(func(from, _ int) bool { return from == late.index })
	late.join()
	c.runFor(s.lasting)
	if err := c.checkAll(); err != nil || !contact.out {
		t.Fatalf("the contact has left: %v; error: %v", contact.out, err)
	}
}

// Two good clocks of four are no majority, until the wiped node is heard again.
func TestALostNodeExcusesALossOfTimeOnlyUntilItIsBack(t *testing.T) {
	c := calm(t, 3, 1)
	c.scenario.wrongClocks = 1
	c.settle(t)
	victim := c.machines[3]
	if !(strike{cluster: c, victim: victim}).mayLose() {
		t.Fatal("the cluster cannot lose a node")
	}
	victim.crash(true)
	victim.wipe()
	victim.boot()
	c.runUntil(c.now+recoveryBound, func() bool { return !c.missesANode() })
	if victim.checkLossOfTime(); c.failure != nil {
		t.Fatalf("before the new folder can have heard of its admission: %v", c.failure)
	}
	c.runFor(2 * time.Second)
	if victim.checkLossOfTime(); c.failure == nil {
		t.Fatal("the excuse does not end")
	}
}

// No flags that a founder may have name a member, once the other founders have left.
func TestAWipedFounderThatOutlivedTheOthersIsFound(t *testing.T) {
	c := calm(t, 2, 3)
	c.settle(t)
	gone, last := c.machines[0], c.machines[1]
	strike{cluster: c, dice: newDice(1, "operator", 0), victim: gone}.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: gone.name})
	if c.runUntil(c.now+recoveryBound, func() bool { return gone.out }); !gone.out {
		t.Fatal("the first founder did not leave")
	}
	last.crash(true)
	last.wipe()
	last.relocate()
	last.boot()
	c.runFor(time.Second)
	c.heal()
	if err := c.checkAll(); err != nil {
		t.Fatal(err)
	}
}

func TestALeaderOutlastsResetsOfAConnection(t *testing.T) {
	c := calm(t, 3, 0)
	c.settle(t)
	standing := func() (leader wire.NodeID, term uint64) {
		s := c.machines[2].status().Replicas[1]
		return s.Leader, s.Term
	}
	leader, term := standing()
	for range 10 {
		c.network.hangUp(0, c.machines[2])
		c.runFor(time.Second)
	}
	if l, now := standing(); l != leader || now != term || c.layout.Node(leader).Name != c.machines[0].name {
		t.Fatalf("node %d led in term %d, and after resets of one connection %d does in %d", leader, term, l, now)
	}
}

// The last frame on a connection may be of any kind, so the leader dies at many moments.
func TestAKilledLeaderIsReplacedBeforeAnyTimeout(t *testing.T) {
	for moment := range time.Duration(25) {
		c := calm(t, 3, 0)
		c.settle(t)
		c.runFor(time.Second + moment*20*time.Millisecond)
		killed := c.machines[2].status().Replicas[1].Leader
		c.machines[0].crash(false)
		c.runFor(c.scenario.tuning.ElectionTimeout() * 2 / 3)
		if leader := c.machines[2].status().Replicas[1].Leader; leader == 0 || leader == killed {
			t.Errorf("at moment %d: the leader is %d, after %d was killed", moment, leader, killed)
		}
	}
}

// With no client to wake it, a leader must not rest on an offer that Raft has yet to give
// up, since Raft drops its proposals until then.
func TestAnIdleGroupReplacesTheHeirThatItLost(t *testing.T) {
	for victim := range 3 {
		c := calm(t, 3, 0)
		c.settle(t)
		c.runFor(2 * time.Second)
		heir := c.machines[victim]
		heir.crash(true)
		heir.wipe()
		s := strike{cluster: c, dice: newDice(1, "operator", 0), victim: heir}
		for range c.machines {
			s.change(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: heir.name})
		}
		c.runFor(2 * time.Second)
		heir.boot()
		if err := c.awaitRepair(planBound); err != nil {
			t.Errorf("having lost %s: %v", heir.name, err)
		}
	}
}

package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// checkSpread says what is out of place in a cluster at rest whose nodes are all open.
func checkSpread(o *Overview) error {
	m := o.Map
	hasStandby := slices.ContainsFunc(m.Nodes, func(n layout.Node) bool { return m.Settings.OnStandby(&n) })
	for _, g := range m.Groups {
		crowd := (&planner{Overview: o}).votersByZone(&g)
		for _, to := range m.Nodes {
			for zone, count := range crowd {
				gain := count - crowd[to.Zone]
				better := gain > 1 || gain == 1 && m.Settings.Prefers(&to) || zone == m.Settings.StandbyZone
				if better && !votes(&g, to.ID) && !m.Settings.OnStandby(&to) {
					return fmt.Errorf("group %d is in the zones %v under %+v, and node %s has room", g.ID, crowd, m.Settings, to.Name)
				}
			}
		}
		if !votesOnStandby(m, &g) && (hasStandby != (len(g.Copies) == 1 && belongs(m, &g, g.Copies[0]))) || m.Settings.StandbyZone == "" && len(g.Copies) > 0 {
			return fmt.Errorf("%+v has the wrong copies under %+v", g, m.Settings)
		}
	}
	return nil
}

// newZonedToy founds a cluster whose nodes are each in the zone of their name's first letter.
func newZonedToy(t *testing.T, names string, replicas int) *toy {
	var joins []layout.Join
	for i, name := range strings.Fields(names) {
		joins = append(joins, layout.Join{Name: name, Zone: name[:1], Store: uint64(i + 1), Boot: 1})
	}
	return newToy(t, 1, joins, 6, layout.Settings{Replicas: replicas, ReplaceAfter: 20 * time.Second})
}

func (c *toy) stop(name string) { c.byID[c.machine.Map().NodeNamed(name).ID].up = false }

// zonesOfVoters returns each different way in which the groups lie, such as "aab".
func (c *toy) zonesOfVoters() (ways []string) {
	m := c.machine.Map()
	for _, g := range m.Groups {
		var zones []string
		for _, id := range g.Voters {
			zones = append(zones, m.Node(id.Node()).Zone)
		}
		ways = append(ways, strings.Join(slices.Sorted(slices.Values(zones)), ""))
	}
	slices.Sort(ways)
	return slices.Compact(ways)
}

func (c *toy) wantZones(want ...string) {
	c.t.Helper()
	if got := c.zonesOfVoters(); !slices.Equal(got, want) {
		c.t.Fatalf("the voters are in the zones %q, want %q", got, want)
	}
}

func (c *toy) wantCopiesOn(names ...string) {
	c.t.Helper()
	c.run(time.Second)
	m := c.machine.Map()
	for _, g := range m.Groups {
		if got := namesOf(m, nodesOf(g.Copies)); len(got) != min(len(names), 1) || len(got) == 1 && !slices.Contains(names, got[0]) {
			c.t.Fatalf("group %d has copies on %q, want one on any of %q", g.ID, got, names)
		}
	}
}

func (c *toy) wantLeadersIn(zone string) {
	c.t.Helper()
	for _, g := range c.machine.Map().Groups {
		if leader := c.groups[g.ID].leader; leader.Zone != zone {
			c.t.Fatalf("group %d is led by %s, want zone %s", g.ID, leader.Name, zone)
		}
	}
}

func (c *toy) wantRefusal(change shardctl.Change, reason string) {
	c.t.Helper()
	if p, err := c.overview().Plan(change, nil); err == nil || !strings.Contains(err.Error(), reason) {
		c.t.Fatalf("got %v and the error %v, want %q", p, err, reason)
	}
}

func TestEveryChangeKeepsAVoterInEachOfThreeUnequalZones(t *testing.T) {
	c := newZonedToy(t, "a1 a2 a3 a4 a5 b1 b2 c1 c2", 3)
	c.wantZones("abc")
	for _, change := range []shardctl.Change{
		{Kind: shardctl.AddShards, Count: 3}, {Kind: shardctl.DrainNode, Node: "b1"}, {Kind: shardctl.ReplaceNode, Node: "c1", With: "a5"},
		{Kind: shardctl.UndrainNode, Node: "b1"}, {Kind: shardctl.Rebalance}, {Kind: shardctl.RemoveNode, Node: "a1"},
	} {
		c.change(change)
		c.wantZones("abc")
	}
	c.stop("b2")
	c.until("b2 is replaced", time.Minute, c.whole)
	c.wantZones("abc")

	p, err := c.overview().Plan(shardctl.Change{Kind: shardctl.DrainNode, Node: "c2"}, nil)
	if want := "\nwarning: the controller, shard 1, shard 2 and 7 more will no longer survive the loss of any one zone"; err != nil || !strings.HasSuffix(p.String(), want) {
		t.Fatalf("draining a zone's last node gave %v, %v", p, err)
	}
}

func TestZonesThatJoinLateGetTheirVoters(t *testing.T) {
	c := newZonedToy(t, "a1 a2 a3", 3)
	c.start("b1", "b")
	c.start("c1", "c")
	c.run(time.Minute)
	c.wantZones("abc")
}

func TestTheSpreadComesBackOnceAZoneIsBackToStay(t *testing.T) {
	c := newZonedToy(t, "a1 a2 b1 b2 c1", 3)
	c.stop("c1")
	c.until("the zone is replaced", time.Minute, c.whole)
	for range 5 {
		c.restart(c.nodes[4])
		c.run(respreadAfter / 2)
		c.stop("c1")
		c.run(respreadAfter / 2)
		if holdsAny(c.machine.Map(), c.machine.Map().NodeNamed("c1").ID) {
			t.Fatal("a zone that comes and goes was given a replica")
		}
	}
	c.restart(c.nodes[4])
	c.run(30 * time.Second)
	c.wantZones("abc")
}

func TestThePreferredZoneLeadsAndGetsTheOddVoter(t *testing.T) {
	for _, test := range []struct {
		nodes    string
		replicas int
		want     []string
	}{
		{"a1 a2 a3 b1 b2", 3, []string{"abb"}},
		{"a1 b1 b2 c1", 3, []string{"abc"}},
		{"a1 a2 b1 b2 c1", 5, []string{"aabbc"}},
		{"a1 b1", 1, []string{"ab", "b"}},
	} {
		c := newZonedToy(t, test.nodes, test.replicas)
		for _, change := range []shardctl.Change{{Kind: shardctl.SwitchZone, Zone: "b"}, {Kind: shardctl.AddShards, Count: 2}, {Kind: shardctl.Rebalance}} {
			c.change(change)
			c.wantZones(test.want...)
			c.wantLeadersIn("b")
		}
		if p := c.change(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "b"}); len(p.Steps) > 0 {
			t.Errorf("a second switch does %v", p)
		}
	}
}

func TestASwitchIsRefusedWithItsReason(t *testing.T) {
	c := newZonedToy(t, "a1 b1 c1 c2 r1", 3)
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	c.change(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "a"})
	c.wantRefusal(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "x"}, `no node is in zone "x"`)
	c.wantRefusal(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "a"}, "zone a is the preferred one")
	c.wantRefusal(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: "b1"}, "outside the preferred zone a")
	c.wantRefusal(shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: "r1"}, "standby zone, which never leads")
	c.stop("r1")
	c.stop("c1")
	c.run(5 * time.Second)
	c.wantRefusal(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "r"}, "node r1 is not answering")
	c.wantRefusal(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "c"}, "zone c cannot lead")

	o := c.overview()
	for _, id := range o.Map.Groups[1].Voters[1:] {
		o.Nodes[id.Node()] = NodeHealth{}
	}
	if _, err := o.Plan(shardctl.Change{Kind: shardctl.SwitchZone, Zone: o.Map.Node(o.Map.Groups[1].Voters[0].Node()).Zone}, nil); err == nil || !strings.Contains(err.Error(), "patchouli recover") {
		t.Errorf("without a majority the error is %v", err)
	}
}

func TestCopiesAreRepairedAndMoved(t *testing.T) {
	c := newZonedToy(t, "a1 a2 a3 r1 r2", 3)
	before := c.machine.Map()
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	c.wantZones("aaa")
	c.wantCopiesOn("r1", "r2")
	for i, g := range c.machine.Map().Groups {
		if !slices.Contains(before.Groups[i].Voters, g.Copies[0]) {
			t.Errorf("group %d was sent anew to the zone that had it", g.ID)
		}
	}
	c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 1})
	c.wantCopiesOn("r1", "r2")

	c.stop("r1")
	c.run(30 * time.Second)
	c.wantCopiesOn("r2")
	c.stop("r2")
	c.start("r2", "r")
	c.run(15 * time.Second)
	if c.wantCopiesOn("r2"); len(c.machine.Map().Nodes) != 5 {
		t.Errorf("the lost folder is still in the map")
	}
	c.start("r3", "r")
	c.start("r4", "r")
	c.run(3 * time.Second)
	c.change(shardctl.Change{Kind: shardctl.ReplaceNode, Node: "r2", With: "r4"})
	c.wantCopiesOn("r4")

	c.stop("a1")
	c.run(time.Minute)
	c.wantZones("aaa") // The standby zone is no place for a voter, even in need.
	c.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: "r3"})
	if p, _ := c.overview().Plan(shardctl.Change{Kind: shardctl.RemoveNode, Node: "r4"}, nil); len(p.Warnings) != 1 {
		t.Errorf("no warning in %v", p)
	}
	c.change(shardctl.Change{Kind: shardctl.RemoveNode, Node: "r4"})
	c.wantCopiesOn()
}

func TestASwitchToTheStandbyZoneAndBack(t *testing.T) {
	c := newZonedToy(t, "a1 a2 a3 r1 r2 r3", 3)
	for _, zones := range []string{"ar", "ra"} {
		from, to := zones[:1], zones[1:]
		c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: to})
		c.wantZones(from + from + from)
		before := c.machine.Map()
		c.change(shardctl.Change{Kind: shardctl.SwitchZone, Zone: to})
		c.wantLeadersIn(to)
		c.wantCopiesOn()
		for i, g := range c.machine.Map().Groups {
			if !slices.Contains(g.Voters, before.Groups[i].Copies[0]) {
				t.Errorf("the copy of group %d was not promoted", g.ID)
			}
		}
	}
}

func TestAPromotionThatFailsChangesNoSettingAndIsUndone(t *testing.T) {
	c := newZonedToy(t, "a1 b1 c1 r1 r2", 3)
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	c.change(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "a"})
	settings := c.machine.Map().Settings
	c.submit(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "r"})
	c.stop("r2")
	p := c.finish()
	if slices.ContainsFunc(p.Steps, func(s shardctl.Step) bool { return s.Kind == shardctl.StepPromote && s.Node == "a1" }) {
		t.Errorf("a leader was to lose its vote in %v", p)
	}
	promoted := func(s shardctl.Step) bool { return s.Kind == shardctl.StepPromote && s.State == shardctl.StepDone }
	if !slices.ContainsFunc(p.Steps, promoted) || p.Skipped == 0 || c.machine.Map().Settings != settings {
		t.Fatalf("%v leaves %+v", p, c.machine.Map().Settings)
	}
	c.run(time.Minute)
	c.wantZones("abc")
	c.wantCopiesOn("r1")
}

func TestALaggingCopyHoldsUpNoRepairAndIsNotPromoted(t *testing.T) {
	c := newZonedToy(t, "a1 a2 a3 a4 r1", 3)
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	o := c.overview()
	lags := o.Groups[wire.GroupID(2)].Report.Lag
	lags[len(lags)-1].Current = false
	if _, err := o.Plan(shardctl.Change{Kind: shardctl.SwitchZone, Zone: "r"}, nil); err == nil || err.Error() != "zone r cannot lead shard 2: "+errNoCopy.Error() {
		t.Errorf("the error is %v", err)
	}
	c.stop("r1")
	c.stop("a1")
	c.until("a1 is replaced", time.Minute, c.whole)
}

func TestAVoterThatCannotLeaveTheStandbyZoneIsRefilledThere(t *testing.T) {
	c := newZonedToy(t, "a1 b1 r1", 3)
	spare := c.start("c1", "c")
	c.run(3 * time.Second)
	c.submit(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	spare.up = false
	c.finish()
	c.wantZones("abr")
	c.stop("r1")
	c.start("r1", "r")
	c.until("r1 is refilled", time.Minute, c.whole)

	c.restart(spare)
	c.run(time.Minute)
	c.wantZones("abc")
	c.wantCopiesOn("r1")
}

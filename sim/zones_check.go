package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

const (
	checkZones    = "zones"
	checkMajority = "voters' majority"
	checkSurvival = "claim of survival"

	// zonesBound allows for the longest wait before a leader hands back, and for moves before it.
	zonesBound = 90 * time.Second
)

const (
	ledFromPreferredZone = "zones: the preferred one led in the end"
	endedWithCopies      = "zones: the standby one had its copies in the end"
	copyPromoted         = "zones: a copy was given a vote"
	voterDemoted         = "zones: a voter became a copy"
	servedWithoutZone    = "zones: served without one, as the status said"
	servedWithoutNodes   = "zones: served without some nodes, as the status said"
	failedRefilled       = "zones: failed nodes came back empty and were refilled"
)

var zoneProbes = []string{ledFromPreferredZone, endedWithCopies, copyPromoted, voterDemoted, servedWithoutZone, servedWithoutNodes, failedRefilled}

// awaitOverview returns the first overview of which there is no complaint.
func (c *cluster) awaitOverview(bound time.Duration, complain func(*control.Overview) error) (found *control.Overview, err error) {
	d := newDice(c.scenario.seed, "overview", int(c.now/time.Second))
	complaint := errors.New("the controller does not answer")
	err = c.eventually(bound, func() error {
		if found != nil {
			return nil
		}
		c.withOverview(d, func(_ *process, o *control.Overview) {
			if complaint = complain(o); complaint == nil && found == nil {
				found = o
			}
		})
		return complaint
	})
	return found, err
}

// awaitZones requires a cluster at peace to put its voters, copies and leaders where they
// belong, with no operator.
func (c *cluster) awaitZones() error {
	o, err := c.awaitOverview(zonesBound, func(o *control.Overview) error {
		for _, g := range o.Map.Groups {
			if err := errors.Join(misplacedVoter(o.Map, &g), misplacedCopy(o, &g), misplacedLeader(o, &g)); err != nil && !g.Retiring {
				return fmt.Errorf("group %d, which is %+v: %w", g.ID, g, err)
			}
		}
		return errors.Join(c.unfinishedIn(o), understated(o))
	})
	if err != nil {
		return err
	}
	if controller := o.Map.Group(layout.Controller); o.Map.Settings.Prefers(o.Map.Node(o.Groups[controller.ID].Leader)) {
		c.count(ledFromPreferredZone)
	}
	if len(o.Map.Group(layout.Controller).Copies) > 0 {
		c.count(endedWithCopies)
	}
	return nil
}

// surelyFits reports whether nothing but its zone could keep a group from a node.
func surelyFits(g *layout.Group, n *layout.Node) bool {
	return n.State == layout.Active && !n.Router && n.Capacity == 0 && (g.Pool == "" || g.Pool == n.Pool) &&
		!slices.Contains(g.Voters, g.ReplicaOn(n.ID))
}

func votersByZone(m *layout.Map, g *layout.Group) map[string]int {
	counts := map[string]int{}
	for _, id := range g.Voters {
		counts[m.Node(id.Node()).Zone]++
	}
	return counts
}

func misplacedVoter(m *layout.Map, g *layout.Group) error {
	counts := votersByZone(m, g)
	for _, id := range g.Voters {
		from := m.Node(id.Node())
		for _, to := range m.Nodes {
			gain := counts[from.Zone] - counts[to.Zone]
			better := m.Settings.OnStandby(from) || from.State == layout.Active && (gain > 1 || gain == 1 && m.Settings.Prefers(&to))
			if better && surelyFits(g, &to) && !m.Settings.OnStandby(&to) {
				return fmt.Errorf("its voter stays on node %s in %s, and belongs on node %s in %s", from.Name, from.Zone, to.Name, to.Zone)
			}
		}
	}
	return nil
}

func misplacedCopy(o *control.Overview, g *layout.Group) error {
	m := o.Map
	for _, member := range o.Groups[g.ID].Report.Lag {
		if slices.Contains(g.Copies, member.Replica) && !member.Learner {
			return errors.New("its copy has a vote")
		}
	}
	room := slices.ContainsFunc(m.Nodes, func(n layout.Node) bool { return m.Settings.OnStandby(&n) && surelyFits(g, &n) })
	switch standby := m.Settings.StandbyZone; {
	case standby == "" && len(g.Copies) > 0:
		return errors.New("it keeps a copy with no zone on standby")
	case room && votersByZone(m, g)[standby] == 0 && (len(g.Copies) != 1 || m.Node(g.Copies[0].Node()).Zone != standby):
		return fmt.Errorf("it should have one copy, in %s", standby)
	}
	return nil
}

func misplacedLeader(o *control.Overview, g *layout.Group) error {
	leader, preferred := o.Map.Node(o.Groups[g.ID].Leader), o.Map.Settings.PreferredZone
	if leader == nil {
		return errors.New("it has no leader")
	}
	for _, id := range g.Voters {
		if n := o.Map.Node(id.Node()); n.Zone == preferred && n.State == layout.Active && leader.Zone != preferred {
			return fmt.Errorf("node %s leads it, and node %s in the preferred %s could", leader.Name, n.Name, preferred)
		}
	}
	return nil
}

// understated keeps the status from passing the trial by claiming nothing.
func understated(o *control.Overview) error {
	for _, z := range o.Survival().Zones {
		if !z.Survives && !slices.ContainsFunc(o.Map.Groups, func(g layout.Group) bool { return 2*votersByZone(o.Map, &g)[z.Zone] >= len(g.Voters) }) {
			return fmt.Errorf("the status says that losing %s would stop %v", z.Zone, z.Stops)
		}
	}
	return nil
}

// settledGroup returns a group whose members are exactly those in the map, or nil.
func (c *cluster) settledGroup(id wire.GroupID) *layout.Group {
	if c.layout != nil {
		if g := c.layout.Group(id); g != nil && g.Settled == g.Epoch {
			return g
		}
	}
	return nil
}

// checkCommitted requires an entry that is applied for the first time to be on the disks of
// a majority of the voters, whatever the copies have.
func (c *cluster) checkCommitted(group wire.GroupID, index uint64) error {
	g := c.settledGroup(group)
	if g == nil || index <= 1 {
		return nil
	}
	lacking := slices.DeleteFunc(slices.Clone(g.Voters), func(id wire.ReplicaID) bool {
		p := c.logs.promises[id]
		return p != nil && p.acknowledged.last() >= index
	})
	if 2*len(lacking) >= len(g.Voters) {
		return fmt.Errorf("entry %d of group %d is committed, though of its voters %v these lack it: %v", index, group, g.Voters, lacking)
	}
	return nil
}

// checkCandidate requires that no copy stands for election, once its own log has made it one.
func (c *cluster) checkCandidate(u wal.Update, lastTerm uint64) error {
	if c.layout == nil || u.HardState.GetVote() != u.Replica || u.HardState.GetTerm() <= lastTerm {
		return nil
	}
	id := wire.ReplicaID(u.Replica)
	for _, g := range c.layout.Groups {
		if g.Settled == g.Epoch && slices.Contains(g.Copies, id) && u.HardState.GetCommit() >= c.votedUntil[id] {
			return fmt.Errorf("the copy of group %d is a candidate in term %d", g.ID, u.HardState.GetTerm())
		}
	}
	return nil
}

// noteRoles counts the replicas whose role differs between two maps.
func (c *cluster) noteRoles(before, now *layout.Map) {
	if before == nil || now == nil || before == now {
		return
	}
	for _, old := range before.Groups {
		for _, id := range old.Replicas() {
			if _, voted := c.votedUntil[id]; voted && old.Settled < old.Epoch || slices.Contains(old.Voters, id) {
				c.votedUntil[id] = c.latest[old.ID].index
			}
		}
		if g := now.Group(old.ID); g != nil {
			if slices.ContainsFunc(old.Copies, func(id wire.ReplicaID) bool { return slices.Contains(g.Voters, id) }) {
				c.count(copyPromoted)
			}
			if slices.ContainsFunc(old.Voters, func(id wire.ReplicaID) bool { return slices.Contains(g.Copies, id) }) {
				c.count(voterDemoted)
			}
		}
	}
}

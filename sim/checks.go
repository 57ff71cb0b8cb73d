package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	// aftermath outlasts whatever a fault has left in flight: a straggling frame,
	// a pause, a restart that is due.
	aftermath = 10 * time.Second
	// recoveryBound is how long each step of the recovery may take after that.
	recoveryBound = 20 * time.Second
	// planBound is how long a plan and the repairs may take.
	planBound    = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// The names of the checks.
const (
	checkRunning     = "no panic or stop"
	checkEquality    = "equal replicas"
	checkOwnership   = "one owner"
	checkTime        = "agreed time"
	checkLiveness    = "liveness"
	checkConvergence = "convergence"
	checkHistory     = "history"
	checkReceipts    = "receipts"
	checkDumps       = "dumps"
	checkRegistry    = "registry"
	checkQuota       = "namespace quota"
	checkEviction    = "eviction"
	checkBlocking    = "blocking"
	checkPubSub      = "pub/sub"
	checkScripts     = "scripts"
	checkGrowth      = "growth"
	checkOther       = "invariant"
)

// violate fails the run by the named check, unless err is nil or it has failed already.
func (c *cluster) violate(check string, err error) {
	if c.failure == nil && err != nil {
		c.failure, c.failedCheck = err, check
	}
}

// members returns the machines that must serve once the faults have ended.
func (c *cluster) members() []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool {
		// A node that is removed before it has heard of its admission just keeps asking.
		removed := m.dismissed && c.layout.NodeNamed(m.name) == nil
		return m.out || m.broken || removed
	})
}

// eventually polls until complaint returns nil, and otherwise returns its last word.
func (c *cluster) eventually(bound time.Duration, complaint func() error) error {
	for deadline := c.now + bound; c.failure == nil; c.runFor(pollInterval) {
		if err := complaint(); err == nil || c.now >= deadline {
			return err
		}
	}
	return c.failure
}

func (c *cluster) checkAll() error {
	c.runFor(max(0, c.network.lastArrival-c.now)) // or the oldest messages would never be tried
	c.awaitRot()
	for _, step := range []struct {
		check string
		run   func() error
	}{
		{checkLiveness, c.checkRecovery},
		{checkLiveness, func() error { return c.awaitRepair(planBound) }},
		{checkZones, c.awaitZones},
		{checkGrowth, func() error { return c.undisturbed(c.concludeGrowth) }},
		{checkConvergence, c.awaitConvergence},
		{checkLiveness, func() error { return c.undisturbed(c.checkService) }},
		{checkSurvival, c.trySurvival},
		{checkHistory, c.subject.check},
		{checkLiveness, func() error { return c.undisturbed(c.concludeSidelines) }},
		{checkBudget, c.awaitBudgets},
		{checkConvergence, c.awaitUnpinned},
	} {
		if c.failure == nil {
			c.violate(step.check, step.run())
		}
	}
	return c.failure
}

func (c *cluster) checkRecovery() error {
	if err := c.awaitReady(c.members); err != nil {
		return noRecovery(err)
	}
	return noRecovery(c.eventually(aftermath+recoveryBound, c.subject.unfinished))
}

func (c *cluster) awaitReady(nodes func() []*machine) error {
	return c.eventually(aftermath+recoveryBound, func() error {
		for _, m := range nodes() {
			if p := m.running(); p == nil || !p.ready || p.retired {
				s := m.status()
				return fmt.Errorf("node %s is not ready long after the faults ended\n%s leaders %v, replicas %+v", m.name, s.Waiting, s.Leaders, s.Replicas)
			}
		}
		return nil
	})
}

// awaitRepair requires the last plan to end, and every group to have its members.
func (c *cluster) awaitRepair(bound time.Duration) error {
	d := newDice(c.scenario.seed, "repair", 0)
	complaint := errors.New("no recovery: the controller does not answer")
	return c.eventually(bound, func() error {
		c.withOverview(d, func(p *process, o *control.Overview) {
			complaint = c.unfinishedIn(o)
			if n := len(o.Plans); n > 0 && o.Plans[n-1].State == shardctl.PlanPaused {
				c.askController(p, control.Resume(o.Plans[n-1].ID), router.Write, func([]byte) {})
			}
		})
		return complaint
	})
}

func (c *cluster) unfinishedIn(o *control.Overview) error {
	if n := len(o.Plans); n > 0 && !o.Plans[n-1].Finished() {
		return fmt.Errorf("no recovery: a plan does not end: %v", o.Plans[n-1])
	}
	for _, g := range o.Map.Groups {
		if g.Settled < g.Epoch {
			return fmt.Errorf("no recovery: group %d does not reach its members: %+v", g.ID, g)
		}
	}
	for _, n := range o.Map.Nodes {
		if superseded := n.State == layout.Superseded; superseded && !hasNoPlace(o, n) || !superseded && !o.Nodes[n.ID].Live {
			return fmt.Errorf("no recovery: the map keeps node %s (%d), which is gone", n.Name, n.ID)
		}
	}
	return c.checkUpgraded(o.Map)
}

// checkService has every node take a write, and then reads back all that the
// workload ever wrote.
func (c *cluster) checkService() error {
	members := c.members()
	for _, m := range members {
		if err := c.subject.demandWrite(m); err != nil {
			return noRecovery(err)
		}
	}
	return noRecovery(c.subject.audit(members))
}

func noRecovery(err error) error {
	if err != nil {
		return fmt.Errorf("no recovery: %w", err)
	}
	return nil
}

// awaitConvergence requires the map to be true: each node holds exactly the replicas
// that it names, all caught up, and each shard serves exactly its slots, with nothing
// left over from a move or a transaction and no stray file.
func (c *cluster) awaitConvergence() error {
	target := maps.Clone(c.latest)
	return c.eventually(recoveryBound, func() error {
		for _, g := range c.layout.Shards() {
			if state := c.latest[g.ID]; !c.scenario.custom && (!slices.Equal(state.serving, g.Slots) || !state.idle) {
				return fmt.Errorf("shard %d serves %v (idle: %v), and the map says %v", g.ID, state.serving, state.idle, g.Slots)
			}
		}
		for _, m := range c.members() {
			if err := m.checkReplicas(target); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *machine) status() (status core.Status) {
	if p := m.running(); p != nil {
		answered := false
		p.node.Status(func(s core.Status) { status, answered = s, true })
		m.runUntil(m.now+recoveryBound, func() bool { return answered })
	}
	return status
}

func (m *machine) checkReplicas(target map[wire.GroupID]groupState) error {
	status := m.status()
	if status.Map == nil || status.Map.Version != m.layout.Version {
		return fmt.Errorf("no recovery: node %s does not have the latest map (%s)", m.name, status.Waiting)
	}
	if p := m.process; p == nil || p.announced != status.Map.Version {
		return fmt.Errorf("node %s has not announced its map", m.name)
	}
	for _, r := range status.Replicas {
		switch {
		case r.Applied < target[r.Group].index || !r.Current:
			return fmt.Errorf("no recovery: node %s stays behind index %d: %+v", m.name, target[r.Group].index, r)
		case r.DivergedAt != 0:
			return fmt.Errorf("node %s raised a false alarm of divergence at index %d", m.name, r.DivergedAt)
		}
	}
	if m.mayHavePins() {
		return nil // see awaitUnpinned
	}
	return m.checkFolder(status.Replicas)
}

func (m *machine) checkFolder(replicas []wire.ReplicaStatus) error {
	names, err := m.disk.Mount(nil).List()
	if err != nil {
		return err
	}
	snapshots := slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, ".snap") || strings.Contains(name, ".damaged") })
	needed := 0
	for _, r := range replicas {
		needed += r.Tier.Files
	}
	if len(snapshots) != needed {
		return fmt.Errorf("node %s keeps the files %q, but its snapshots have %d", m.name, snapshots, needed)
	}
	return nil
}

// timingIsPromised says whether expiry must be punctual, or only final.
func (c *cluster) timingIsPromised() bool { return c.scenario.mostClocksGood() && !c.timeWasLost }

package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/raftnode"
)

type stateKey struct {
	group wire.GroupID
	index uint64
}

// A groupState is what matters of the furthest state that any replica has applied.
type groupState struct {
	index   uint64
	serving slots.Set
	// idle says that nothing is left of any move or transaction.
	idle    bool
	time    time.Time
	tenancy tenancy
	hoard   hoard
}

// checkState holds every replica, in every boot, to the first state seen at an index.
func (m *machine) checkState(group wire.GroupID, index, hash uint64, state raftnode.StateMachine) {
	m.record(index, hash)
	key := stateKey{group, index}
	if first, seen := m.states[key]; seen && first != hash {
		m.violate(checkEquality, fmt.Errorf("replicas diverged: node %s has another state at index %d of group %d", m.name, index, group))
	}
	m.states[key] = hash
	if store, ok := state.(*steward.Store); ok {
		m.checkContents(group, index, store.Participant().Store)
		m.checkChanges(group, store.Tree())
	}

	before := m.latest[group]
	if index <= before.index {
		return
	}
	m.violate(checkMajority, m.checkCommitted(group, index))
	now := groupState{index: index}
	switch state := state.(type) {
	case *steward.Store:
		now.serving, now.idle = state.Source().Serving(), state.Source().Idle() && len(state.Participant().Traces()) == 0
		now.time, now.tenancy = time.UnixMilli(state.Time()), tenancyOf(state)
		m.checkTenancy(group, before, now)
		m.surveyor.measure(group, state)
		now.hoard = m.hoardOf(state)
		m.violate(checkEviction, m.checkHoard(group, before, now))
	case controllerState:
		previous := m.layout
		m.noteRoles(m.layout, state.Map())
		missed := m.missesANode()
		if m.layout = state.Map(); missed && !m.missesANode() {
			m.troubleFor(0) // its successor's clock counts at once, but has yet to be heard
		}
		m.surveyor.survey(previous, state)
	}
	m.latest[group] = now
	if gained := now.serving.Without(before.serving...); len(gained) > 0 {
		m.checkOneOwner(group, gained)
		if before.index > 0 {
			m.tracef("shard %d now serves %v too", group, gained)
			m.count(slotsMoved)
		}
	}
}

func (c *cluster) checkOneOwner(group wire.GroupID, gained slots.Set) {
	for _, other := range slices.Sorted(maps.Keys(c.latest)) {
		if other != group && gained.Without(c.latest[other].serving...).Len() < gained.Len() {
			c.violate(checkOwnership, fmt.Errorf("a slot has two owners: shard %d took %v while shard %d serves %v", group, gained, other, c.latest[other].serving))
		}
	}
}

func (c *cluster) missesANode() bool { return c.layout != nil && c.layout.Node(c.lost) != nil }

// mayForfeit reports whether the map has a place that a machine from the pool has not
// taken. It may give that up, or have done so, which is as much as a lost disk.
func (m *machine) mayForfeit() bool {
	return m.startsIdle() && slices.ContainsFunc(m.layout.Nodes, func(n layout.Node) bool { return n.Name == m.name && n.ID != m.servedAs })
}

// survivesALoss reports whether every group would keep a majority without any one node.
func (c *cluster) survivesALoss() bool {
	return c.layout != nil && !c.missesANode() && c.disaster == nil && !slices.ContainsFunc(c.machines, (*machine).mayForfeit) &&
		!slices.ContainsFunc(c.layout.Groups, func(g layout.Group) bool { return len(g.Voters) < 3 || g.Settled < g.Epoch })
}

// troubleFor notes a fault, whose effects on the clocks' exchange may last a little longer.
func (c *cluster) troubleFor(d time.Duration) {
	c.troubledUntil = max(c.troubledUntil, c.now+d+time.Second)
}

// checkLossOfTime lets a node give up on agreed time, which waives the check of when
// things expire, only while something keeps it from the good clocks.
func (m *machine) checkLossOfTime() {
	m.timeWasLost = true
	if m.scenario.mostClocksGood() && m.now > m.troubledUntil && !m.missesANode() && !m.inOutage() && !m.strandsANode() {
		m.violate(checkTime, fmt.Errorf("node %s found no agreed time, with most clocks good and no fault under way", m.name))
	}
}

package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/clock"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/wire"
	"github.com/patchouli/patchouli/internal/workload"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	// aftermath outlasts whatever a fault has left in flight: a straggling frame,
	// a pause, a restart that is due.
	aftermath = 10 * time.Second
	// recoveryBound is how long each step of the recovery may take after that.
	recoveryBound = 20 * time.Second
	pollInterval  = 50 * time.Millisecond
)

type stateKey struct {
	group wire.GroupID
	index uint64
}

// checkState holds every replica, in every boot, to the first state seen at an index.
func (m *machine) checkState(group wire.GroupID, index, hash uint64) {
	m.record(index, hash)
	key := stateKey{group, index}
	if first, seen := m.states[key]; seen && first != hash {
		m.fail(fmt.Errorf("replicas diverged: node %s has another state at index %d of group %d", m.name, index, group))
	}
	m.states[key] = hash
}

// troubleFor notes a fault, whose effects on the clocks' exchange may last a little longer.
func (c *cluster) troubleFor(d time.Duration) {
	c.troubledUntil = max(c.troubledUntil, c.now+d+time.Second)
}

// checkTime lets a node give up on agreed time, which waives the check of when
// things expire, only while something keeps it from the good clocks.
func (m *machine) checkTime(t clock.Agreed) {
	if t.State != clock.Unknown {
		return
	}
	m.timeWasLost = true
	if m.scenario.mostClocksGood() && m.now > m.troubledUntil && len(m.members()) == len(m.machines) {
		m.fail(fmt.Errorf("node %s found no agreed time, with most clocks good and no fault under way", m.name))
	}
}

// members returns the machines that must serve once the faults have ended.
func (c *cluster) members() []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return m.refused || m.hung })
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

func (c *cluster) checkRecovery() error {
	return c.eventually(aftermath+recoveryBound, func() error {
		for _, m := range c.members() {
			if p := m.running(); p == nil || !p.ready || p.retired {
				return fmt.Errorf("no recovery: node %s is not ready long after the faults ended", m.name)
			}
		}
		for _, client := range c.clients {
			if client.busy {
				return fmt.Errorf("no recovery: client %d never got an answer", client.id)
			}
		}
		return nil
	})
}

// checkService has every node take a write, and then reads back all that the
// workload ever wrote.
func (c *cluster) checkService() error {
	members := c.members()
	for _, m := range members {
		probe := request.Request{Commands: []request.Command{{Namespace: "probe", Args: [][]byte{[]byte("INCR"), []byte("probe")}}}}
		// A leader whose disk has hung can still take a window of writes.
		for range c.scenario.tuning.Window + 1 {
			if err := c.demand(m, []request.Request{probe}); err != nil {
				return err
			}
		}
	}
	const pipeline = 8
	turn := 0
	for reads := range slices.Chunk(c.workload.Audit(), pipeline) {
		turn++
		if err := c.demand(members[turn%len(members)], reads); err != nil {
			return err
		}
	}
	return nil
}

// demand requires requests to be answered by the store itself.
func (c *cluster) demand(m *machine, requests []request.Request) error {
	client := c.clients[0]
	if p := m.running(); p != nil {
		client.send(p, requests, recoveryBound, func() {})
		c.runUntil(c.now+2*recoveryBound, func() bool { return !client.busy })
	}
	for i := range requests {
		if op := workload.Operation(&requests[i], workload.Moment{}, workload.Moment{}); op.Outcome != linearizability.Answered {
			return fmt.Errorf("no recovery: node %s answered %v with %v", m.name, op.Request, op.Reply)
		}
	}
	return nil
}

// checkConvergence requires all replicas to reach one index, with nothing left
// over on their disks.
func (c *cluster) checkConvergence() error {
	var target uint64
	return c.eventually(recoveryBound, func() error {
		for _, m := range c.members() {
			replica := c.statusOf(m)
			if target == 0 {
				target = replica.Commit
			}
			if replica.Applied < target {
				return fmt.Errorf("no recovery: node %s stays at index %d, behind %d", m.name, replica.Applied, target)
			}
			if replica.DivergedAt != 0 {
				return fmt.Errorf("node %s raised a false alarm of divergence at index %d", m.name, replica.DivergedAt)
			}
			if err := m.checkFolder(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *cluster) statusOf(m *machine) (replica wire.ReplicaStatus) {
	answered := false
	if p := m.running(); p != nil {
		p.node.Status(func(s core.Status) { replica, answered = s.Replicas[0], true })
		c.runUntil(c.now+recoveryBound, func() bool { return answered })
	}
	return replica
}

func (m *machine) checkFolder() error {
	names, err := m.disk.Mount(nil).List()
	if err != nil {
		return err
	}
	snapshots := slices.DeleteFunc(names, func(name string) bool { return name == "identity" || strings.Contains(name, ".wal") })
	if len(snapshots) != 1 {
		return fmt.Errorf("node %s keeps the files %q where one snapshot is enough", m.name, snapshots)
	}
	return nil
}

// timingIsPromised says whether expiry must be punctual, or only final.
func (c *cluster) timingIsPromised() bool { return c.scenario.mostClocksGood() && !c.timeWasLost }

func (c *cluster) checkHistory() error {
	return linearizability.Check(c.workload.History(), linearizability.Options{
		Skew:        c.scenario.tuning.ClockSkew,
		ClocksWrong: !c.timingIsPromised(),
	})
}

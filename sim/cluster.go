package sim

import (
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/verify/workload"
)

const latestJoin = 15 * time.Second

// beginning is true time when a run starts.
var beginning = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A cluster is one run: the machines, their clients and what is known of them.
type cluster struct {
	scheduler
	scenario scenario
	network  *network
	machines []*machine
	byAddr   map[string]*machine // nil for an address that has been given up
	subject  subject
	deployer deployer
	surveyor *surveyor
	moments  int64

	// leader is the last node to say that it leads; faults like to aim at it.
	leader      *machine
	atNextReply func()
	ambushes    []*ambush
	// onStep, if set, is told of each probe that a node reaches.
	onStep func(*probe.Probe)
	// outage, if set, goes on when the other faults end.
	outage *strike
	// trial, if set, is made once the cluster has recovered.
	trial  *strike
	healed bool
	// archivist is set if a disaster is due, and disaster while that is played.
	archivist *archivist
	disaster  *disaster
	current   generation
	// era counts the boots at which no other node was running.
	era int
	// redirections counts the restarts with new flags.
	redirections int
	// atEnd unwinds the fibers that belong to no node.
	atEnd []func()

	// states holds the first hash that any replica had at each index.
	states map[stateKey]uint64
	// votedUntil holds, for a replica that has been a voter, an index by which it was none.
	votedUntil map[wire.ReplicaID]uint64
	// latest holds each group's furthest state, and layout the controller's.
	latest map[wire.GroupID]groupState
	layout *layout.Map
	logs   *logAudit
	// lost is a node whose data is gone, until the cluster has let go of it.
	lost wire.NodeID
	// troubledUntil is when the faults so far will have stopped having effects.
	troubledUntil time.Duration
	// timeWasLost says that faults made a node work without ever having agreed on a time.
	timeWasLost bool

	// failedCheck names the check that failed.
	failedCheck string

	trace    io.Writer
	timeline timeline
	// reached counts the core's probes, and happened the simulator's own.
	reached  map[*probe.Probe]int
	happened map[string]int
}

func newCluster(s scenario, w Workload, trace io.Writer) *cluster {
	c := &cluster{
		scheduler:  scheduler{digest: xxhash.New()},
		scenario:   s,
		byAddr:     map[string]*machine{},
		states:     map[stateKey]uint64{},
		latest:     map[wire.GroupID]groupState{},
		votedUntil: map[wire.ReplicaID]uint64{},
		logs:       newLogAudit(s.seed),
		trace:      trace,
		reached:    map[*probe.Probe]int{},
		happened:   map[string]int{},
	}
	c.network, c.surveyor = newNetwork(c), newSurveyor(c)
	for i := range s.nodes {
		c.machines = append(c.machines, newMachine(c, i))
	}
	c.deployer.start(c)
	c.subject = w.bind(c)
	return c
}

func (c *cluster) run() error {
	defer c.dismantle()
	c.traceScenario()
	for _, m := range c.machines {
		c.after(m.cpu.between(0, 200*time.Millisecond), m.boot)
		if at := m.cpu.spread(100*time.Millisecond, latestJoin); m.out && at < c.scenario.duration {
			c.after(at, m.join)
		}
	}
	for _, f := range c.scenario.faults {
		c.after(f.At, func() { c.inject(f) })
	}
	c.runWorkload()

	c.endFaults()
	err := c.checkAll()
	if err != nil && c.layout != nil {
		c.tracef("the last map: %+v", *c.layout)
	}
	return err
}

// heal ends the faults, but for wrong clocks.
func (c *cluster) heal() {
	c.tracef("the faults end")
	c.healed, c.atNextReply, c.ambushes = true, nil, nil
	c.network.heal()
	for _, m := range c.machines {
		m.slowUntil, m.slowReadsUntil, m.stuckReadUntil, m.beforeDiskOp = 0, 0, 0, nil
		m.disk.SetCapacity(0)
		if m.stranded() {
			m.redirect()
		}
		m.boot()
	}
	if first := c.machines[0]; first.isLostFounder() {
		first.link()
	}
}

// dismantle ends the fibers, which would otherwise outlive the run.
func (c *cluster) dismantle() {
	c.trace = nil
	for _, m := range c.machines {
		m.crash(false)
	}
	for _, end := range c.atEnd {
		end()
	}
}

func (c *cluster) trueTime() time.Time { return beginning.Add(c.now) }

func (c *cluster) moment() workload.Moment {
	c.moments++
	return workload.Moment{Order: c.moments, Time: c.trueTime()}
}

// replied springs the fault that waits for a client to be answered.
func (c *cluster) replied() {
	if f := c.atNextReply; f != nil {
		c.atNextReply = nil
		c.after(0, f)
	}
}

package sim

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

// restartDelay is how soon a node that stopped by itself is started again.
const restartDelay = 500 * time.Millisecond

var errDiskFault = errors.New("injected disk fault")

// A machine is what outlives a node's boots: its name, disk and clock.
type machine struct {
	*cluster
	index   int
	name    string
	addr    string
	cpu     dice
	media   dice
	thrift  dice
	disk    *simdisk.Disk
	process *process // nil while the machine is down

	clockError time.Duration
	// slowUntil makes syncs take up to slowSync.
	slowUntil, slowSync time.Duration
	// slowReadsUntil makes reads take up to slowRead. The next one lasts until stuckReadUntil.
	slowReadsUntil, slowRead, stuckReadUntil time.Duration
	// budget is the memory that the last boot was given, or 0 for no limit.
	budget int64
	// overfull has the trees whose changes must be cut before another entry, with their cuts so far.
	overfull map[*rows.Tree]uint64
	// inspecting says that it is a check that reads the disk, and not the node.
	inspecting bool
	// beforeDiskOp, if set, gets the next disk operation and may fail it.
	beforeDiskOp func(simdisk.Op) error
	// out says that the machine is no member and is not started: it has yet to join,
	// or has been removed. dismissed allows the cluster to remove it.
	out, dismissed bool
	release
	// servedAs is the last node that it has run as.
	servedAs wire.NodeID
	// rejoins says that a founder was removed, and comes back as any other node.
	rejoins bool
	// damaged allows the node to stop for that reason.
	damaged bool
	// broken excuses the node from serving. If it is also keptDown it does not start,
	// and if it is hung every disk operation takes for ever.
	broken, keptDown, hung bool
	// joined is the generation of its folder, if any, and fenced says that it has stopped for that.
	joined generation
	fenced bool
}

func newMachine(c *cluster, index int) *machine {
	m := &machine{
		cluster:    c,
		index:      index,
		name:       fmt.Sprint("n", index+1),
		out:        index >= c.scenario.founders,
		cpu:        newDice(c.scenario.timingSeed(), "cpu", index),
		media:      newDice(c.scenario.timingSeed(), "disk", index),
		thrift:     newDice(c.scenario.seed, "budget", index),
		clockError: c.scenario.drawGoodClockError(newDice(c.scenario.seed, "clock", index)),
	}
	m.wipe()
	m.relocate()
	return m
}

func (m *machine) wipe() {
	m.disk, m.damaged, m.joined = simdisk.New(m.media.split()), false, generation{}
}

// relocate gives the machine an address that nobody has had.
func (m *machine) relocate() {
	m.byAddr[m.addr] = nil
	m.addr = fmt.Sprint("host", len(m.byAddr), ":7380")
	m.byAddr[m.addr] = m
}

// plan returns the flags that an operator would start the node with today.
func (m *machine) plan() founding.Plan {
	s := &m.scenario
	plan := founding.Plan{
		Name: m.name, Addr: m.addr, Zone: m.zone(), Router: m.index >= s.nodes-s.routers,
		Level: m.level, Machine: core.StoreMachine, Shards: s.shards, Settings: s.settings,
	}
	plan.Pool, plan.Capacity = m.labels()
	if s.custom {
		plan.Machine = core.CustomMachine
	}
	if plan.Idle = m.startsIdle(); !plan.Idle && m.index < s.founders && !m.rejoins {
		for _, founder := range m.machines[:s.founders] {
			plan.Founders = append(plan.Founders, founding.Founder{Name: founder.name, Addr: founder.addr})
		}
		return plan
	}
	// All name the same member, so that their flags link them, even to a founder whose
	// own flags name nobody.
	plan.Join = m.addr
	for _, other := range slices.Backward(m.machines) {
		if other != m && !other.out && !other.broken && (m.layout == nil || m.layout.NodeNamed(other.name) != nil) {
			plan.Join = other.addr
		}
	}
	return plan
}

// boot starts the node, unless it runs.
func (m *machine) boot() {
	if m.process != nil || m.out || m.keptDown {
		return
	}
	m.tracef("%s boots", m.name)
	m.timeline.boot(m.name, m.now)
	if !slices.ContainsFunc(m.machines, func(other *machine) bool { return other.process != nil }) {
		m.era++
	}
	p := &process{machine: m, started: m.now, bootEra: m.era, audience: audience.NewTable()}
	m.process = p
	m.chooseRelease()
	m.chooseBudget()
	p.spawn(func() {
		files, plan := m.disk.Mount(p.awaitDisk), m.plan()
		p.contacts = plan.Contacts()
		folder, err := founding.Open(files, plan, m.cpu.Uint64())
		if err != nil {
			p.Stop(err)
			return
		}
		p.node = core.New(core.Config{
			World:        p,
			Plan:         plan,
			Folder:       folder,
			Engine:       simdisk.Engine(files),
			Workers:      m.scenario.workers,
			MemoryBudget: m.budget,
			Tuning:       m.scenario.tuning,
			Logger:       slog.New(logWatcher{machine: m}),
			NewShard:     p.newShard,
			Audience:     p.audience,
			OnReady:      func(ready bool) { p.ready = ready },
			OnMap:        p.noteMap,
			OnState:      m.watchState,
			OnWrite:      m.watchWrite,
			OnRecovery:   m.watchRecovered,
		})
		p.node.Start()
	})
}

func (p *process) noteMap(m *layout.Map) {
	p.announced = m.Version
	p.deployer.noteMap(m)
	p.noteGeneration(m)
}

// awaitDisk holds the running fiber for as long as a disk operation takes.
func (p *process) awaitDisk(op simdisk.Op) error {
	if p.inspecting {
		return nil
	}
	if p.fiber == nil {
		p.violate(checkLoops, fmt.Errorf("node %s waits for a %v on a loop\n%s", p.name, op, debug.Stack()))
		return simdisk.ErrCrashed
	}
	p.record(uint64(p.index), uint64(op))
	latency := p.media.between(0, 20*time.Microsecond)
	if op == simdisk.OpSync || op == simdisk.OpSyncDir {
		latency = p.media.between(p.scenario.syncTime/4, p.scenario.syncTime)
		if p.now < p.slowUntil {
			latency = p.media.between(0, p.slowSync)
		}
	} else if op == simdisk.OpRead && p.scenario.cold != nil {
		latency = p.readLatency()
	}
	if p.beforeDiskOp != nil {
		if err := p.beforeDiskOp(op); err != nil {
			return err
		}
	}
	f := p.fiber
	if !p.hung {
		p.later(latency, f.resume)
	}
	if !f.park() {
		return simdisk.ErrCrashed
	}
	return nil
}

// crash ends the node, if it runs. Without a power cut, what it wrote stays in the
// page cache, unsynced.
func (m *machine) crash(powerCut bool) {
	m.tracef("%s crashes (power cut: %v)", m.name, powerCut)
	if powerCut {
		m.disk.PowerCut()
	} else {
		m.disk.Kill()
	}
	if p := m.process; p != nil {
		m.process = nil
		m.timeline.crash(m.name, m.now)
		p.end()
		if !powerCut { // the kernel closes its connections
			for _, other := range m.machines {
				m.network.hangUp(m.index, other)
			}
		}
	}
}

// exited judges a node that stopped by itself, and restarts it as a supervisor would.
func (m *machine) exited(p *process, reason error) {
	m.tracef("%s stops: %v", m.name, reason)
	switch {
	case m.exitedForRecovery(reason):
	case errors.Is(reason, errDiskFault), errors.Is(reason, syscall.ENOSPC):
		m.count(stoppedOnDiskError)
		m.after(restartDelay, m.boot)
		m.troubleFor(restartDelay)
	case errors.Is(reason, directory.ErrRemoved) && m.dismissed:
		m.count(nodeRemoved)
		m.out = true
		m.redirectFrom(m.addr)
	case errors.Is(reason, vfs.ErrDamaged) && p.rotten:
		m.count(rotWasMet)
		m.after(restartDelay, m.boot)
		m.troubleFor(restartDelay)
	case errors.Is(reason, vfs.ErrDamaged) && m.damaged:
		// Its map was too old to show that the others can do without it.
		m.crash(false)
		m.wipe()
		m.after(restartDelay, m.boot)
	default:
		m.violate(checkRunning, fmt.Errorf("node %s stopped: %w", m.name, reason))
	}
	if m.process == p {
		m.crash(false)
	}
}

// running returns nil unless a node runs that can be talked to.
func (m *machine) running() *process {
	if p := m.process; p != nil && p.node != nil && !p.dead {
		return p
	}
	return nil
}

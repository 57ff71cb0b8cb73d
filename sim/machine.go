package sim

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/founding"
	"github.com/patchouli/patchouli/internal/simdisk"
)

// restartDelay is how soon a node that stopped by itself is started again.
const restartDelay = 500 * time.Millisecond

var errDiskFault = errors.New("injected disk fault")

// A machine is what outlives a node's boots: its name, disk and clock.
type machine struct {
	*cluster
	index   int
	name    string
	cpu     dice
	media   dice
	disk    *simdisk.Disk
	process *process // nil while the machine is down

	clockError time.Duration
	// slowUntil makes syncs take up to slowSync.
	slowUntil, slowSync time.Duration
	// beforeDiskOp, if set, gets the next disk operation and may fail it.
	beforeDiskOp func(simdisk.Op) error
	// wiped allows the cluster to refuse the node, and refused says that it has.
	wiped, refused bool
	// hung makes every disk operation take for ever.
	hung bool
}

func newMachine(c *cluster, index int) *machine {
	m := &machine{
		cluster:    c,
		index:      index,
		name:       string(rune('a' + index)),
		cpu:        newDice(c.scenario.seed, "cpu", index),
		media:      newDice(c.scenario.seed, "disk", index),
		clockError: c.scenario.clockErrors[index],
	}
	m.disk = simdisk.New(m.media.split())
	return m
}

// boot starts the node, unless it runs.
func (m *machine) boot() {
	if m.process != nil {
		return
	}
	m.tracef("%s boots", m.name)
	p := &process{machine: m, started: m.now}
	m.process = p
	p.spawn(func() {
		folder := m.disk.Mount(p.awaitDisk)
		plan := m.planFor(m.name)
		identity, err := founding.Boot(folder, plan, m.cpu.Uint64())
		if err != nil {
			p.Stop(err)
			return
		}
		p.node = core.New(core.Config{
			World:      p,
			Folder:     folder,
			Engine:     simdisk.Engine(folder),
			Plan:       plan,
			Identity:   identity,
			Tuning:     m.scenario.tuning,
			Logger:     m.loggerFor(m.name),
			NewMachine: core.NewStore,
			OnReady:    func(ready bool) { p.ready = ready },
			OnState:    m.checkState,
			OnTime:     m.checkTime,
		})
		p.node.Start()
	})
}

// awaitDisk holds the running fiber for as long as a disk operation takes.
func (p *process) awaitDisk(op simdisk.Op) error {
	p.record(uint64(p.index), uint64(op))
	latency := p.media.between(0, 20*time.Microsecond)
	if op == simdisk.OpSync || op == simdisk.OpSyncDir {
		latency = p.media.between(p.scenario.syncTime/4, p.scenario.syncTime)
		if p.now < p.slowUntil {
			latency = p.media.between(0, p.slowSync)
		}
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
		p.end()
	}
}

// exited judges a node that stopped by itself, and restarts it as a supervisor would.
func (m *machine) exited(p *process, reason error) {
	m.tracef("%s stops: %v", m.name, reason)
	switch {
	case errors.Is(reason, errDiskFault), errors.Is(reason, syscall.ENOSPC):
		m.count("stopped on a disk error")
		m.after(restartDelay, m.boot)
		m.troubleFor(restartDelay)
	case errors.Is(reason, founding.ErrNotAMember) && m.wiped:
		m.count("refused a wiped node")
		m.refused = true
	default:
		m.fail(fmt.Errorf("node %s stopped: %w", m.name, reason))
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

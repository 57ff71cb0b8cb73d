package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/door/audience"
)

// A process is one boot of a machine, and the loop.World of the node in it.
type process struct {
	*machine
	started  time.Duration
	bootEra  int
	node     *core.Node // nil until the data folder has been opened
	audience *audience.Table
	ready    bool
	retired  bool
	// announced is the version of the last map that the node has passed on to its host.
	announced uint64
	// contacts are the addresses in its flags.
	contacts []string
	dead     bool
	// rotten says that a file was damaged while it ran.
	rotten bool
	// pausedUntil holds back all that the process would do, as SIGSTOP does.
	pausedUntil time.Duration
	fibers      []*fiber
	connections []connection
	stores      []*keyspace.Store // only during a disaster
}

// A connection is a client's call in flight. If the process dies, so does the connection.
type connection interface{ finish() }

func (p *process) disconnect(c connection) {
	p.connections = slices.DeleteFunc(p.connections, func(other connection) bool { return other == c })
}

// later runs f after d, or after a pause that is then under way, or never if the
// process has died. A panic in it fails the run.
func (p *process) later(d time.Duration, f func()) { p.schedule(d, event{p, f}) }

func (p *process) execute(f func()) {
	switch {
	case p.dead:
	case p.now < p.pausedUntil:
		p.later(p.pausedUntil-p.now, f)
	default:
		p.guard(f)
	}
}

func (p *process) guard(f func()) {
	defer func() {
		if v := recover(); v != nil {
			p.violate(checkRunning, fmt.Errorf("node %s panicked: %v\n%s", p.name, v, debug.Stack()))
		}
	}()
	f()
}

// cpuDelay is the wait for a processor. It decides how the loops interleave.
func (p *process) cpuDelay() time.Duration {
	if p.cpu.IntN(500) == 0 {
		return p.cpu.between(0, 20*time.Millisecond)
	}
	return p.cpu.between(0, p.scenario.cpuDelay)
}

// spawn starts a fiber that ends with the process at the latest.
func (p *process) spawn(body func()) *fiber {
	var f *fiber
	f = p.newFiber(func() {
		p.guard(body)
		p.fibers = slices.DeleteFunc(p.fibers, func(other *fiber) bool { return other == f })
	})
	p.fibers = append(p.fibers, f)
	p.later(p.cpuDelay(), f.resume)
	return f
}

// end unwinds the process. Its disk must have crashed already, so that the
// unwinding writes nothing.
func (p *process) end() {
	p.dead = true
	for _, f := range slices.Clone(p.fibers) {
		f.stop()
	}
	if p.node != nil {
		_ = p.node.Close() // it can only complain of the crash
	}
	for _, c := range slices.Clone(p.connections) {
		c.finish()
	}
}

func (p *process) NewLoop() loop.Loop { return p.newLoop() }

func (p *process) newLoop() *eventLoop {
	l := &eventLoop{process: p, rand: p.cpu.split()}
	l.wake = l.runNext
	return l
}

func (p *process) NewDiskLoop() loop.Loop {
	l := p.newLoop()
	l.awake = true
	var f *fiber
	f = p.spawn(func() {
		for l.runNext(); f.park(); {
			l.runNext()
		}
	})
	l.wake = f.resume
	return l
}

func (p *process) Wall() time.Time { return p.trueTime().Add(p.clockError) }

func (p *process) Send(addr string, frame []byte) {
	if !p.dead {
		p.network.send(p.index, addr, frame)
	}
}

func (p *process) Stop(reason error) {
	if !p.dead {
		p.dead = true
		p.after(0, func() { p.exited(p, reason) })
	}
}

// An eventLoop takes one turn on the processor for each event.
type eventLoop struct {
	process *process
	rand    *rand.Rand
	queue   []func()
	awake   bool // a turn is scheduled or under way
	wake    func()
}

func (l *eventLoop) Post(event func()) {
	l.queue = append(l.queue, event)
	if !l.awake {
		l.awake = true
		l.process.later(l.process.cpuDelay(), l.wake)
	}
}

func (l *eventLoop) runNext() {
	if len(l.queue) > 0 {
		event := l.queue[0]
		l.queue = slices.Delete(l.queue, 0, 1)
		event()
	}
	if l.awake = len(l.queue) > 0; l.awake {
		l.process.later(l.process.cpuDelay(), l.wake)
	}
}

func (l *eventLoop) After(d time.Duration, event func()) {
	l.process.later(d, func() { l.Post(event) })
}

func (l *eventLoop) Go(job func(context.Context) error, done func()) {
	l.process.spawn(func() {
		if err := job(context.Background()); err != nil {
			l.process.Stop(err)
			return
		}
		l.Post(done)
	})
}

func (l *eventLoop) Now() time.Duration { return l.process.now - l.process.started }

func (l *eventLoop) Reach(at *probe.Probe) { l.process.reach(at) }

func (l *eventLoop) Rand() *rand.Rand { return l.rand }

// Package live runs the core's loops in the real world: a goroutine for each, the
// system's clocks, and randomness that nobody can replay.
package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
)

// A World is a loop.World. A panic in an event or a job stops it, with the panic
// as the reason, and leaves the process alone.
type World struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	started time.Time
	send    func(addr string, frame []byte)
	running sync.WaitGroup
	reached map[*probe.Probe]*atomic.Uint64
}

// NewWorld returns a World that sends frames with send.
func NewWorld(send func(addr string, frame []byte)) *World {
	w := &World{started: time.Now(), send: send, reached: map[*probe.Probe]*atomic.Uint64{}}
	for _, p := range probe.All() {
		w.reached[p] = new(atomic.Uint64)
	}
	w.ctx, w.stop = context.WithCancelCause(context.Background())
	return w
}

// Context ends when the world stops; its cause is the first reason given.
func (w *World) Context() context.Context { return w.ctx }

// Finish waits until a stopped world's loops and jobs have all ended, and then
// runs cleanUp, whose panic it returns as an error.
func (w *World) Finish(cleanUp func() error) error {
	w.running.Wait()
	return guarded(cleanUp)
}

// Ended is closed once a loop of a stopped world has run its last event.
func Ended(l loop.Loop) <-chan struct{} { return l.(*eventLoop).ended }

// Reached returns how often the loops have come to a probe.
func (w *World) Reached(p *probe.Probe) uint64 { return w.reached[p].Load() }

// Stop implements loop.World.
func (w *World) Stop(reason error) { w.stop(reason) }

// Wall implements loop.World.
func (w *World) Wall() time.Time { return time.Now() }

// Send implements loop.World.
func (w *World) Send(addr string, frame []byte) { w.send(addr, frame) }

// NewDiskLoop implements loop.World. Any goroutine may block.
func (w *World) NewDiskLoop() loop.Loop { return w.NewLoop() }

// NewLoop implements loop.World.
func (w *World) NewLoop() loop.Loop {
	l := &eventLoop{
		world: w,
		wake:  make(chan struct{}, 1),
		ended: make(chan struct{}),
		rand:  rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}
	context.AfterFunc(w.ctx, l.close)
	w.spawn(func() error {
		defer close(l.ended)
		l.run()
		return nil
	})
	return l
}

func (w *World) spawn(f func() error) {
	w.running.Go(func() {
		if err := guarded(f); err != nil {
			w.stop(err)
		}
	})
}

func guarded(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return f()
}

// An eventLoop's queue has no bound of its own, since loops that waited for each
// other could deadlock. Whoever brings in work bounds it.
type eventLoop struct {
	world *World
	rand  *rand.Rand
	wake  chan struct{}
	ended chan struct{}

	mu       sync.Mutex
	queue    []func()
	sleeping bool
	closed   bool
}

func (l *eventLoop) run() {
	var events []func()
	for l.world.ctx.Err() == nil {
		l.mu.Lock()
		events, l.queue = l.queue, events[:0]
		sleep := len(events) == 0 && !l.closed
		l.sleeping = sleep
		l.mu.Unlock()
		if sleep {
			<-l.wake
			// Go runs a goroutine that was woken before all others. Those may be about to
			// post too, and one batch for all costs far less than one for each.
			runtime.Gosched()
		}
		for _, event := range events {
			if l.world.ctx.Err() != nil {
				return
			}
			event()
		}
		clear(events)
	}
}

func (l *eventLoop) Post(event func()) {
	l.mu.Lock()
	if !l.closed {
		l.queue = append(l.queue, event)
	}
	l.unlockAndWake()
}

func (l *eventLoop) close() {
	l.mu.Lock()
	l.closed, l.queue = true, nil
	l.unlockAndWake()
}

func (l *eventLoop) unlockAndWake() {
	wake := l.sleeping
	l.sleeping = false
	l.mu.Unlock()
	if wake {
		l.wake <- struct{}{}
	}
}

func (l *eventLoop) After(d time.Duration, event func()) {
	time.AfterFunc(d, func() { l.Post(event) })
}

func (l *eventLoop) Go(job func(context.Context) error, done func()) {
	l.world.spawn(func() error {
		err := job(l.world.ctx)
		if err == nil {
			l.Post(done)
		}
		return err
	})
}

func (l *eventLoop) Now() time.Duration { return time.Since(l.world.started) }

func (l *eventLoop) Rand() *rand.Rand { return l.rand }

func (l *eventLoop) Reach(p *probe.Probe) {
	if count := l.world.reached[p]; count != nil {
		count.Add(1)
	}
}

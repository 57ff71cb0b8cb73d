// Package live runs the core's loops in the real world: a goroutine for each, the
// system's clocks, and randomness that nobody can replay.
package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/loop"
)

// A World is a loop.World. A panic in an event or a job stops it, with the panic
// as the reason, and leaves the process alone.
type World struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	started time.Time
	send    func(addr string, frame []byte)
	running sync.WaitGroup
}

// NewWorld returns a World that sends frames with send.
func NewWorld(send func(addr string, frame []byte)) *World {
	w := &World{started: time.Now(), send: send}
	w.ctx, w.stop = context.WithCancelCause(context.Background())
	return w
}

// Context ends when the world stops; its cause is the first reason given.
func (w *World) Context() context.Context { return w.ctx }

// Wait returns once a stopped world's loops and jobs have all ended.
func (w *World) Wait() { w.running.Wait() }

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
		rand:  rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}
	context.AfterFunc(w.ctx, l.close)
	w.spawn(l.run)
	return l
}

func (w *World) spawn(f func()) {
	w.running.Go(func() {
		defer func() {
			if p := recover(); p != nil {
				w.stop(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
			}
		}()
		f()
	})
}

// An eventLoop's queue has no bound of its own, since loops that waited for each
// other could deadlock. Whoever brings in work bounds it.
type eventLoop struct {
	world *World
	rand  *rand.Rand
	wake  chan struct{}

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
	l.world.spawn(func() {
		if err := job(l.world.ctx); err != nil {
			l.world.Stop(err)
			return
		}
		l.Post(done)
	})
}

func (l *eventLoop) Now() time.Duration { return time.Since(l.world.started) }

func (l *eventLoop) Rand() *rand.Rand { return l.rand }

// Package loop is the boundary between the core and the world.
//
// The core is a set of event loops. Each owns its state, runs one event at a
// time and reaches the others only by posting to them. Time, chance, the network
// and concurrency all come through these interfaces, which package node
// implements with goroutines and sockets, and package sim from a seed.
package loop

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
)

// A Loop runs events one at a time. Only Post may be called from outside them.
type Loop interface {
	// Post runs event after those that are already waiting. A loop that posts to
	// itself therefore sees everything that has arrived first, which is how the
	// core batches without timers.
	Post(event func())
	// After posts event once d has passed.
	After(d time.Duration, event func())
	// Go runs slow work beside the loop, and then posts done. The job must share
	// no mutable state with the loop until then. If it fails, the node stops and
	// done never runs. Its context ends when the node stops.
	Go(job func(context.Context) error, done func())
	// Now reads the node's monotonic clock, which starts anew at each boot.
	Now() time.Duration
	// Rand returns the loop's own source of randomness.
	Rand() *rand.Rand
	// Reach notes that the core has come to a probe. It changes nothing.
	Reach(*probe.Probe)
}

// A World is what one boot of one node runs in. Any loop may use it.
type World interface {
	// NewLoop returns a loop whose events never block.
	NewLoop() Loop
	// NewDiskLoop returns a loop whose events may wait for the disk.
	NewDiskLoop() Loop
	// Wall reads the node's wall clock, which may be wrong and may jump.
	Wall() time.Time
	// Send takes over frame and sends it to addr. It may be lost, delayed,
	// duplicated or reordered, but not altered.
	Send(addr string, frame []byte)
	// Stop ends the node for the given reason. The calling event runs to its end;
	// no new one starts.
	Stop(reason error)
}

// A Trigger runs a function on a loop once, however often it was pulled since
// the last run.
type Trigger struct {
	loop   Loop
	fire   func()
	pulled bool
}

// NewTrigger returns a Trigger that runs f on l.
func NewTrigger(l Loop, f func()) *Trigger {
	t := &Trigger{loop: l}
	t.fire = func() {
		t.pulled = false
		f()
	}
	return t
}

// Pull schedules the function behind the events that are waiting.
func (t *Trigger) Pull() {
	if !t.pulled {
		t.pulled = true
		t.loop.Post(t.fire)
	}
}

// Every runs event on l again and again, with a pause of d before each run. A
// stalled loop does not make up the runs that it missed.
func Every(l Loop, d time.Duration, event func()) {
	var run func()
	run = func() {
		event()
		l.After(d, run)
	}
	l.After(d, run)
}

package sim

import (
	"context"
	"time"
)

// A timeout is a context with a deadline by the simulated clock.
//
// Package context starts a goroutine to watch a parent of a foreign type, and such a
// goroutine would end a child at an instant that no seed decides. So what users derive
// their contexts from is an ordinary one, whose only parent is a fuse.
type timeout struct {
	context.Context
	release context.CancelFunc
	fuse    *fuse
}

// A fuse is a context that tells its one child at once when it ends.
type fuse struct {
	context.Context // the timeout's parent
	deadline        time.Time
	done            chan struct{}
	err             error
	endChild        func()
}

func (ts *tasks) newTimeout(parent context.Context, deadline time.Time) *timeout {
	if earlier, ok := parent.Deadline(); ok && earlier.Before(deadline) {
		deadline = earlier
	}
	f := &fuse{Context: parent, deadline: deadline, done: make(chan struct{})}
	child, release := context.WithCancel(f)
	t := &timeout{Context: child, release: release, fuse: f}
	ts.timeouts = append(ts.timeouts, t)
	return t
}

// Err also passes on the end of the parent, which only a goroutine could be told of.
func (t *timeout) Err() error {
	t.fuse.blow(nil)
	return t.Context.Err()
}

func (t *timeout) expire() { t.fuse.blow(context.DeadlineExceeded) }

func (t *timeout) cancel() {
	t.fuse.blow(context.Canceled)
	t.release()
}

// blow ends the fuse with its parent's error, or else with err unless that is nil.
func (f *fuse) blow(err error) {
	if f.err != nil {
		return
	}
	if f.err = f.Context.Err(); f.err == nil {
		f.err = err
	}
	if f.err != nil {
		close(f.done)
		f.endChild()
	}
}

func (f *fuse) Deadline() (time.Time, bool) { return f.deadline, true }
func (f *fuse) Done() <-chan struct{}       { return f.done }
func (f *fuse) Err() error                  { return f.err }

// AfterFunc is what package context uses in place of a goroutine.
func (f *fuse) AfterFunc(endChild func()) (stop func() bool) {
	f.endChild = endChild
	return func() bool { return false }
}

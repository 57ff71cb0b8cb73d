// Package host is all that package client takes from the process that it runs in:
// time, chance, goroutines and ways to wait. A request.Backend that is also a Host
// supplies its own, which is how package sim replays a client from a seed.
package host

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
)

// A Host runs a client. Only Wait and the Lock of its mutexes may block. A caller
// that blocks in those or in its backend must hold no other kind of mutex.
type Host interface {
	// Now reads a clock that never goes back.
	Now() time.Time
	// TimeTo returns what is left until a context's deadline.
	TimeTo(deadline time.Time) time.Duration
	// AfterFunc runs f, which may block, once Now has moved on by d, unless stop
	// is called first.
	AfterFunc(d time.Duration, f func()) (stop func())
	// Go runs f beside its caller.
	Go(f func())
	// WithTimeout is as context.WithTimeout.
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	// Wait returns once either context has ended.
	Wait(a, b context.Context)
	// NewMutex returns a mutex that may be held while blocked.
	NewMutex() sync.Locker
	// Uint64 draws a random number.
	Uint64() uint64
}

// NewClient is set by package client, which exports no constructor since a backend is
// internal. Call it through package attach, which can name its result's type.
var NewClient func(request.Backend) any

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, h Host, d time.Duration) {
	timer, cancel := h.WithTimeout(ctx, d)
	defer cancel()
	h.Wait(timer, ctx)
}

// Real is the Go runtime as a Host.
type Real struct{}

// Now implements Host.
func (Real) Now() time.Time { return time.Now() }

// TimeTo implements Host.
func (Real) TimeTo(deadline time.Time) time.Duration { return time.Until(deadline) }

// AfterFunc implements Host.
func (Real) AfterFunc(d time.Duration, f func()) (stop func()) {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// Go implements Host.
func (Real) Go(f func()) { go f() }

// WithTimeout implements Host.
func (Real) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// Wait implements Host.
func (Real) Wait(a, b context.Context) {
	select {
	case <-a.Done():
	case <-b.Done():
	}
}

// NewMutex implements Host.
func (Real) NewMutex() sync.Locker { return new(sync.Mutex) }

// Uint64 implements Host. The runtime seeds its ChaCha8 source from the system, so
// processes do not repeat each other.
func (Real) Uint64() uint64 { return rand.Uint64() }

package importer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
)

// A side is one end of an import.
type side string

const (
	sourceSide side = "source"
	targetSide side = "target"
)

// An outage is a failure that may pass.
type outage struct {
	side side
	error
}

func (o outage) Unwrap() error { return o.error }

// A retrier waits out outages. It is safe for concurrent use.
type retrier struct {
	patience time.Duration
	notice   func(string)
	// endless suspends the patience.
	endless atomic.Bool
	// failures counts the tries that have met an outage.
	failures atomic.Uint64

	mu      sync.Mutex
	waiting map[side]int
}

// persist tries until the outcome is not an outage, or patience has run out.
func (r *retrier) persist(ctx context.Context, try func() error) error {
	var since time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		out, passing := errors.AsType[outage](err)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if !passing {
			return err
		}
		if r.failures.Add(1); since.IsZero() {
			defer r.await(out)()
		}
		if since.IsZero() || r.endless.Load() {
			since = time.Now()
		}
		if time.Since(since) >= r.patience {
			return fmt.Errorf("gave up on the %s after %v: %w", out.side, r.patience, out.error)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// await gives one notice of an outage, however many meet it at once.
func (r *retrier) await(out outage) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = map[side]int{}
	}
	if r.waiting[out.side]++; r.waiting[out.side] == 1 {
		r.notice(fmt.Sprintf("Waiting for the %s: %v.", out.side, out.error))
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.waiting[out.side]--
	}
}

// stopwatch times the work that begins now. It reads zero if that has met an outage, whose
// length says nothing of what the work costs.
func (r *retrier) stopwatch() (cost func() time.Duration) {
	began, failures := time.Now(), r.failures.Load()
	return func() time.Duration {
		if r.failures.Load() != failures {
			return 0
		}
		return time.Since(began)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

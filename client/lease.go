package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/caller/host"
)

var (
	// clockSkew is how early the store may expire a lock.
	clockSkew  = tuning.Default().ClockSkew
	minLockTTL = 2 * clockSkew
)

// renewalRetryPause follows a renewal that failed without a verdict.
const renewalRetryPause = 50 * time.Millisecond

// A Lease is a lock that has been taken. It is safe for concurrent use.
//
// A lease ends before the store can give the lock to another: unless renewed, a
// second and a hundredth of its TTL early, by this process's monotonic clock. But a
// process can stall right after it has looked. To be safe from that, guard writes
// to the store with [Lease.IfHeld], and to anything else with [Lease.Token].
type Lease struct {
	host  host.Host
	atom  Atom
	owner string // the atom's value, which no other lease shares
	ttl   time.Duration
	token uint64

	ctx    context.Context
	cancel context.CancelCauseFunc

	mu         sync.Mutex
	validUntil time.Time
	// These stop the timers for validUntil and for the next renewal.
	stopLapse, stopRenewal func()

	unlocking sync.Locker
	maybeFree bool // an Unlock has deleted the atom, or may have
}

func newLease(atom Atom, ttl time.Duration) *Lease {
	h := atom.client.store.host
	owner := fmt.Sprintf("%016x%016x", h.Uint64(), h.Uint64())
	return &Lease{host: h, atom: atom, owner: owner, ttl: ttl, unlocking: h.NewMutex()}
}

// Token returns the fencing token: a number greater than that of every earlier
// lease of the same lock, across expiry, failover and moves. A resource that refuses
// a token below the greatest it has seen is safe from former holders.
func (l *Lease) Token() uint64 { return l.token }

// Context returns a context that ends when the lease does, with [Lease.Err] as its
// cause. It has the values of the context with which the lock was taken.
func (l *Lease) Context() context.Context { return l.ctx }

// Err returns nil while the lease lasts. Once it is lost or unlocked, and for good,
// the error matches [ErrLockLost].
func (l *Lease) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkClock()
	return context.Cause(l.ctx)
}

// IfHeld holds if the store has the lock down as this lease's.
func (l *Lease) IfHeld() Condition { return l.atom.IfValue([]byte(l.owner)) }

// Unlock ends the lease and frees the lock. It fails with [ErrLockLost] if the lock
// had expired or been deleted; it never frees another's. After any other error the
// lease has ended all the same, and the lock is free after its TTL or another Unlock.
func (l *Lease) Unlock(ctx context.Context) error {
	lostBefore := l.Err()
	l.mu.Lock()
	l.end(newError(codeLockLost, "the lease has been unlocked"))
	l.mu.Unlock()

	l.unlocking.Lock()
	defer l.unlocking.Unlock()
	deleted, err := l.deletion().Run(ctx)
	switch {
	case err != nil:
		// What becomes of a lease that was lost already proves nothing.
		l.maybeFree = l.maybeFree || lostBefore == nil && errors.Is(err, ErrUnknownOutcome)
		return err
	case deleted || l.maybeFree:
		l.maybeFree = true
		return nil
	default:
		return lockGone()
	}
}

func lockGone() error { return newError(codeLockLost, "the lock has expired or been deleted") }

func (l *Lease) deletion() *Op[bool] {
	return newOp(l.atom.client, asBool, words("DELIFEQ", l.atom.name, l.owner))
}

// abandon tries to free a lock whose lease never began.
func (l *Lease) abandon(ctx context.Context) {
	ctx, cancel := l.host.WithTimeout(context.WithoutCancel(ctx), l.ttl)
	defer cancel()
	_, _ = l.deletion().Run(ctx) // or else it expires
}

// term is how long the lock is surely ours after a renewal was sent. The hundredth
// allows for a monotonic clock that runs slow.
func (l *Lease) term() time.Duration { return l.ttl - clockSkew - l.ttl/100 }

// renew restarts the lock's TTL if it is still ours, and returns its version.
func (l *Lease) renew(ctx context.Context) (version uint64, validUntil time.Time, err error) {
	validUntil = l.host.Now().Add(l.term())
	read := l.atom.Version()
	_ = l.atom.client.Batch(l.atom.Expire(l.ttl), read).If(l.IfHeld()).Run(ctx) // read has its error
	version, err = read.Result()
	return version, validUntil, err
}

// begin starts the lease of a lock that may have been taken. Any version that the
// atom has while it is ours lies between those of the holders before and after.
func (l *Lease) begin(ctx context.Context) (err error) {
	for !l.host.Now().Before(l.validUntil) {
		if l.token, l.validUntil, err = l.renew(ctx); err != nil {
			return err
		}
	}
	l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setTimers(0)
	return nil
}

// keep renews the lease, and sets a timer to do so again. A renewal whose outcome is
// unknown counts for nothing, and is safe to repeat.
func (l *Lease) keep() {
	if l.Err() != nil {
		return
	}
	_, validUntil, err := l.renew(l.ctx)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkClock()
	switch {
	case err == nil:
		l.validUntil = validUntil
	case errors.Is(err, ErrConditionFailed):
		l.end(lockGone())
	}
	if l.ctx.Err() == nil {
		l.stopLapse()
		l.setTimers(renewalRetryPause)
	}
}

// setTimers, like checkClock and end, needs l.mu.
func (l *Lease) setTimers(leastPause time.Duration) {
	left := l.validUntil.Sub(l.host.Now())
	l.stopLapse = l.host.AfterFunc(left, func() { _ = l.Err() })
	l.stopRenewal = l.host.AfterFunc(max(left-l.term()/3*2, leastPause), l.keep)
}

// checkClock ends a lease that has run out. After a stall, the timer may not have yet.
func (l *Lease) checkClock() {
	if !l.host.Now().Before(l.validUntil) {
		l.end(newError(codeLockLost, "the lease could not be renewed in time"))
	}
}

func (l *Lease) end(cause error) {
	l.cancel(cause)
	l.stopLapse()
	l.stopRenewal()
}

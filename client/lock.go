package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
)

// The pauses of a caller that waits for a lock double from the first to the longest.
const (
	firstLockPause   = 2 * time.Millisecond
	longestLockPause = 250 * time.Millisecond
)

// Lock waits until it can take the lock with that name, or ctx ends. Waiters poll,
// and are served in no particular order. See [Client.TryLock] for the rest.
func (c *Client) Lock(ctx context.Context, name string, ttl time.Duration) (*Lease, error) {
	lease, err := c.TryLock(ctx, name, ttl)
	for pause := firstLockPause; errors.Is(err, ErrLockTaken); pause = min(2*pause, longestLockPause) {
		jitter := time.Duration(rand.New(c.store.host).Int64N(int64(pause / 2)))
		host.Sleep(ctx, c.store.host, pause/2+jitter)
		lease, err = c.TryLock(ctx, name, ttl)
		if ctx.Err() != nil && errors.Is(err, ErrNotApplied) {
			return nil, lockTaken(ctx.Err())
		}
	}
	return lease, err
}

// TryLock takes the lock with that name, or fails with [ErrLockTaken]. A lock is
// an atom in the client's namespace, and is not reentrant.
//
// The lease renews itself until it is unlocked or lost, whatever becomes of ctx.
// If its holder dies, the lock is free after ttl, which must be at least two
// seconds. Ten seconds ride out a change of leader.
//
// After any error the caller does not hold the lock. After [ErrUnknownOutcome] it
// may have been taken for nobody: TryLock then tries to free it in the background,
// and failing that it expires.
func (c *Client) TryLock(ctx context.Context, name string, ttl time.Duration) (*Lease, error) {
	if ttl < minLockTTL {
		return nil, newError(codeGeneric, "a lock's TTL must be at least %v, not %v", minLockTTL, ttl)
	}
	l := newLease(Atom{Key{&Client{store: c.store, namespace: c.namespace}, name}}, ttl)
	err := c.Txn(ctx, func(tx *Client) error {
		switch _, err := tx.Atom(name).Get().Run(ctx); {
		case err == nil:
			return lockTaken(nil)
		case errors.Is(err, ErrNotFound):
			return tx.Atom(name).Set([]byte(l.owner), ttl).Run(ctx)
		default:
			return err
		}
	})
	if errors.Is(err, ErrNotApplied) {
		return nil, err
	}
	// The first renewal also settles a commit whose outcome is unknown.
	if l.begin(ctx) != nil {
		l.host.Go(func() { l.abandon(ctx) })
		e := newError(request.Uncertain, "the lock may have been taken, but is not held")
		e.cause = ctx.Err()
		return nil, e
	}
	return l, nil
}

func lockTaken(cause error) error {
	return &Error{Code: codeLockTaken, Message: "the lock has another holder", cause: cause}
}

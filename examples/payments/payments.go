// Package payments credits an account exactly once. Its test shows how to put code
// that uses package client in the simulator, which catches a careless retry.
package payments

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
)

// A Clock is how this package waits: package time and context in production, and a
// *sim.Env in tests.
type Clock interface {
	Sleep(time.Duration)
	WithTimeout(context.Context, time.Duration) (context.Context, context.CancelFunc)
}

// Credit adds a payment to the balance, and tries until it has. The batch records the
// payment's id, so a try that follows an unknown outcome does no harm.
func Credit(ctx context.Context, clock Clock, c *client.Client, id string, amount int64) error {
	paid := c.Set("paid")
	err := retry(ctx, clock, func(ctx context.Context) error {
		return c.Batch(c.Atom("balance").Increment(amount), paid.Add(id, client.Never)).If(paid.IfHas(id).Not()).Run(ctx)
	})
	if errors.Is(err, client.ErrConditionFailed) {
		return nil // an earlier try got through
	}
	return err
}

// retry calls try until the store answers it, or ctx ends.
func retry(ctx context.Context, clock Clock, try func(context.Context) error) error {
	for {
		oneTry, cancel := clock.WithTimeout(ctx, time.Second)
		err := try(oneTry)
		cancel()
		if unanswered := errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknownOutcome); !unanswered || ctx.Err() != nil {
			return err
		}
		clock.Sleep(100 * time.Millisecond)
	}
}

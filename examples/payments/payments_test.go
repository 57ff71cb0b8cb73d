package payments

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/sim"
)

type books struct{ payments int64 }

func workload(credit func(context.Context, Clock, *client.Client, string, int64) error) sim.Workload {
	ctx := context.Background()
	return sim.Program[books]{
		Work: func(env *sim.Env, b *books) error {
			b.payments++
			return credit(ctx, env, env.Client(), fmt.Sprint("payment-", b.payments), 10)
		},
		Check: func(env *sim.Env, b *books) error {
			balance, err := env.Client().Atom("balance").Increment(0).Run(ctx)
			if err == nil && balance != 10*b.payments {
				return fmt.Errorf("%d payments of 10 left a balance of %d", b.payments, balance)
			}
			return err
		},
	}
}

func TestCredit(t *testing.T) {
	sim.Test(t, sim.Options{Workload: workload(Credit), Duration: 30 * time.Second}, 4)
}

// carelessCredit takes a timeout for a failure. The write may have been applied.
func carelessCredit(ctx context.Context, clock Clock, c *client.Client, _ string, amount int64) error {
	return retry(ctx, clock, func(ctx context.Context) error {
		_, err := c.Atom("balance").Increment(amount).Run(ctx)
		return err
	})
}

func TestARetryAfterAnUnknownOutcomeIsCaught(t *testing.T) {
	err := firstFailure(workload(carelessCredit), 50)
	if err == nil || !strings.Contains(err.Error(), "left a balance of") {
		t.Fatalf("got %v", err)
	}
	t.Log(err)
}

// firstFailure is sim.Test for a failure that is expected, and so not worth shrinking and saving.
func firstFailure(w sim.Workload, seeds uint64) error {
	for _, result := range sim.Seeds(sim.Options{Workload: w, Duration: 30 * time.Second}, seeds) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

package client

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A Condition is something that must hold for a batch to run. The methods whose
// names begin with If make one. A condition on a key of the wrong type does not
// hold, and neither does its negation.
type Condition struct {
	plan    plan
	want    []byte
	negated bool
}

func newCondition(c *Client, read arguments, want []byte) Condition {
	return Condition{plan: newPlan(c, []arguments{read}), want: want}
}

// Not returns the opposite condition.
func (c Condition) Not() Condition {
	c.negated = !c.negated
	return c
}

// A Batch runs its steps in order at one instant: all of them, or none. They may
// use any keys and namespaces, and each sees the writes of those before it.
//
// A batch reads stale data only if it writes nothing, and it and all its steps
// and conditions come from a [Client.Stale] client.
type Batch struct {
	client     *Client
	steps      []Step
	conditions []Condition
}

// Batch returns a batch that begins with the steps.
func (c *Client) Batch(steps ...Step) *Batch {
	return (&Batch{client: c}).Add(steps...)
}

// Add appends steps to the batch, and returns it.
func (b *Batch) Add(steps ...Step) *Batch {
	b.steps = append(b.steps, steps...)
	return b
}

// If adds conditions to the batch, and returns it. All are checked at the
// batch's instant, before its first step.
func (b *Batch) If(conditions ...Condition) *Batch {
	b.conditions = append(b.conditions, conditions...)
	return b
}

// Run runs the batch, and leaves each step's result in the step.
//
// If a condition does not hold, the error matches [ErrConditionFailed]. If a step
// fails, those before it are undone. Either way every step gets the batch's
// error. A read that finds nothing is no failure: it alone gets [ErrNotFound].
func (b *Batch) Run(ctx context.Context) error {
	replies, err := b.execute(ctx)
	for _, step := range b.steps {
		switch n := len(step.planned().commands); {
		case err != nil:
			step.fail(err)
		case n == 0:
			step.succeed(reply.Value{})
		default:
			step.succeed(replies[0])
			replies = replies[n:]
		}
	}
	return err
}

// execute returns one reply for each command of each step.
func (b *Batch) execute(ctx context.Context) ([]reply.Value, error) {
	r, err := b.request()
	if err != nil || len(r.Commands)+len(r.Conditions) == 0 {
		return nil, err
	}
	switch v, err := b.client.store.executeOne(ctx, r); {
	case err != nil:
		return nil, err
	case v.Kind == reply.NullArray:
		return nil, newError(codeConditionFailed, "a condition of the batch does not hold")
	case v.Kind != reply.Array || len(v.Items) != len(r.Commands):
		return nil, unreadable()
	default:
		return v.Items, nil
	}
}

func (b *Batch) request() (request.Request, error) {
	r := request.Request{Transaction: true, AllOrNothing: true, Stale: b.client.stale, Once: b.client.once}
	for _, step := range b.steps {
		p := step.planned()
		if err := p.check(b.client); err != nil {
			return r, err
		}
		if p.client.once != nil && (r.Once == nil || *p.client.once != *r.Once) {
			return r, newError(codeGeneric, "a step has an idempotency key that its batch lacks")
		}
		r.Commands = append(r.Commands, p.commands...)
		r.Stale = r.Stale && p.client.stale
	}
	for _, c := range b.conditions {
		if err := c.plan.check(b.client); err != nil {
			return r, err
		}
		r.Conditions = append(r.Conditions, request.Condition{Command: c.plan.commands[0], Want: c.want, Negated: c.negated})
		r.Stale = r.Stale && c.plan.client.stale
	}
	return r, nil
}

package client

import (
	"context"
	"errors"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A Pipeline sends many steps together, so that they share round trips and disk
// syncs. It is not atomic: each step succeeds or fails by itself, and other
// callers' writes may come between them. Steps on one key take effect in order.
type Pipeline struct {
	client *Client
	steps  []Step
}

// Pipeline returns a pipeline that begins with the steps.
func (c *Client) Pipeline(steps ...Step) *Pipeline {
	return (&Pipeline{client: c}).Add(steps...)
}

// Add appends steps to the pipeline, and returns it.
func (p *Pipeline) Add(steps ...Step) *Pipeline {
	p.steps = append(p.steps, steps...)
	return p
}

// Run runs the pipeline, and leaves each step's outcome in the step. It returns
// nil if no step failed; a read that finds nothing is no failure.
//
// The error speaks for the whole pipeline. If no step can have been applied, it
// is the first failure. Otherwise it matches [ErrUnknownOutcome], since running
// the pipeline again could repeat a write, and each step's Err says what became
// of that step.
func (p *Pipeline) Run(ctx context.Context) error {
	requests := make([]request.Request, 0, len(p.steps))
	sent := make([]Step, 0, len(p.steps))
	for _, step := range p.steps {
		plan := step.planned()
		switch err := plan.check(p.client); {
		case err != nil:
			step.fail(err)
		case len(plan.commands) == 0:
			step.succeed(reply.Value{})
		default:
			requests, sent = append(requests, plan.request()), append(sent, step)
		}
	}
	p.client.store.execute(ctx, requests)
	var outcome tally
	for _, step := range p.steps {
		// A step may be here twice, so count each outcome before the next replaces it.
		if len(sent) > 0 && sent[0] == step {
			v, err := parseReply(ctx, requests[0].Reply)
			settle(step, v, err)
			requests, sent = requests[1:], sent[1:]
		}
		outcome.add(step.Err())
	}
	return outcome.err()
}

// A tally sums up the outcomes of a pipeline's steps.
type tally struct {
	steps, failed int
	maybeApplied  bool
	first         *Error
	cause         error
}

func (t *tally) add(err error) {
	t.steps++
	t.maybeApplied = t.maybeApplied || !errors.Is(err, ErrNotApplied)
	failure, failed := errors.AsType[*Error](err)
	if !failed || failure.Code == codeNotFound {
		return
	}
	if t.failed++; t.failed == 1 {
		t.first = failure
	}
	if t.cause == nil {
		t.cause = failure.cause
	}
}

func (t *tally) err() error {
	if t.failed == 0 {
		return nil
	}
	e := *t.first
	if t.maybeApplied {
		e = *newError(request.Uncertain, "%d of the pipeline's %d steps failed, the first with %s %s", t.failed, t.steps, e.Code, e.Message)
	}
	e.cause = t.cause
	return &e
}

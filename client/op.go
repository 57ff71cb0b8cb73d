package client

import (
	"context"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// A Step is an [*Op] or an [*Action]: what a batch or pipeline is made of.
type Step interface {
	// Err returns the error of the step's latest run.
	Err() error

	planned() *plan
	// succeed and fail record the outcome of a run.
	succeed(reply.Value)
	fail(error)
}

// An Op is an operation with a result. It does nothing until it is run, by Run
// or as a step of a batch or pipeline. Each run is a new request.
type Op[T any] struct {
	plan
	decode decoder[T]

	ran   bool
	value T
	err   error
}

// newOp returns an operation that runs the commands atomically, and takes its
// result from the reply to the first.
func newOp[T any](c *Client, decode decoder[T], commands ...arguments) *Op[T] {
	return &Op[T]{plan: newPlan(c, commands), decode: decode}
}

// refusedOp returns an operation whose every run fails with err.
func refusedOp[T any](err error) *Op[T] {
	return &Op[T]{plan: plan{refusal: err}}
}

// Run runs the operation and returns its result.
func (o *Op[T]) Run(ctx context.Context) (T, error) {
	switch {
	case o.refusal != nil:
		o.fail(o.refusal)
	case len(o.commands) == 0:
		o.succeed(reply.Value{})
	default:
		v, err := o.client.store.executeOne(ctx, o.request())
		settle(o, v, err)
	}
	return o.Result()
}

// Result returns the outcome of the operation's latest run. Before the first,
// the error matches [ErrNotApplied].
func (o *Op[T]) Result() (T, error) {
	if !o.ran {
		return o.value, newError(codeGeneric, "the operation has not been run")
	}
	return o.value, o.err
}

// Err returns the error of [Op.Result].
func (o *Op[T]) Err() error {
	_, err := o.Result()
	return err
}

func (o *Op[T]) planned() *plan { return &o.plan }

func (o *Op[T]) succeed(v reply.Value) {
	var value T
	var err error
	if len(o.commands) > 0 {
		value, err = o.decode(v)
	}
	o.ran, o.value, o.err = true, value, err
}

func (o *Op[T]) fail(err error) {
	var zero T
	o.ran, o.value, o.err = true, zero, err
}

// An Action is an [Op] that has no result but its error.
type Action struct {
	op Op[struct{}]
}

func newAction(c *Client, commands ...arguments) *Action {
	return &Action{Op[struct{}]{plan: newPlan(c, commands), decode: asNothing}}
}

func refusedAction(err error) *Action {
	return &Action{*refusedOp[struct{}](err)}
}

// Run runs the action.
func (a *Action) Run(ctx context.Context) error {
	_, err := a.op.Run(ctx)
	return err
}

// Err returns the error of the action's latest run. Before the first, it
// matches [ErrNotApplied].
func (a *Action) Err() error { return a.op.Err() }

func (a *Action) planned() *plan        { return a.op.planned() }
func (a *Action) succeed(v reply.Value) { a.op.succeed(v) }
func (a *Action) fail(err error)        { a.op.fail(err) }

// A plan is what an operation asks of the store. With no commands, as when it
// is given an empty list of fields, it succeeds with a zero result.
type plan struct {
	client   *Client
	commands []request.Command
	refusal  error // why the operation must not be sent
}

func newPlan(c *Client, commands []arguments) plan {
	p := plan{client: c, commands: make([]request.Command, len(commands))}
	for i, args := range commands {
		p.commands[i] = request.Command{Namespace: c.namespace, Args: args}
	}
	return p
}

// request returns the request that runs the plan by itself.
func (p *plan) request() request.Request {
	several := len(p.commands) > 1
	return request.Request{Commands: p.commands, Transaction: several, AllOrNothing: several, Stale: p.client.stale, Once: p.client.once}
}

// check says why the plan cannot be part of a batch or pipeline of c.
func (p *plan) check(c *Client) error {
	switch {
	case p.refusal != nil:
		return p.refusal
	case p.client == nil || !c.store.accepts(p.client.store):
		return newError(codeGeneric, "a step or condition was not made by a client of the same node and transaction")
	default:
		return nil
	}
}

// settle gives a step the answer to its plan's own request.
func settle(step Step, v reply.Value, err error) {
	switch n := len(step.planned().commands); {
	case err != nil:
		step.fail(err)
	case n == 1:
		step.succeed(v)
	case len(v.Items) == n:
		step.succeed(v.Items[0])
	default:
		step.fail(unreadable())
	}
}

// arguments is a command's name and arguments.
type arguments [][]byte

func words(texts ...string) arguments {
	const spare = 3 // for a value and a TTL
	return make(arguments, 0, len(texts)+spare).words(texts...)
}

// words appends the texts, copied into one allocation.
func (a arguments) words(texts ...string) arguments {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	buffer := make([]byte, size)
	for _, text := range texts {
		n := copy(buffer, text)
		a, buffer = append(a, buffer[:n:n]), buffer[n:]
	}
	return a
}

// value appends b without copying it.
func (a arguments) value(b []byte) arguments {
	if b == nil {
		b = []byte{}
	}
	return append(a, b)
}

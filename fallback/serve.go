package fallback

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// An Answer is a value, with where it came from.
type Answer[V any] struct {
	Value V
	// Saved says that the answer is a saved one, and not the backend's.
	Saved bool
	// Age is the time since the backend was asked for a saved answer, less
	// the time that its save took to reach the store. Otherwise it is zero.
	Age time.Duration
}

// A question is one call of a wrapped function, in terms that suit every form.
type question[V any] struct {
	// Questions with one id share a backend call, and their jobs replace each other in the queue.
	id    string
	fetch func(context.Context) (V, error)
	// keep encodes the backend's value, or refusal if that is set: one of the AnswerErrors. It does
	// no I/O. An error says why the answer is not saved; a job that comes with it is still run.
	keep func(value V, refusal error, origin saved.Origin) (saved.Job, error)
	// load reads the answer in a job that keep has made, or if that is nil the one in the
	// store. It fails with client.ErrNotFound if there is none.
	load func(context.Context, *client.Client, saved.Job) (recalled[V], error)
}

// keyless is the question for a key that cannot be encoded, which is no reason to withhold the backend's answer.
func keyless[V any](fetch func(context.Context) (V, error), why error) question[V] {
	return question[V]{
		id:    rand.Text(),
		fetch: fetch,
		keep:  func(V, error, saved.Origin) (saved.Job, error) { return nil, why },
		load:  func(context.Context, *client.Client, saved.Job) (recalled[V], error) { return recalled[V]{}, why },
	}
}

// recalled is a saved answer: a value, or one of the AnswerErrors.
type recalled[V any] struct {
	value   V
	refusal error
	age     time.Duration
	// partial is better than no answer, but no reason to spare the backend.
	partial bool
}

// serve answers a question as the state demands.
func serve[V any](ctx context.Context, g *guard, q question[V]) (Answer[V], error) {
	if err := ctx.Err(); err != nil {
		return Answer[V]{}, err
	}
	state := g.State()
	savedFirst := state == Reversed && errorIn(&g.trouble) == nil
	var r *recalled[V]
	if savedFirst {
		if r = recall(ctx, g, q); r != nil && !r.partial {
			return r.serve(g)
		}
		if err := ctx.Err(); err != nil {
			return Answer[V]{}, err
		}
	}
	f, err := board(ctx, g, q)
	if err == nil {
		if !f.wait(ctx) {
			return Answer[V]{}, ctx.Err()
		}
		if err = f.err; !f.failed {
			value, _ := f.value.(V) // fails only for a nil interface
			return Answer[V]{Value: value}, err
		}
	}
	if state != Forced && !savedFirst {
		r = recall(ctx, g, q)
	}
	switch {
	case r != nil:
		return r.serve(g)
	case f == nil && ctx.Err() != nil:
		return Answer[V]{}, ctx.Err()
	default:
		return Answer[V]{}, err
	}
}

func (r *recalled[V]) serve(g *guard) (Answer[V], error) {
	g.emit(Event{Kind: SavedServed, Duration: r.age})
	return Answer[V]{Value: r.value, Saved: true, Age: r.age}, r.refusal
}

// recall returns the saved answer, or nil if none can be had in time.
func recall[V any](ctx context.Context, g *guard, q question[V]) *recalled[V] {
	r, err := load(ctx, g, q)
	if err == nil && r.age < g.retention { // it may have been saved under a longer one
		return &r
	}
	if errors.Is(err, client.ErrNotFound) {
		err = nil
	}
	g.emit(Event{Kind: SavedMissed, Err: err})
	return nil
}

// load prefers an answer that is still queued, since the store has yet to hear of it. Otherwise
// it asks a quorum, and failing that any replica: an answer that lags is better than none.
func load[V any](caller context.Context, g *guard, q question[V]) (recalled[V], error) {
	if queued := g.queue.Latest(q.id); queued != nil {
		return q.load(caller, g.client, queued)
	}
	ctx, cancel := context.WithTimeout(caller, g.storeTimeout)
	defer cancel()
	if err := g.usable(ctx); err != nil {
		if ctx.Err() != nil && caller.Err() == nil {
			g.noteTrouble(ctx.Err())
		}
		return recalled[V]{}, err
	}
	if errorIn(&g.trouble) == nil {
		half, cancel := context.WithTimeout(ctx, g.storeTimeout/2)
		defer cancel()
		r, err := q.load(half, g.client, nil)
		if !transient(err) || caller.Err() != nil {
			return r, err
		}
		g.noteTrouble(err)
	}
	return q.load(ctx, g.client.Stale(), nil)
}

// transient reports whether the store may do better on another try.
func transient(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknownOutcome) || errors.Is(err, context.DeadlineExceeded)
}

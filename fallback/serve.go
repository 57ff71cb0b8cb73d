package fallback

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/saved"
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
	// keep encodes the backend's value, or refusal if that is set: one of the Answers. It does
	// no I/O. An error says why the answer is not saved; a job that comes with it is still run.
	keep func(value V, refusal error, origin saved.Origin) (saved.Job, error)
	// load reads the saved answer. It fails with client.ErrNotFound if there is none.
	load func(context.Context, *client.Client) (recalled[V], error)
}

// recalled is a saved answer: a value, or one of the Answers.
type recalled[V any] struct {
	value   V
	refusal error
	age     time.Duration
}

func (r recalled[V]) answer() (Answer[V], error) {
	return Answer[V]{Value: r.value, Saved: true, Age: r.age}, r.refusal
}

// serve answers a question as the state demands.
func serve[V any](ctx context.Context, g *guard, q question[V]) (Answer[V], error) {
	if err := ctx.Err(); err != nil {
		return Answer[V]{}, err
	}
	state := g.State()
	savedFirst := state == Reversed && errorIn(&g.trouble) == nil
	if savedFirst {
		if r, ok := recall(ctx, g, q); ok {
			return r.answer()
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
		if r, ok := recall(ctx, g, q); ok {
			return r.answer()
		}
	}
	if f == nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return Answer[V]{}, err
}

// recall returns the saved answer, if there is one to be had in time.
func recall[V any](ctx context.Context, g *guard, q question[V]) (recalled[V], bool) {
	r, err := load(ctx, g, q)
	if err == nil && r.age < g.retention { // it may have been saved under a longer one
		g.emit(Event{Kind: SavedServed, Duration: r.age})
		return r, true
	}
	if errors.Is(err, client.ErrNotFound) {
		err = nil
	}
	g.emit(Event{Kind: SavedMissed, Err: err})
	return r, false
}

// load asks a quorum, and failing that any replica: an answer that lags is better than none.
func load[V any](caller context.Context, g *guard, q question[V]) (recalled[V], error) {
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
		r, err := q.load(half, g.client)
		if !transient(err) || caller.Err() != nil {
			return r, err
		}
		g.noteTrouble(err)
	}
	return q.load(ctx, g.client.Stale())
}

// transient reports whether the store may do better on another try.
func transient(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknownOutcome) || errors.Is(err, context.DeadlineExceeded)
}

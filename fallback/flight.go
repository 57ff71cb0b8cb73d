package fallback

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/fallback/breaker"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// maxRunning bounds the goroutines that a backend which ignores its context can hold.
const maxRunning = 10_000

var errCrowded = fmt.Errorf("%d backend calls have not returned yet", maxRunning)

// A flight is one backend call, which all who ask the same question meanwhile share. It belongs
// to none of them: it ends when the backend returns or its time is up, whichever is first.
type flight struct {
	id     string
	pass   breaker.Pass
	origin saved.Origin
	ended  atomic.Bool
	done   chan struct{}
	outcome
}

// An outcome may be read once its flight is done.
type outcome struct {
	value  any // the V of the guard's questions
	err    error
	failed bool
	// An answer has a receipt, or else the reason why it was not queued.
	receipt *saved.Receipt
	unsaved error
}

// wait reports whether the flight was done before ctx ended.
func (f *flight) wait(ctx context.Context) bool {
	select {
	case <-f.done:
		return true
	case <-ctx.Done():
		return isClosed(f.done)
	}
}

// board returns the flight for a question, which it starts if need be and if the breaker allows.
func board[V any](ctx context.Context, g *guard, q question[V]) (f *flight, err error) {
	shared := false
	g.steer(func() {
		if f = g.flights[q.id]; f != nil && g.circuit.State() != breaker.Open && g.circuit.State() != breaker.HalfOpen {
			shared = true
			return
		}
		f, err = g.admit(q.id)
	})
	switch {
	case err != nil:
		return nil, named(g.name, err)
	case shared:
		g.emit(Event{Kind: CallShared})
	default:
		go fly(context.WithoutCancel(ctx), g, f, q)
	}
	return f, nil
}

// admit makes a flight. Its caller holds the lock.
func (g *guard) admit(id string) (*flight, error) {
	if g.flights[id] != nil { // the probe, or one from before the breaker opened
		return nil, ErrOpen
	}
	if g.running >= maxRunning {
		return nil, errCrowded
	}
	now := time.Now()
	pass, ok := g.circuit.Admit(now)
	if !ok {
		return nil, ErrOpen
	}
	g.calls++
	g.running++
	f := &flight{id: id, pass: pass, origin: saved.Origin{Writer: g.writer, Call: g.calls, Began: now}, done: make(chan struct{})}
	g.flights[id] = f
	return f, nil
}

// fly calls the backend. What that returns after its time is up is ignored.
func fly[V any](ctx context.Context, g *guard, f *flight, q question[V]) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	timeOut := func() {
		err := fmt.Errorf("the backend did not answer in %v: %w", g.timeout, context.DeadlineExceeded)
		g.land(f, outcome{err: named(g.name, err), failed: true}, nil)
	}
	defer context.AfterFunc(ctx, timeOut)()

	returned := false
	defer func() {
		g.mu.Lock()
		g.running--
		g.mu.Unlock()
		if !returned { // a panic or runtime.Goexit
			cause := recover()
			g.logger.Error("the backend has panicked", "panic", cause, "stack", string(debug.Stack()))
			g.land(f, outcome{err: named(g.name, fmt.Errorf("the backend has panicked: %v", cause)), failed: true}, nil)
		}
	}()
	value, err := q.fetch(ctx)
	returned = true
	switch {
	case ctx.Err() != nil:
		timeOut()
	case err != nil && g.answerIn(err) == nil:
		g.land(f, outcome{err: err, failed: true}, nil)
	default:
		g.land(f, outcome{value: value, err: err}, func() (saved.Job, error) { return q.keep(value, g.answerIn(err), f.origin) })
	}
}

// land ends a flight, unless it has ended. Its answer is queued before the
// next flight for the same question can start, which keeps them in order.
func (g *guard) land(f *flight, o outcome, keep func() (saved.Job, error)) {
	if f.ended.Swap(true) {
		return
	}
	now := time.Now()
	event := Event{Kind: BackendFailed, Duration: now.Sub(f.origin.Began), Err: o.err}
	if !o.failed {
		event.Kind = BackendAnswered
		o.receipt, o.unsaved = g.enqueue(f.id, keep)
	}
	g.steer(func() {
		delete(g.flights, f.id)
		g.circuit.Report(f.pass, o.failed, now)
	})
	g.emit(event)
	if o.unsaved != nil {
		g.noteDropped(o.unsaved)
	}
	f.outcome = o
	close(f.done)
}

func (g *guard) enqueue(id string, keep func() (saved.Job, error)) (receipt *saved.Receipt, err error) {
	if err := errorIn(&g.refusal); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil { // in a user's codec, on a goroutine where nobody else could recover
			err = fmt.Errorf("encoding the answer has panicked: %v", cause)
		}
	}()
	job, err := keep()
	if job == nil {
		return nil, err
	}
	receipt, refused := g.queue.Put(id, job)
	return receipt, errors.Join(err, refused)
}

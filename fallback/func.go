package fallback

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A Func is a function with a breaker and saved answers. It is safe for concurrent use.
type Func[K, V any] struct {
	*guard
	backend func(context.Context, K) (V, error)
	coder   *coder[K, V]
}

// Wrap returns backend with a fallback, whose answers are saved in the client's namespace.
// All instances that use the same name there share them. A name has 1 to 128 letters,
// digits and characters of "_./-", and begins with a letter or digit.
//
// Wrap does not wait for the store, and fails only for a bad argument or a type that
// cannot be encoded. The Func works in the background until it is closed.
func Wrap[K, V any](c *client.Client, name string, backend func(context.Context, K) (V, error), options ...Option) (*Func[K, V], error) {
	if c == nil || backend == nil {
		return nil, named(name, errors.New("the client or the backend is nil"))
	}
	s, err := newSettings(name, options)
	if err != nil {
		return nil, err
	}
	coder, err := newCoder[K, V](name, s.shaping)
	if err != nil {
		return nil, named(name, err)
	}
	return &Func[K, V]{guard: newGuard(c, name, s, coder.bind), backend: backend, coder: coder}, nil
}

// Get returns the backend's answer or the saved one, as the [State] decides.
//
// If the backend fails and no saved answer can be had, Get returns the backend's error as
// it is. A time-out matches [context.DeadlineExceeded], and a panic becomes an error. If the breaker
// kept the call from the backend, the error matches [ErrOpen]. If ctx ends first Get returns
// its error, while the backend call goes on for its other callers, and to be saved.
//
// A key that cannot be encoded goes to the backend alone, and has no saved answer.
func (f *Func[K, V]) Get(ctx context.Context, key K) (V, error) {
	answer, err := f.Lookup(ctx, key)
	return answer.Value, err
}

// Lookup is Get that also says whether the answer is a saved one, and how old.
// It says so for an error that is one of the [AnswerErrors] too.
func (f *Func[K, V]) Lookup(ctx context.Context, key K) (Answer[V], error) {
	q, err := f.question(key)
	if err != nil {
		q = keyless(func(ctx context.Context) (V, error) { return f.backend(ctx, key) }, err)
	}
	return serve(ctx, f.guard, q)
}

func (f *Func[K, V]) question(key K) (question[V], error) {
	encoded, err := f.coder.key(key)
	if err != nil {
		return question[V]{}, named(f.name, fmt.Errorf("encoding the key: %w", err))
	}
	id := saved.AnswerKey(f.name, encoded)
	return question[V]{
		id:    id,
		fetch: func(ctx context.Context) (V, error) { return f.backend(ctx, key) },
		keep: func(value V, refusal error, origin saved.Origin) (saved.Job, error) {
			answer, err := f.encode(value, refusal)
			return &saved.Save{Key: id, Answer: answer, Origin: origin, Retention: f.retention, Now: time.Now}, err
		},
		load: func(ctx context.Context, c *client.Client, job saved.Job) (recalled[V], error) {
			return f.load(ctx, c, id, job)
		},
	}, nil
}

// encode returns a void answer with any error.
func (f *Func[K, V]) encode(value V, refusal error) (saved.Answer, error) {
	if refusal != nil {
		return saved.Answer{Kind: saved.Refusal, Body: []byte(refusal.Error())}, nil //nolint:nilerr // this error is the answer
	}
	body, err := f.coder.encode(value)
	if err != nil {
		return saved.Answer{Kind: saved.Void}, fmt.Errorf("encoding the answer: %w", err)
	}
	return saved.Answer{Kind: saved.Value, Body: body}, nil
}

func (f *Func[K, V]) load(ctx context.Context, c *client.Client, id string, job saved.Job) (r recalled[V], err error) {
	var answer saved.Answer
	if queued, ok := job.(*saved.Save); ok {
		answer, r.age = queued.Answer, time.Since(queued.Origin.Began)
	} else if answer, r.age, err = saved.Load(ctx, c, id); err != nil {
		return r, err
	}
	switch answer.Kind {
	case saved.Value:
		r.value, err = f.coder.decode(ctx, c, answer.Body)
	case saved.Refusal:
		if r.refusal = f.answerWith(string(answer.Body)); r.refusal == nil {
			err = fmt.Errorf("the saved error %q is not among the AnswerErrors", answer.Body)
		}
	default:
		err = client.ErrNotFound
	}
	return r, err
}

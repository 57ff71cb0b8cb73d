package fallback

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/catalog"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/internal/fallback/timeline"
)

// An Interval holds From, and all that is after it and before To. It must not be empty.
type Interval struct {
	From, To time.Time
}

// inUTC also drops monotonic readings, which would be compared in place of the instants.
func (v Interval) inUTC() timeline.Interval {
	return timeline.Interval{From: v.From.UTC(), To: v.To.UTC()}
}

func (v Interval) check() error {
	if v.inUTC().Empty() {
		return fmt.Errorf("the interval's end, %v, is not after its start, %v", v.To.UTC(), v.From.UTC())
	}
	return nil
}

// An Item is a value with its time. Several may have the same.
type Item[V any] struct {
	At    time.Time
	Value V
}

// A History is the items of an interval, with where they came from.
type History[V any] struct {
	// Items are in order of time, and then in the backend's order. Their times are in UTC.
	// The slice is the caller's own, but what its values refer to may be shared.
	Items []Item[V]
	// Gaps are the parts of the interval that no saved answer covers, in order and in UTC.
	// There may be items in them. The backend's own answer has none.
	Gaps []Interval
	// Saved and Age are as in an [Answer]. Age is that of the oldest part.
	Saved bool
	Age   time.Duration
}

// Complete reports whether the items cover the whole interval.
func (h History[V]) Complete() bool { return len(h.Gaps) == 0 }

// A Series is a [Func] whose answers are the items of an interval, such as one user's orders
// in March. It can answer for any interval from the answers that it has saved for others.
// It is safe for concurrent use.
type Series[K, V any] struct {
	*guard
	backend func(context.Context, K, Interval) ([]Item[V], error)
	coder   *coder[K, V]
	turns   *turns
}

// WrapSeries is [Wrap] for a backend that lists a key's items in an interval. It must list all
// of them, in any order: a saved item that it leaves out is taken to be deleted. Any that it lists
// from outside the interval are ignored.
func WrapSeries[K, V any](c *client.Client, name string, backend func(context.Context, K, Interval) ([]Item[V], error), options ...Option) (*Series[K, V], error) {
	if c == nil || backend == nil {
		return nil, named(name, errors.New("the client or the backend is nil"))
	}
	s, err := newSettings(name, options)
	if err != nil {
		return nil, err
	}
	coder, err := coderOf[K, V](name, catalog.Series, s.shaping)
	if err != nil {
		return nil, named(name, err)
	}
	return &Series[K, V]{guard: newGuard(c, name, s, coder.bind), backend: backend, coder: coder, turns: newTurns()}, nil
}

// Query returns the backend's items or the saved ones, as the [State] decides, and fails as [Func.Get] does.
//
// Saved items may cover only a part of the interval, which is no error: see [History.Complete].
// In [Reversed] the backend is then asked for the whole interval first.
func (s *Series[K, V]) Query(ctx context.Context, key K, interval Interval) (History[V], error) {
	if err := interval.check(); err != nil {
		return History[V]{}, named(s.name, err)
	}
	q, err := s.question(key, interval)
	if err != nil {
		q = keyless(s.fetch(key, interval), err)
	}
	answer, err := serve(ctx, s.guard, q)
	if !answer.Saved {
		answer.Value.Items = slices.Clone(answer.Value.Items) // others may share the backend call
	}
	answer.Value.Saved, answer.Value.Age = answer.Saved, answer.Age
	return answer.Value, err
}

// Warm is [Func.Warm] for one interval of each key. Only a Warm with the same bounds resumes it.
func (s *Series[K, V]) Warm(ctx context.Context, keys []K, interval Interval, perSecond float64) (failed []K, err error) {
	if err := interval.check(); err != nil {
		return nil, named(s.name, err)
	}
	places, err := warm(ctx, s.guard, len(keys), func(i int) (question[History[V]], error) { return s.question(keys[i], interval) }, perSecond)
	for _, i := range places {
		failed = append(failed, keys[i])
	}
	return failed, err
}

func (s *Series[K, V]) question(key K, asked Interval) (q question[History[V]], err error) {
	interval := asked.inUTC()
	encoded, err := s.coder.key(key)
	if err != nil {
		return q, named(s.name, fmt.Errorf("encoding the key: %w", err))
	}
	stored := saved.SeriesKey(s.name, encoded)
	id := string(interval.Append(nil)) + stored
	return question[History[V]]{
		id:    id,
		fetch: s.fetch(key, asked),
		keep: func(h History[V], refusal error, origin saved.Origin) (saved.Job, error) {
			answer, err := s.encode(h.Items, refusal)
			answer.Interval = interval
			return seriesSave{&timeline.Save{Key: stored, Answer: answer, Origin: origin, Retention: s.retention, Now: time.Now}, s.turns}, err
		},
		load: func(ctx context.Context, c *client.Client, job saved.Job) (recalled[History[V]], error) {
			if queued, ok := job.(seriesSave); ok {
				return s.assemble(ctx, c, interval, []timeline.Piece{{Answer: queued.Answer, Age: time.Since(queued.Origin.Began)}})
			}
			pieces, err := timeline.Load(ctx, c, stored, interval)
			if err != nil {
				return recalled[History[V]]{}, err
			}
			return s.assemble(ctx, c, interval, pieces)
		},
	}, nil
}

// fetch asks the backend, and makes its items look as they will when they have been saved.
func (s *Series[K, V]) fetch(key K, interval Interval) func(context.Context) (History[V], error) {
	return func(ctx context.Context) (h History[V], err error) {
		items, err := s.backend(ctx, key, interval)
		wanted := interval.inUTC()
		for _, item := range items {
			if item.At = item.At.UTC(); wanted.Holds(item.At) {
				h.Items = append(h.Items, item)
			}
		}
		slices.SortStableFunc(h.Items, func(a, b Item[V]) int { return a.At.Compare(b.At) })
		return h, err
	}
}

package fallback

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

const (
	minWarmRate, maxWarmRate = 0.001, 1e6
	// maxWarming is how many keys a warm-up asks for or saves at once.
	maxWarming = 256
	// maxWarmFailures bounds the stored progress, which lists them.
	maxWarmFailures = 10_000
	recordInterval  = time.Second
	// warmPause is how often a warm-up looks whether the breaker lets it go on.
	warmPause = 100 * time.Millisecond
)

// Warm asks the backend for each key in turn and saves its answer, at perSecond keys a
// second, from 0.001 to a million. It waits while the breaker is open or the store is down,
// and returns once every answer is in the store.
//
// It records its progress there once a second, and when ctx ends. A later Warm of the same
// list, in any instance, goes on from that point. Once a list has been walked to its end, or its
// first answers are past their retention, the next Warm starts at the front.
//
// Keys that fail are passed over, and returned with an error that wraps one of theirs. After
// 10,000 of them Warm stops. One that resumes tries them again.
func (f *Func[K, V]) Warm(ctx context.Context, keys []K, perSecond float64) (failed []K, err error) {
	places, err := warm(ctx, f.guard, len(keys), func(i int) (question[V], error) { return f.question(keys[i]) }, perSecond)
	for _, i := range places {
		failed = append(failed, keys[i])
	}
	return failed, err
}

// A warmUp is one walk through a list of questions.
type warmUp struct {
	*guard
	key  string // of the stored progress
	pace *rate.Limiter

	tally sync.Mutex
	next  int
	// owed has the places before next that are not saved, each with its error if it has failed.
	owed     map[int]error
	failures int
}

// warm asks n questions, and returns the places of those that have failed.
func warm[V any](ctx context.Context, g *guard, n int, at func(int) (question[V], error), perSecond float64) ([]int, error) {
	if !(minWarmRate <= perSecond && perSecond <= maxWarmRate) {
		return nil, named(g.name, fmt.Errorf("a rate of %v keys a second is not between 0.001 and a million", perSecond))
	}
	list := sha256.New()
	for i := range n {
		q, err := at(i)
		if err != nil {
			return nil, err
		}
		list.Write(codec.AppendBytes(nil, q.id))
	}
	// Timers are coarse, so a high rate needs to catch up: by a hundredth of a second at most.
	w := &warmUp{guard: g, key: saved.ProgressKey(g.name, list.Sum(nil)), pace: rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond/100)))}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.life, func() { cancel(saved.ErrClosed) })()
	if err := w.begin(ctx, n); err != nil {
		return nil, named(g.name, fmt.Errorf("beginning a warm-up: %w", cmp.Or(context.Cause(ctx), err)))
	}

	recording, stopRecording := context.WithCancel(ctx)
	var recorder sync.WaitGroup
	recorder.Go(func() { w.keepRecording(recording) })
	whole := w.walk(ctx, n, func(i int) (*flight, error) {
		q, _ := at(i) // it has succeeded above
		return board(ctx, g, q)
	})
	stopRecording()
	recorder.Wait()
	return w.end(ctx, whole)
}

func (w *warmUp) begin(ctx context.Context, n int) error {
	if err := w.usable(ctx); err != nil {
		return err
	}
	return persist(ctx, func(ctx context.Context) error {
		progress, err := saved.BeginProgress(ctx, w.client, w.key, n, w.retention)
		w.next, w.owed = progress.Next, map[int]error{}
		for _, i := range progress.Owed {
			w.owed[i] = nil
		}
		return err
	})
}

// walk asks for what is owed and then for the rest, and reports whether it has got to the end.
func (w *warmUp) walk(ctx context.Context, n int, ask func(int) (*flight, error)) bool {
	var warming sync.WaitGroup
	defer warming.Wait()
	seats := make(chan struct{}, maxWarming)
	visit := func(i int) bool {
		seats <- struct{}{} // those who hold one end with ctx
		f := w.start(ctx, i, ask)
		if f != nil {
			warming.Go(func() {
				w.settle(ctx, i, f)
				<-seats
			})
		}
		return f != nil
	}
	progress := w.progress()
	for _, i := range progress.Owed {
		if !visit(i) {
			return false
		}
	}
	for i := progress.Next; i < n; i++ {
		if !visit(i) {
			return false
		}
	}
	return true
}

// start waits for its turn and for the breaker, and returns nil if the walk must stop.
func (w *warmUp) start(ctx context.Context, i int, ask func(int) (*flight, error)) *flight {
	w.tally.Lock()
	w.owed[i], w.next = nil, max(w.next, i+1)
	hopeless := w.failures >= maxWarmFailures
	w.tally.Unlock()
	for !hopeless {
		if host.Sleep(ctx, host.Real{}, w.pace.Reserve().Delay()); ctx.Err() != nil {
			break
		}
		if f, err := ask(i); err == nil {
			return f
		}
		host.Sleep(ctx, host.Real{}, warmPause)
	}
	return nil
}

// settle waits until a flight's answer is in the store, or never will be.
func (w *warmUp) settle(ctx context.Context, i int, f *flight) {
	if !f.wait(ctx) {
		return
	}
	err := f.unsaved
	if f.failed {
		err = f.err
	} else if err == nil && f.receipt != nil {
		err = f.receipt.Wait(ctx)
	}
	w.tally.Lock()
	defer w.tally.Unlock()
	if err == nil {
		delete(w.owed, i)
	} else if ctx.Err() == nil {
		w.owed[i] = err
		w.failures++
	}
}

func (w *warmUp) progress() saved.Progress {
	w.tally.Lock()
	defer w.tally.Unlock()
	return saved.Progress{Next: w.next, Owed: slices.Sorted(maps.Keys(w.owed))}
}

func (w *warmUp) keepRecording(ctx context.Context) {
	for host.Sleep(ctx, host.Real{}, recordInterval); ctx.Err() == nil; host.Sleep(ctx, host.Real{}, recordInterval) {
		try, cancel := context.WithTimeout(ctx, backgroundTimeout)
		_ = w.progress().Record(try, w.client, w.key) // a lost record only makes a later walk repeat some keys
		cancel()
	}
}

// end forgets a walk that is complete, and records any other.
func (w *warmUp) end(ctx context.Context, whole bool) (failed []int, err error) {
	progress := w.progress()
	for _, i := range progress.Owed {
		if w.owed[i] != nil {
			failed, err = append(failed, i), cmp.Or(err, w.owed[i])
		}
	}
	if err != nil {
		err = fmt.Errorf("%d keys have failed, the first with: %w", len(failed), err)
	}
	if whole && ctx.Err() == nil {
		err = cmp.Or(err, persist(ctx, func(ctx context.Context) error {
			_, err := w.client.Key(w.key).Delete().Run(ctx)
			return err
		}))
	} else {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.storeTimeout)
		defer cancel()
		_ = progress.Record(last, w.client, w.key) // as in keepRecording
		err = fmt.Errorf("stopped after %d keys: %w", progress.Next-len(progress.Owed), cmp.Or(context.Cause(ctx), err))
	}
	if err != nil {
		return failed, named(w.name, fmt.Errorf("warming up: %w", err))
	}
	return nil, nil
}

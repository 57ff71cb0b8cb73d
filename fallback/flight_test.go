package fallback_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

func TestASharedCallOutlivesItsFirstCaller(t *testing.T) {
	type trace struct{}
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(1))
		f.does(func(ctx context.Context, _ string) (string, error) {
			time.Sleep(time.Second / 2)
			return fmt.Sprint(ctx.Value(trace{})), ctx.Err()
		})
		impatient, cancel := context.WithTimeout(context.WithValue(t.Context(), trace{}, "traced"), time.Millisecond)
		defer cancel()
		f.expectWithin(impatient, "k", lookup{err: context.DeadlineExceeded, took: time.Millisecond})
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { f.expectWithin(t.Context(), "k", lookup{value: "traced", took: 499 * time.Millisecond}) })
		}
		callers.Wait()
		f.expectWithin(impatient, "other", lookup{err: context.DeadlineExceeded})
		f.expectCalls(1)
		f.expectState(fallback.Closed)
		if shared := f.heard(fallback.CallShared); len(shared) != 10 {
			t.Errorf("%d callers shared", len(shared))
		}
	})
}

func TestAProbeOutlivesItsCallerAndIsSaved(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(1))
		f.fails(errOutage)
		f.expect("k", lookup{err: errOutage})
		elapse(time.Second)
		ctx, cancel := context.WithCancel(t.Context())
		f.does(func(context.Context, string) (string, error) {
			cancel()
			time.Sleep(time.Millisecond)
			return "probed", nil
		})
		f.expectWithin(ctx, "k", lookup{err: context.Canceled})
		elapse(time.Millisecond)
		f.expectState(fallback.Closed)
		f.fails(errOutage)
		f.expect("k", lookup{value: "probed", saved: true, age: time.Millisecond})
	})
}

func TestABackendThatIgnoresItsContextTimesOut(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Timeout(2*time.Second))
		f.takes(time.Minute, "late", nil)
		f.expect("k", lookup{err: context.DeadlineExceeded, took: 2 * time.Second})
		f.says("timely")
		f.expect("k", lookup{value: "timely"})
		elapse(time.Minute)
		f.does(func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			return "cut short", nil
		})
		f.expect("k", lookup{value: "timely", saved: true, age: 62 * time.Second, took: 2 * time.Second})
	})
}

func TestABackendCannotHoldGoroutinesWithoutEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Timeout(time.Millisecond))
		switchTo(t, s, fallback.Forced)
		f.takes(time.Minute, "late", nil)
		var err error
		for i := range 10_001 {
			_, err = f.Get(t.Context(), strconv.Itoa(i))
		}
		if f.expectCalls(10_000); !strings.Contains(err.Error(), "have not returned") {
			t.Errorf("got %v", err)
		}
		elapse(time.Minute)
		f.says("again")
		f.expect("k", lookup{value: "again"})
	})
}

func TestAPanicIsAFailure(t *testing.T) {
	for _, crash := range []func(){func() { panic("boom") }, runtime.Goexit} {
		inBubble(t, func(t *testing.T, s *flaky) {
			f := wrap(t, s, fallback.Threshold(2))
			f.expect("k", lookup{value: "first"})
			f.does(func(context.Context, string) (string, error) {
				crash()
				return "", nil
			})
			f.expect("k", lookup{value: "first", saved: true})
			if _, err := f.Get(t.Context(), "unsaved"); err == nil || !strings.Contains(err.Error(), "panicked") {
				t.Errorf("got %v", err)
			}
			f.expectState(fallback.Open)
		})
	}
}

// Callers, a failing backend, a troubled store and an operator, all at once.
func TestUnderAllTroublesAKeyHasOneCallAtATimeAndKeepsItsLastAnswer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(3), fallback.Cooldown(10*time.Millisecond, time.Second))
		var mu sync.Mutex
		busy, last, calls := map[string]bool{}, map[string]string{}, 0
		f.does(func(_ context.Context, key string) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			if busy[key] {
				t.Errorf("two calls for %s", key)
			}
			calls++
			call := calls
			busy[key] = true
			mu.Unlock()
			time.Sleep(time.Duration(call%7) * time.Millisecond)
			mu.Lock()
			if busy[key] = false; call%5 < 2 {
				return "", errOutage
			}
			last[key] = fmt.Sprint(key, "/", call)
			return last[key], nil
		})
		var callers sync.WaitGroup
		for seed := range uint64(8) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 300 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(r.IntN(20))*time.Millisecond)
					key := strconv.Itoa(r.IntN(4))
					if value, err := f.Get(ctx, key); err == nil && !strings.HasPrefix(value, key+"/") {
						t.Errorf("got %q for %s", value, key)
					}
					cancel()
					time.Sleep(time.Duration(r.IntN(50)) * time.Millisecond)
				}
			})
		}
		for _, state := range []fallback.State{fallback.Reversed, fallback.Open, fallback.Forced, fallback.Closed} {
			switchTo(t, s, state)
			s.suffer(fault{delay: 300 * time.Millisecond})
			elapse(time.Second)
			s.suffer(fault{})
		}
		callers.Wait()
		must(t, f.Close(t.Context()))

		switchTo(t, s, fallback.Open)
		next := wrap(t, s)
		for _, key := range numbers(4) {
			if got, err := next.Get(t.Context(), key); got != last[key] || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, last[key])
			}
		}
	})
}

package fallback_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

func numbers(n int) (keys []string) {
	for i := range n {
		keys = append(keys, strconv.Itoa(i))
	}
	return keys
}

// warmFor warms ten keys a second, and stops after d.
func (in *instance) warmFor(d time.Duration, keys []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(in.t.Context(), d)
	defer cancel()
	return in.Warm(ctx, keys, 10)
}

func (in *instance) expectWarmed(keys, asked []string) {
	in.t.Helper()
	in.calls()
	if failed, err := in.warmFor(time.Hour, keys); err != nil {
		in.t.Errorf("%v have failed: %v", failed, err)
	}
	if got := in.calls(); !slices.Equal(got, asked) {
		in.t.Errorf("asked for %v, want %v", got, asked)
	}
}

func TestWarmKeepsItsRateThoughTheBackendIsSlow(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, keys, began := wrap(t, s), numbers(50), time.Now()
		f.takes(900*time.Millisecond, "warm", nil)
		f.expectWarmed(keys, keys)
		if took, done := time.Since(began), len(f.heard(fallback.SaveDone)); took.Round(time.Millisecond) != 5800*time.Millisecond || done != 50 {
			t.Errorf("saved %d in %v", done, took)
		}
		f.expectWarmed(keys, keys)
	})
}

func TestWarmResumesInAnotherInstance(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, keys := wrap(t, s), numbers(50)
		f.does(func(_ context.Context, key string) (string, error) {
			if key == "3" {
				return "", errOutage
			}
			return "warm", nil
		})
		if failed, err := f.warmFor(1950*time.Millisecond, keys); !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(failed, []string{"3"}) {
			t.Errorf("%v have failed: %v", failed, err)
		}
		next := wrap(t, s)
		next.expectWarmed(keys[:49], keys[:49]) // another list
		next.expectWarmed(keys, append([]string{"3"}, keys[20:]...))
	})
}

func TestWarmSkipsNothingThatWasNotSaved(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, keys := wrap(t, s), numbers(50)
		time.AfterFunc(2550*time.Millisecond, func() { s.suffer(unreachable) })
		time.AfterFunc(4*time.Second, func() { _ = f.Close(ended()) })
		if _, err := f.warmFor(time.Hour, keys); err == nil {
			t.Error("no error")
		}
		s.suffer(fault{})
		next := wrap(t, s)
		_, err := next.warmFor(time.Hour, keys)
		must(t, err)
		// The last record was made at two seconds, just before or after a call.
		if asked := next.calls(); !slices.Equal(asked, keys[20:]) && !slices.Equal(asked, keys[21:]) {
			t.Errorf("asked for %v", asked)
		}
	})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestWarmStartsAgainOnceItsAnswersHaveExpired(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, keys := wrap(t, s, fallback.Retention(time.Minute)), numbers(50)
		for range 2 {
			if _, err := f.warmFor(time.Second, keys); err == nil {
				t.Error("no error")
			}
			elapse(30 * time.Second)
		}
		f.expectWarmed(keys, keys)
	})
}

func TestWarmWaitsWhileTheBreakerIsOpenAndReturnsWhatFailed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, keys := wrap(t, s, fallback.Threshold(2), fallback.Cooldown(10*time.Second, time.Minute), fallback.AnswerErrors(errGone)), numbers(10)
		f.fails(errOutage)
		time.AfterFunc(5*time.Second, func() { f.fails(errGone) })
		if failed, err := f.warmFor(time.Hour, keys); !errors.Is(err, errOutage) || !slices.Equal(failed, keys[:2]) {
			t.Errorf("%v have failed: %v", failed, err)
		}
		f.expectCalls(10)
		f.expectWarmed(keys, keys)
	})
}

func TestWarmGivesUpOnABackendThatOnlyFails(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		switchTo(t, s, fallback.Forced)
		f.fails(errOutage)
		if failed, err := f.Warm(t.Context(), numbers(11_000), 10_000); !errors.Is(err, errOutage) || len(failed) < 10_000 || len(failed) > 10_256 {
			t.Errorf("%d have failed: %v", len(failed), err)
		}
	})
}

func TestWarmRefusesABadRate(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		for _, perSecond := range []float64{0, -1, math.NaN(), math.Inf(1)} {
			if _, err := f.Warm(t.Context(), numbers(1), perSecond); err == nil {
				t.Errorf("%v was taken", perSecond)
			}
		}
	})
}

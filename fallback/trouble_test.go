package fallback_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/fallback"
)

func TestAStoreThatIsDownFromTheStartDelaysNothingAndCatchesUp(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		s.suffer(unreachable)
		f := wrap(t, s)
		f.expect("k", lookup{value: "first"})
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
		defer cancel()
		if err := f.Ready(ctx); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
		f.expect("k", lookup{value: "first"})

		s.suffer(fault{})
		elapse(10 * time.Second)
		must(t, f.Ready(t.Context()))
		other := wrap(t, s)
		other.fails(errOutage)
		other.expect("k", lookup{value: "first", saved: true, age: 10 * time.Second})
	})
}

func TestWithoutTheStoreAQueuedAnswerIsServedAndOtherwiseTheBackendsError(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		s.suffer(unreachable)
		f.expect("k", lookup{value: "first"})
		elapse(time.Minute)
		f.fails(errOutage)
		f.expect("k", lookup{value: "first", saved: true, age: time.Minute})
		f.expect("unsaved", lookup{err: errOutage, took: time.Second / 2})
		if len(f.heard(fallback.StoreFailed)) == 0 || !errors.Is(f.heard(fallback.SavedMissed)[0].Err, client.ErrUnavailable) {
			t.Errorf("the hook did not hear of the store: %v", f.events)
		}
	})
}

func TestAnAnswerThatWasHeldUpYieldsToANewerOne(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		cutOff := wrap(t, s)
		s.suffer(unreachable)
		cutOff.expect("k", lookup{value: "first"})
		elapse(time.Second / 2)
		s.suffer(fault{})
		f := wrap(t, s)
		f.says("second")
		f.expect("k", lookup{value: "second"})
		elapse(10 * time.Second)
		must(t, cutOff.Close(t.Context()))
		f.fails(errOutage)
		f.expect("k", lookup{value: "second", saved: true, age: 10 * time.Second})
	})
}

func TestSavedAnswersNeedNoQuorum(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		f.expect("k", lookup{value: "first"})
		s.suffer(fault{noQuorum: true})
		f.fails(errOutage)
		f.expect("k", lookup{value: "first", saved: true, age: time.Second / 4, took: time.Second / 4})
		f.expect("k", lookup{value: "first", saved: true, age: time.Second / 4})
	})
}

func TestReversedWaitsForATroubledStoreOnlyOnce(t *testing.T) {
	for _, trouble := range []fault{unreachable, {delay: 600 * time.Millisecond}} {
		inBubble(t, func(t *testing.T, s *flaky) {
			f := wrap(t, s)
			switchTo(t, s, fallback.Reversed)
			s.suffer(trouble)
			f.expect("k", lookup{value: "first", took: time.Second / 2})
			for range 10 {
				f.expect("k", lookup{value: "first"})
				elapse(time.Second)
			}
			s.suffer(fault{})
			elapse(10 * time.Second)
			if answer, err := f.Lookup(t.Context(), "k"); !answer.Saved {
				t.Errorf("got %v, %v from a store that has recovered", answer, err)
			}
		})
	}
}

func TestCloseWaitsForCallsAndSaves(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		s.suffer(fault{delay: 100 * time.Millisecond})
		for i := range 200 {
			f.expect(strconv.Itoa(i), lookup{value: "first"})
		}
		f.takes(900*time.Millisecond, "slow", nil)
		go f.expectWithin(t.Context(), "slow", lookup{value: "slow", took: 900 * time.Millisecond})
		elapse(0)
		must(t, f.Close(t.Context()))
		must(t, f.Close(t.Context()))
		if done := f.heard(fallback.SaveDone); len(done) != 201 {
			t.Errorf("%d answers were saved", len(done))
		}
		f.says("afterwards")
		f.expect("k", lookup{value: "afterwards"})
	})
}

func TestAFullQueueDropsAnswersAndCloseGivesUpInTime(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		s.suffer(unreachable)
		for i := range 10_001 {
			f.expectWithin(t.Context(), strconv.Itoa(i), lookup{value: "first"})
		}
		if dropped := f.heard(fallback.SaveDropped); len(dropped) != 1 || !strings.Contains(dropped[0].Err.Error(), "is full") {
			t.Errorf("got %v", dropped)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if err := f.Close(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "10000 answers") || time.Since(began) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestASaveThatTheStoreRefusesIsDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		must(t, s.SetQuota(1).Run(t.Context()))
		f.expect("k", lookup{value: "first"})
		if dropped := f.heard(fallback.SaveDropped); len(dropped) != 1 || !errors.Is(dropped[0].Err, client.ErrQuota) {
			t.Errorf("got %v", dropped)
		}
	})
}

func TestADisabledFunctionOnlyAsksItsBackend(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		counts, err := fallback.Wrap(s.Client, "f", func(context.Context, string) ([]int, error) { return nil, nil })
		must(t, err)
		must(t, errors.Join(counts.Ready(t.Context()), counts.Close(t.Context())))

		f := wrap(t, s)
		if err := f.Ready(t.Context()); !errors.Is(err, fallback.ErrIncompatible) {
			t.Errorf("got %v", err)
		}
		f.expect("k", lookup{value: "first"})
		f.fails(errOutage)
		f.expect("k", lookup{err: errOutage})
		s.expectNoAnswers(t)

		must(t, s.Flush().Run(t.Context()))
		elapse(time.Minute)
		must(t, f.Ready(t.Context()))
	})
}

func TestAFunctionOutlivesAFlush(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		switchTo(t, s, fallback.Open)
		before, err := s.Len().Run(t.Context())
		must(t, errors.Join(err, s.Flush().Run(t.Context())))
		elapse(time.Minute)
		f.expectState(fallback.Closed)
		if after, err := s.Len().Run(t.Context()); after != before {
			t.Errorf("%d of %d keys are back: %v", after, before, err)
		}
	})
}

func TestANewVersionReadsFromAStoreThatIsTooFullForItsShape(t *testing.T) {
	type before struct{ Name string }
	type after struct{ Name, Town string }
	inBubble(t, func(t *testing.T, s *flaky) {
		older := launch[before](t, s, "f")
		older.saves(before{"ada"})
		must(t, older.Close(t.Context()))
		_, err := s.Key("fallback:functions").Delete().Run(t.Context())
		must(t, err)
		must(t, s.SetQuota(1).Run(t.Context()))
		newer := launch[after](t, s, "f")
		newer.recalls(after{Name: "ada"})

		must(t, s.SetQuota(1<<20).Run(t.Context()))
		elapse(time.Second)
		newer.saves(after{"bob", "Bath"})
		launch[before](t, s, "f").recalls(before{"bob"})
	})
}

func TestQueuedAnswersAreServedBeforeTheStoreWasEverReached(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		s.suffer(unreachable)
		f, d := wrap(t, s), openDiary(t, s)
		f.expect("k", lookup{value: "first"})
		d.lists("a", 2).shows(1, 3, "2:a")
		f.fails(errOutage)
		f.expect("k", lookup{value: "first", saved: true})
		d.fails(errOutage).shows(1, 3, "2:a age:0s")
		f.expect("unsaved", lookup{err: errOutage, took: time.Second / 2})
	})
}

func TestDroppedAnswersAreLoggedOnceAMinute(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		var log strings.Builder
		f, err := fallback.Wrap(s.Client, "f", func(context.Context, int) (any, error) { return 1.5, nil },
			fallback.Variant[any, string]("text"), fallback.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		must(t, err)
		for key := range 90 {
			_, err := f.Get(t.Context(), key)
			must(t, err)
			elapse(time.Second)
		}
		must(t, f.Close(t.Context()))
		if strings.Count(log.String(), "float64 is not registered") != 2 {
			t.Errorf("the log has:\n%s", &log)
		}
	})
}

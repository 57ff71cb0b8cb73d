package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

func TestAnErrorThatIsAnAnswerReplacesTheValue(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, unaware := wrap(t, s, fallback.AnswerErrors(errGone), fallback.Threshold(1)), wrap(t, s)
		f.expect("k", lookup{value: "first"})
		detailed := fmt.Errorf("k: %w", errGone)
		f.fails(detailed)
		f.expect("k", lookup{err: detailed})
		f.expectState(fallback.Closed)

		elapse(time.Second)
		f.fails(errOutage)
		f.expect("k", lookup{err: errGone, saved: true, age: time.Second})
		unaware.fails(errOutage)
		unaware.expect("k", lookup{err: errOutage})
	})
}

func TestAnAnswerThatIsTooLargeHidesTheOlderOne(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		f.expect("k", lookup{value: "first"})
		f.says(strings.Repeat("x", 4<<20+1))
		if value, err := f.Get(t.Context(), "k"); len(value) != 4<<20+1 {
			t.Fatal(err)
		}
		elapse(0)
		f.fails(errOutage)
		f.expect("k", lookup{err: errOutage})
		if dropped := f.heard(fallback.SaveDropped); len(dropped) != 1 || !strings.Contains(dropped[0].Err.Error(), "4 MiB") {
			t.Errorf("got %v", dropped)
		}
	})
}

func TestAKeyThatIsTooLongIsOnlyNotSaved(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f, long, tooLong := wrap(t, s), strings.Repeat("k", 4000), strings.Repeat("k", 5000)
		f.expect(long, lookup{value: "first"})
		f.expect(tooLong, lookup{value: "first"})
		f.fails(errOutage)
		f.expect(long, lookup{value: "first", saved: true})
		f.expect(long+"k", lookup{err: errOutage})
		f.expect(tooLong, lookup{err: errOutage})
		if dropped := f.heard(fallback.SaveDropped); len(dropped) != 1 || !strings.Contains(dropped[0].Err.Error(), "4 KiB") {
			t.Errorf("got %v", dropped)
		}
	})
}

func TestAnAnswerLastsForItsRetention(t *testing.T) {
	for _, retention := range []time.Duration{time.Minute, 500 * 24 * time.Hour} {
		inBubble(t, func(t *testing.T, s *flaky) {
			f := wrap(t, s, fallback.Retention(retention))
			f.takes(time.Second/2, "first", nil)
			f.expect("k", lookup{value: "first", took: time.Second / 2})
			f.fails(errOutage)
			s.suffer(fault{ahead: retention - time.Second})
			f.expect("k", lookup{value: "first", saved: true, age: retention - time.Second/2})
			elapse(time.Second)
			f.expect("k", lookup{err: errOutage})
			s.expectNoAnswers(t)
		})
	}
}

func TestAShorterRetentionAppliesToWhatIsSavedAlready(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		wrap(t, s).expect("k", lookup{value: "first"})
		f := wrap(t, s, fallback.Retention(time.Minute))
		f.fails(errOutage)
		elapse(59 * time.Second)
		f.expect("k", lookup{value: "first", saved: true, age: 59 * time.Second})
		elapse(time.Second)
		f.expect("k", lookup{err: errOutage})
	})
}

func TestTheCallThatBeganLastWinsWhicheverEndsLast(t *testing.T) {
	for _, olderTakes := range []time.Duration{20 * time.Millisecond, 900 * time.Millisecond} {
		inBubble(t, func(t *testing.T, s *flaky) {
			s.suffer(fault{ahead: -1000 * time.Hour})
			older, newer := wrap(t, s), wrap(t, s)
			older.takes(olderTakes, "older", nil)
			newer.takes(90*time.Millisecond, "newer", nil)
			var calls sync.WaitGroup
			calls.Go(func() { older.expectWithin(t.Context(), "k", lookup{value: "older", took: olderTakes}) })
			elapse(10 * time.Millisecond)
			newer.expect("k", lookup{value: "newer", took: 90 * time.Millisecond})
			elapse(900 * time.Millisecond)
			calls.Wait()
			older.fails(errOutage)
			older.expect("k", lookup{value: "newer", saved: true, age: 990 * time.Millisecond})
		})
	}
}

func TestWrapNamesEveryBadSetting(t *testing.T) {
	_, err := fallback.Wrap(newStore().Client, "a:b", new(backend).fetch,
		fallback.Timeout(5), fallback.StoreTimeout(-1), fallback.Threshold(0), fallback.Cooldown(time.Minute, time.Second),
		fallback.Retention(501*24*time.Hour), fallback.AnswerErrors(nil, errGone, errors.New(errGone.Error())), fallback.Hook(nil), fallback.Logger(nil))
	for _, problem := range []string{"a name", "a Timeout", "StoreTimeout", "Threshold", "Cooldown", "Retention", "AnswerErrors is nil", "two of the AnswerErrors", "Hook", "Logger"} {
		if err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("no word of %s in: %v", problem, err)
		}
	}
	if _, err := fallback.Wrap(nil, "f", func(context.Context, int) (int, error) { return 0, nil }); err == nil {
		t.Error("a nil client was taken")
	}
}

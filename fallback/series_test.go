package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

func onDay(n int) time.Time { return time.Date(2025, 3, n, 0, 0, 0, 0, time.UTC) }

func days(from, to int) fallback.Interval { return fallback.Interval{From: onDay(from), To: onDay(to)} }

// A diary is a series with its backend, which ignores the interval.
type diary struct {
	*fallback.Series[float64, any]
	t *testing.T

	mu    sync.Mutex
	items []fallback.Item[any]
	err   error
	delay time.Duration
}

func openDiary(t *testing.T, s *flaky, options ...fallback.Option) *diary {
	t.Helper()
	d := &diary{t: t}
	var err error
	d.Series, err = fallback.WrapSeries(s.Client, "d", func(context.Context, float64, fallback.Interval) ([]fallback.Item[any], error) {
		d.mu.Lock()
		items, err, delay := d.items, d.err, d.delay
		d.mu.Unlock()
		time.Sleep(delay)
		return items, err
	}, append(options, fallback.Variant[any, string]("text"), fallback.AnswerErrors(errGone), fallback.Threshold(100), fallback.Logger(slog.New(slog.DiscardHandler)))...)
	must(t, err)
	t.Cleanup(func() { _ = d.Close(t.Context()) })
	synctest.Wait()
	return d
}

// lists gives the backend an item with the value on each of the days.
func (d *diary) lists(value any, on ...int) *diary {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.items, d.err = nil, nil
	for _, n := range on {
		d.items = append(d.items, fallback.Item[any]{At: onDay(n).In(time.FixedZone("", 3600)), Value: value})
	}
	return d
}

func (d *diary) fails(err error) *diary {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.items, d.err = nil, err
	return d
}

// shows queries the days, compares a summary of the result, and lets the background catch up.
func (d *diary) shows(from, to int, want string) {
	d.t.Helper()
	h, err := d.Query(d.t.Context(), 1, days(from, to))
	var words []string
	for _, item := range h.Items {
		if words = append(words, fmt.Sprintf("%d:%.3v", item.At.Day(), item.Value)); item.At.Location() != time.UTC {
			d.t.Errorf("%v is not in UTC", item.At)
		}
	}
	for _, gap := range h.Gaps {
		words = append(words, fmt.Sprintf("gap:%d-%d", gap.From.Day(), gap.To.Day()))
	}
	if h.Saved {
		words = append(words, "age:"+h.Age.String())
	}
	if err != nil {
		words = append(words, err.Error())
	}
	if got := strings.Join(words, " "); got != want || h.Complete() == strings.Contains(want, "gap") {
		d.t.Errorf("days %d to %d:\n got %s\nwant %s", from, to, got, want)
	}
	synctest.Wait()
}

func TestASeriesAnswersForAnyInterval(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s, fallback.Retention(time.Hour))
		d.lists("a", 10, 5, 2, 5, 1).shows(2, 10, "2:a 5:a 5:a")
		elapse(time.Minute)
		d.lists("b", 4).shows(4, 6, "4:b")
		d.lists("c").shows(12, 14, "")

		d.fails(errOutage)
		d.shows(2, 10, "2:a 4:b age:1m0s")
		d.shows(4, 5, "4:b age:0s")
		d.shows(12, 13, "age:0s")
		d.shows(1, 20, "2:a 4:b gap:1-2 gap:10-12 gap:14-20 age:1m0s")
		d.shows(10, 12, errOutage.Error())

		elapse(59 * time.Minute)
		d.shows(2, 10, "4:b gap:2-4 gap:6-10 age:59m0s")
		elapse(time.Minute)
		d.shows(1, 20, errOutage.Error())
		if exists, err := s.Key("fallback:d:s:f\xbf\xe0\x03").Exists().Run(t.Context()); exists || err != nil {
			t.Errorf("the timeline has outlived its items: %v", err)
		}
		d.lists("d").shows(1, 2, "")
		if exists, err := s.Key("fallback:d:s:f\xbf\xe0\x03").Exists().Run(t.Context()); !exists {
			t.Errorf("the timeline is not under its key: %v", err)
		}
	})
}

func TestASeriesFollowsTheStates(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s)
		switchTo := func(state fallback.State) {
			must(t, fallback.Switch(t.Context(), s.Client, "d", state))
			elapse(time.Second)
		}
		switchTo(fallback.Forced)
		d.lists("a", 2).shows(1, 5, "2:a")
		d.fails(errOutage).shows(1, 5, errOutage.Error())

		switchTo(fallback.Open)
		d.lists("b", 3).shows(1, 9, "2:a gap:5-9 age:1s")
		if _, err := d.Query(t.Context(), 1, days(5, 9)); !errors.Is(err, fallback.ErrOpen) {
			t.Errorf("got %v", err)
		}

		switchTo(fallback.Reversed)
		d.shows(2, 4, "2:a age:2s")
		d.fails(errOutage).shows(1, 9, "2:a gap:5-9 age:2s")
		d.lists("b", 3).shows(1, 9, "3:b")
		d.lists("c", 4).shows(1, 9, "3:b age:0s")
	})
}

func TestASlowAnswerFillsOnlyWhatANewerOneLeft(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		slow, quick := openDiary(t, s), openDiary(t, s)
		slow.lists("old", 1, 4, 8).delay = 900 * time.Millisecond
		go slow.Query(t.Context(), 1, days(1, 9)) //nolint:errcheck // its save is the point
		elapse(100 * time.Millisecond)
		quick.lists("new", 5).shows(3, 6, "5:new")
		elapse(900 * time.Millisecond)
		quick.fails(errOutage).shows(1, 9, "1:old 5:new 8:old age:1s")
	})
}

func TestWhatASeriesCannotSaveOrReadIsAGap(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d, newer := openDiary(t, s), openDiary(t, s, fallback.Variant[any, bool]("flag"))
		d.lists("a", 1, 2, 3, 4, 5, 6, 7).shows(1, 9, "1:a 2:a 3:a 4:a 5:a 6:a 7:a")
		d.lists(true, 2).shows(2, 3, "2:true")
		d.lists(strings.Repeat("x", 3<<20), 4, 4, 4).shows(4, 5, "4:xxx 4:xxx 4:xxx")
		elapse(time.Second)
		newer.lists(true, 6).shows(6, 7, "6:true")
		d.fails(errOutage).shows(1, 9, "1:a 3:a 5:a 7:a gap:2-3 gap:4-5 gap:6-7 age:1s")
		newer.fails(errOutage).shows(5, 9, "5:a 6:true 7:a age:1s")
	})
}

func TestASeriesSavesAnErrorThatIsAnAnswer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s)
		d.lists("a", 2, 6).shows(1, 9, "2:a 6:a")
		d.fails(errGone).shows(1, 5, errGone.Error())
		d.fails(errOutage).shows(2, 4, "age:0s "+errGone.Error())
		d.shows(1, 9, "6:a gap:1-5 age:0s")
	})
}

func TestASeriesAnswersWithoutAQuorum(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s)
		d.lists("a", 2).shows(1, 5, "2:a")
		s.suffer(fault{noQuorum: true})
		d.lists("b", 6).shows(5, 9, "6:b")
		d.fails(errOutage).shows(5, 9, "6:b age:0s")
		d.shows(2, 3, "2:a age:250ms")
		s.suffer(fault{})
		elapse(10 * time.Second)
		d.shows(1, 9, "2:a 6:b age:10.25s")
	})
}

func TestOddArgumentsOfASeries(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s).lists("a", 2)
		d.shows(3, 3, `fallback "d": the interval's end, 2025-03-03 00:00:00 +0000 UTC, is not after its start, 2025-03-03 00:00:00 +0000 UTC`)
		if _, err := d.Warm(t.Context(), []float64{1}, days(3, 2), 1); err == nil {
			t.Error("a backward interval was warmed")
		}
		if h, err := d.Query(t.Context(), math.NaN(), days(1, 3)); len(h.Items) != 1 {
			t.Errorf("a key that cannot be encoded got %v, %v", h, err)
		}
		_, err := d.Warm(t.Context(), []float64{1}, fallback.Interval{To: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, 1)
		must(t, err)
		d.fails(errOutage).shows(1, 31, "2:a age:0s")
	})
}

func TestCallersThatShareACallMayEachReorderTheirItems(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		d := openDiary(t, s).lists("a", 1, 2)
		d.delay = time.Millisecond
		var histories [2]fallback.History[any]
		var callers sync.WaitGroup
		for i := range histories {
			callers.Go(func() { histories[i], _ = d.Query(t.Context(), 1, days(1, 3)) })
		}
		callers.Wait()
		if slices.Reverse(histories[0].Items); histories[1].Items[0].At.Day() != 1 {
			t.Errorf("the other caller has %v", histories[1].Items)
		}
	})
}

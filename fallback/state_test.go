package fallback_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/fallback"
)

func TestAnOutageFromStartToEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(2), fallback.Cooldown(10*time.Second, time.Minute))
		f.expect("k", lookup{value: "first"})
		elapse(time.Minute)

		f.fails(errOutage)
		f.expect("k", lookup{value: "first", saved: true, age: time.Minute})
		f.expectState(fallback.Closed)
		if _, err := f.Get(t.Context(), "unsaved"); err != errOutage { //nolint:errorlint // it must be the very one
			t.Errorf("got %v", err)
		}
		f.expectState(fallback.Open)
		f.expectCalls(3)
		f.expect("k", lookup{value: "first", saved: true, age: time.Minute})
		f.expect("unsaved", lookup{err: fallback.ErrOpen})
		f.expectCalls(0)

		elapse(10 * time.Second)
		f.expect("unsaved", lookup{err: errOutage})
		elapse(19 * time.Second)
		f.expect("unsaved", lookup{err: fallback.ErrOpen})
		f.expectCalls(1)

		elapse(time.Second)
		f.takes(time.Second/2, "second", nil)
		var probe sync.WaitGroup
		probe.Go(func() { f.expectWithin(t.Context(), "k", lookup{value: "second", took: time.Second / 2}) })
		elapse(0)
		f.expectState(fallback.HalfOpen)
		f.expect("k", lookup{value: "first", saved: true, age: 90 * time.Second})
		f.expect("unsaved", lookup{err: fallback.ErrOpen})
		probe.Wait()
		f.expectCalls(1)

		var states []fallback.State
		for _, e := range f.heard(fallback.StateChanged) {
			states = append(states, e.State)
		}
		if want := []fallback.State{fallback.Open, fallback.HalfOpen, fallback.Open, fallback.HalfOpen, fallback.Closed}; !slices.Equal(states, want) {
			t.Errorf("the states were %v", states)
		}
		for kind, want := range map[fallback.EventKind]int{
			fallback.BackendAnswered: 2, fallback.BackendFailed: 3, fallback.SavedServed: 3, fallback.SavedMissed: 5, fallback.SaveDropped: 0,
		} {
			if got := f.heard(kind); len(got) != want {
				t.Errorf("got %v, want %d of %s", got, want, kind)
			}
		}
	})
}

func switchTo(t *testing.T, s *flaky, state fallback.State) {
	t.Helper()
	must(t, fallback.Switch(t.Context(), s.Client, "f", state))
	elapse(time.Second)
}

func TestTheSwitchReachesEveryInstanceWithinASecond(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		a, b := wrap(t, s), wrap(t, s)
		for _, state := range []fallback.State{fallback.Open, fallback.Forced, fallback.Reversed, fallback.Closed} {
			switchTo(t, s, state)
			for _, f := range []*instance{a, b, wrap(t, s)} {
				f.expectState(state)
			}
			if got, err := fallback.Functions(t.Context(), s.Client); !maps.Equal(got, map[string]fallback.State{"f": state}) {
				t.Errorf("listed %v, %v", got, err)
			}
		}
	})
}

func TestTheSwitchRefusesMistakes(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		for cause, err := range map[string]error{
			"no function of that name": fallback.Switch(t.Context(), s.Client, "typo", fallback.Open),
			`to "half-open"`:           fallback.Switch(t.Context(), s.Client, "f", fallback.HalfOpen),
			`to ""`:                    fallback.Switch(t.Context(), s.Client, "f", ""),
		} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %s", err, cause)
			}
		}
		switchTo(t, s, fallback.Forced)
		must(t, s.Dict("fallback:functions").Set("f", []byte("of-a-later-version x"), -1).Run(t.Context()))
		elapse(time.Second)
		f.expectState(fallback.Forced)
	})
}

func TestSwitchedOpenNeverProbes(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s)
		switchTo(t, s, fallback.Open)
		s.suffer(unreachable)
		elapse(5 * time.Minute)
		f.expect("k", lookup{err: fallback.ErrOpen, took: time.Second / 2})
		f.expectCalls(0)
	})
}

func TestSwitchingToClosedClosesATrippedBreakerEachTime(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(1), fallback.Cooldown(time.Hour, time.Hour))
		f.fails(errOutage)
		for range 2 {
			f.expect("k", lookup{err: errOutage})
			elapse(5 * time.Second)
			f.expectState(fallback.Open)
			switchTo(t, s, fallback.Closed)
			f.expectState(fallback.Closed)
		}
	})
}

func TestForcedSavesAndServesNothingSaved(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(1))
		switchTo(t, s, fallback.Forced)
		f.expect("k", lookup{value: "first"})
		f.fails(errOutage)
		f.expect("k", lookup{err: errOutage})
		f.expect("k", lookup{err: errOutage})
		switchTo(t, s, fallback.Open)
		f.expect("k", lookup{value: "first", saved: true, age: time.Second})
	})
}

func TestReversedAsksTheBackendOnlyOnAMiss(t *testing.T) {
	inBubble(t, func(t *testing.T, s *flaky) {
		f := wrap(t, s, fallback.Threshold(1))
		switchTo(t, s, fallback.Reversed)
		f.expect("k", lookup{value: "first"})
		f.fails(errOutage)
		f.expect("k", lookup{value: "first", saved: true})
		f.expect("unsaved", lookup{err: errOutage})
		f.expectCalls(2)
		f.expectState(fallback.Reversed)
	})
}

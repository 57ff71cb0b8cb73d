package loadgen

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const latency = 10 * time.Millisecond

var errRefused = errors.New("refused")

// A pacedStore takes a fixed time over each request of three commands.
type pacedStore struct {
	failAt   int64
	requests atomic.Int64
	stall    atomic.Int64 // added to the next request
}

func (s *pacedStore) request(ctx context.Context) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(latency + time.Duration(s.stall.Swap(0))):
	}
	if s.requests.Add(1) == s.failAt {
		return 0, errRefused
	}
	return 3, nil
}

func (s *pacedStore) load() Load {
	connect := func(context.Context, int) (Client, error) { return s.request, nil }
	return Load{Clients: 4, Connect: connect, WarmUp: time.Second, Duration: 2 * time.Second}
}

func (s *pacedStore) stalling(stall time.Duration) Load {
	l := s.load()
	l.Event = func(context.Context) error {
		time.Sleep(latency / 2)
		s.stall.Store(int64(stall))
		return nil
	}
	return l
}

func TestAKnownPaceIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := new(pacedStore).load().Measure(t.Context())
		if want := (Measurement{1200, latency, latency, latency}); got != want || err != nil {
			t.Errorf("measured %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestTheRateLeavesOutWhatEndsAfterThePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(pacedStore).load()
		l.WarmUp, l.Duration = 0, latency*3/2
		if got, err := l.Measure(t.Context()); got.PerSecond != 800 || err != nil {
			t.Errorf("measured %+v, %v; want one request from each client", got, err)
		}
	})
}

func TestAWaitThatOutlastsThePeriodIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stall = 5 * time.Second
		got, err := new(pacedStore).stalling(stall).Measure(t.Context())
		if got.Longest != latency+stall || got.P99 != latency || err != nil {
			t.Errorf("measured %+v, %v; want one request to have stalled for %v", got, err, stall)
		}
	})
}

func TestAFailureGivesItsCause(t *testing.T) {
	failingEvent := new(pacedStore).load()
	failingEvent.Event = func(context.Context) error { return errRefused }
	for name, c := range map[string]struct {
		load Load
		want error
	}{
		"request": {(&pacedStore{failAt: 700}).load(), errRefused},
		"event":   {failingEvent, errRefused},
		"stall":   {new(pacedStore).stalling(time.Hour), errStalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := c.load.Measure(t.Context()); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}

func TestQuantiles(t *testing.T) {
	var tallies []tally
	for i := range time.Duration(200) {
		tallies = append(tallies, tally{2, []time.Duration{200 - i}})
	}
	if got, _ := summarize(tallies, 4*time.Second); got != (Measurement{100, 100, 198, 200}) {
		t.Errorf("got %+v", got)
	}
}

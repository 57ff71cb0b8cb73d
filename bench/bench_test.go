package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/internal/keyspace"
	"github.com/patchouli/patchouli/node"
)

// A pacedSystem takes a fixed time over each request. Its last member leads.
type pacedSystem struct {
	system
	latency   time.Duration
	failAt    int64
	requests  atomic.Int64
	stall     atomic.Int64 // added to the next request
	connected [3]int
}

var errRefused = errors.New("refused")

func (s *pacedSystem) leader(context.Context) (int, error) { return 2, nil }
func (s *pacedSystem) Close() error                        { return nil }

func (s *pacedSystem) connect(member int) (conn, error) {
	s.connected[member]++
	return s, nil
}

func (s *pacedSystem) put(context.Context, string, string) error {
	time.Sleep(s.latency + time.Duration(s.stall.Swap(0)))
	if s.requests.Add(1) == s.failAt {
		return errRefused
	}
	return nil
}

func testLoad(p placement) load {
	return load{workload: durableWrites(10, 100), clients: 4, placement: p, warmUp: time.Second, duration: 2 * time.Second}
}

func TestLoadMeasuresAKnownPace(t *testing.T) {
	for p, connected := range map[placement][3]int{"spread": {1, 1, 2}, onLeader: {0, 0, 4}} {
		synctest.Test(t, func(t *testing.T) {
			s := &pacedSystem{latency: 10 * time.Millisecond}
			got, err := testLoad(p).measure(t.Context(), s)
			if want := (measurement{400, s.latency, s.latency, s.latency}); got != want || err != nil {
				t.Errorf("%s: measured %+v, %v; want %+v", p, got, err, want)
			}
			if s.connected != connected {
				t.Errorf("%s: clients by member are %v, want %v", p, s.connected, connected)
			}
		})
	}
}

func TestOneFailedRequestFailsTheMeasurement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &pacedSystem{latency: 10 * time.Millisecond, failAt: 700}
		if _, err := testLoad(onLeader).measure(t.Context(), s); !errors.Is(err, errRefused) {
			t.Errorf("got %v, want the request's error", err)
		}
	})
}

func TestAnEventFallsInTheMeasuredPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stall = 300 * time.Millisecond
		s, l := &pacedSystem{latency: 10 * time.Millisecond}, testLoad(onLeader)
		l.event = func(context.Context) error {
			time.Sleep(s.latency / 2)
			s.stall.Store(int64(stall))
			return nil
		}
		if got, err := l.measure(t.Context(), s); got.longest != s.latency+stall || got.p99 != s.latency || err != nil {
			t.Errorf("measured %+v, %v; want one request to have stalled for %v", got, err, stall)
		}
		l.event = func(context.Context) error { return errRefused }
		if _, err := l.measure(t.Context(), s); !errors.Is(err, errRefused) {
			t.Errorf("got %v, want the event's error", err)
		}
	})
}

func TestTheTargetOfAMove(t *testing.T) {
	const ms = time.Millisecond
	for round, want := range map[moveRound]bool{
		{still: ms, moving: 99 * ms}:       true,
		{still: ms, moving: 100 * ms}:      false,
		{still: 50 * ms, moving: 249 * ms}: true,
		{still: 50 * ms, moving: 250 * ms}: false,
	} {
		if round.meetsTarget() != want {
			t.Errorf("that %+v meets the target should be %v", round, want)
		}
	}
}

func TestLoadsTakeTurnsAndAreCompared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns []int
		putting := func(times int) rival {
			return rival{fmt.Sprint(times), workload{request: func(ctx context.Context, c conn, _ *rand.Rand) (err error) {
				turns = append(turns, times)
				for range times {
					err = errors.Join(err, c.put(ctx, "", ""))
				}
				return err
			}}}
		}
		p := pace{Rounds: 2, Duration: time.Second, Clients: 1}
		ratio, err := p.race(t.Context(), io.Discard, &pacedSystem{latency: 10 * time.Millisecond}, putting(4), putting(1))
		if turns = slices.Compact(turns); ratio != 0.25 || err != nil || !slices.Equal(turns, []int{4, 1, 4}) {
			t.Errorf("the ratio is %v, %v, after the turns %v", ratio, err, turns)
		}
	})
}

func TestAccountsLieOnTheirShards(t *testing.T) {
	shards := []node.ShardStatus{{Ranges: "0-99,101-8191"}, {Ranges: "100,8192-16383"}}
	b, err := newBank(shards, 20_000)
	if err != nil {
		t.Fatal(err)
	}
	onFirst := func(a *account) bool {
		slot := keyspace.Slot([]byte(a.key))
		return slot < 8192 && slot != 100
	}
	random := rand.New(rand.NewPCG(0, 0))
	for range 100_000 {
		if from, to := b.onOneShard(random); from == to || onFirst(from) != onFirst(to) {
			t.Fatalf("%s and %s are not two keys on one shard", from.key, to.key)
		}
		if from, to := b.onTwoShards(random); onFirst(from) == onFirst(to) {
			t.Fatalf("%s and %s are on one shard", from.key, to.key)
		}
	}
}

func TestImbalanceIsTheWorstShare(t *testing.T) {
	for want, sizes := range map[float64][]int64{0: {5, 5, 5, 5}, 0.5: {12, 7, 7, 6}, 1: {0, 10, 10, 12}} {
		if got := imbalance(sizes); got != want {
			t.Errorf("the imbalance of %v is %v, want %v", sizes, got, want)
		}
	}
}

func TestQuantiles(t *testing.T) {
	var latencies []time.Duration
	for i := range time.Duration(200) {
		latencies = append(latencies, 200-i)
	}
	if got, _ := summarize(latencies, 4*time.Second); got != (measurement{50, 100, 198, 200}) {
		t.Errorf("got %+v", got)
	}
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	const ms = time.Millisecond
	var out strings.Builder
	printSummary(&out, []series{
		{"x", []measurement{{900, ms, 2 * ms, 0}, {400, ms, 2 * ms, 0}, {600, ms, 2 * ms, 0}}},
		{"y", []measurement{{100, 4 * ms, 4 * ms, 0}, {200, 4 * ms, 4 * ms, 0}, {100, 4 * ms, 4 * ms, 0}}},
	})
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	want := "x / y 6.00 (2.00 to 9.00) 0.25 (0.25 to 0.25) 0.50 (0.50 to 0.50)"
	if !slices.Equal(strings.Fields(lines[len(lines)-1]), strings.Fields(want)) {
		t.Errorf("the summary does not end with %q:\n%s", want, &out)
	}
}

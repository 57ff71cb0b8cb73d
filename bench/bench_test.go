package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
	"github.com/patchouli/patchouli/node"
)

const latency = 10 * time.Millisecond

// A pacedSystem takes a fixed time over each write. Its last member leads, and
// writes fail for a while once that is killed.
type pacedSystem struct {
	system
	loadgen.Store
	connected [3]int
	election  time.Duration
	downUntil chan time.Time
}

func (*pacedSystem) leader(context.Context) (int, error) { return 2, nil }

func (s *pacedSystem) connect(_ context.Context, member int) (loadgen.Store, error) {
	s.connected[member]++
	return s, nil
}

func (s *pacedSystem) kill(member int) error {
	if member == 2 {
		s.downUntil <- time.Now().Add(s.election)
	}
	return nil
}

func (s *pacedSystem) Set(context.Context, []loadgen.Item) error {
	select {
	case until := <-s.downUntil:
		if time.Now().Before(until) {
			s.downUntil <- until
			return errNoLeader
		}
	default:
	}
	time.Sleep(latency)
	return nil
}

func TestClientsArePlaced(t *testing.T) {
	for p, connected := range map[placement][3]int{onAll: {1, 1, 2}, onLeader: {0, 0, 4}} {
		synctest.Test(t, func(t *testing.T) {
			s := new(pacedSystem)
			sets := keyCommand(loadgen.Data.Sets).on(s, loadgen.NewData(10, 100), 3)
			got, err := load{workload: sets, clients: 4, placement: p, duration: time.Second}.measure(t.Context(), s)
			if got.PerSecond != 1200 || err != nil || s.connected != connected {
				t.Errorf("%s: measured %+v, %v, with the clients at %v", p, got, err, s.connected)
			}
		})
	}
}

func TestTheGapOfAFailoverIsTheElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &pacedSystem{election: 4 * time.Second, downUntil: make(chan time.Time, 1)}
		got, err := (&comparison{Keys: 1, WarmUp: time.Second}).killingTheLeader(t.Context(), s)
		if got.Longest != s.election+latency || err != nil || s.connected[2] != 0 {
			t.Errorf("measured %+v, %v, with the clients at %v", got, err, s.connected)
		}
	})
}

func TestLoadsTakeTurnsAndAreCompared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns []time.Duration
		taking := func(times time.Duration) rival {
			return rival{fmt.Sprint(times), func(context.Context, int) (loadgen.Client, error) {
				turns = append(turns, times)
				return func(ctx context.Context) (int, error) { return 1, sleep(ctx, times*latency) }, nil
			}}
		}
		p := pace{Rounds: 2, Duration: time.Second, Clients: 1}
		ratio, err := p.race(t.Context(), io.Discard, new(pacedSystem), taking(4), taking(1))
		if ratio != 0.25 || err != nil || !slices.Equal(turns, []time.Duration{4, 1, 1, 4}) {
			t.Errorf("the ratio is %v, %v, after the turns %v", ratio, err, turns)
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
	for range 100_000 {
		if from, to := b.onOneShard(); from == to || onFirst(from) != onFirst(to) {
			t.Fatalf("%s and %s are not two keys on one shard", from.key, to.key)
		}
		if from, to := b.onTwoShards(); onFirst(from) == onFirst(to) {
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

func measuredRows() []row {
	of := func(name string, p99 time.Duration, rates ...float64) (s series) {
		for _, perSecond := range rates {
			s = series{name, append(s.rounds, reading{Measurement: loadgen.Measurement{PerSecond: perSecond, P99: p99}})}
		}
		return s
	}
	x, y := of("x", latency, 9000, 4000, 6000), of("y & z", 2*latency, 1000, 2000, 1500)
	return []row{{line{"rate", rate, 4}, x, y}, {line{"wait", p99Wait, 0.25}, x, y}}
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	var out strings.Builder
	printComparison(&out, measuredRows())
	const want = "| rate | 6,000 a second | y & z | 1,500 a second | 4.00 (2.00 to 9.00) | ≥ 4, met |\n" +
		"| wait | 10.0 ms | y & z | 20.0 ms | 0.50 (0.50 to 0.50) | ≤ 0.25, missed |\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("the table does not end with\n%s\n%s", want, &out)
	}
}

func TestBetterIsToTheRightOfTheChart(t *testing.T) {
	rows := measuredRows()
	if more, less := rows[0].x(4), rows[1].x(0.25); more != less || more != chartEven+2*chartDoubling {
		t.Errorf("four times the rate is at %d, and a quarter of the wait at %d", more, less)
	}
	if err := xml.Unmarshal(chart(rows), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestMetricsCanStillBeTakenOut(t *testing.T) {
	if _, err := withoutMetrics.Plant(".."); err != nil {
		t.Error(err)
	}
}

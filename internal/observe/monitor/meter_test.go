package monitor

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/history"
)

// readingAfter is that of a node under steady load, some seconds after its start.
func readingAfter(started time.Time, seconds uint64) *figures.Reading {
	get, blpop := figures.Command{Kind: figures.Read, Errors: figures.Errors{Other: seconds}}, figures.Command{Kind: figures.Blocking}
	get.Latency.Record(figures.SampleOf(time.Second/4), 8*seconds)
	blpop.Latency.Record(figures.SampleOf(time.Minute), 2*seconds)
	return &figures.Reading{
		Started: started, At: started.Add(time.Duration(seconds) * time.Second),
		Requests: figures.Requests{Commands: []figures.Command{get, blpop}, Hits: 6 * seconds, Misses: 2 * seconds},
		RESP:     figures.Port{Open: 1, Limit: 10, Received: 100 * seconds, Sent: 300 * seconds}, HTTP: figures.Port{Open: 4, Limit: 10},
		Core: figures.Core{Replicas: []figures.Replica{{Bytes: 999}, {Shard: 1, Bytes: 70, Lag: 3, DiskStalled: true}, {Shard: 2, Bytes: 7, Diverged: true}}},
		Host: &figures.Host{CPUBusy: float64(seconds), CPUTotal: float64(4 * seconds), Resident: 5000, DiskSize: 200, DiskFree: 50},
	}
}

func valuesOf(r report) map[history.Figure]float64 {
	values := map[history.Figure]float64{}
	for f := range history.Figures {
		if value, measured := r.Vitals.Sample.Get(f); measured {
			values[f] = value
		}
	}
	return values
}

func TestReadingsBecomeSamples(t *testing.T) {
	boot := time.Unix(1e9, 0)
	levels := map[history.Figure]float64{history.Connections: 5, history.Data: 77, history.Lag: 3, history.Memory: 5000, history.Disk: 75}
	// The counts of the second boot have overtaken those of the first.
	if got := valuesOf(reportOf(readingAfter(boot, 10), readingAfter(boot.Add(time.Minute), 12), boot)); !maps.Equal(got, levels) {
		t.Errorf("across a restart: got %v, want %v", got, levels)
	}

	r := reportOf(readingAfter(boot, 10), readingAfter(boot, 12), boot)
	got, want := valuesOf(r), map[history.Figure]float64{
		history.Requests: 10, history.Errors: 1, history.Latency: 0.25, history.Lookups: 8, history.HitRate: 75,
		history.TrafficIn: 100, history.TrafficOut: 300, history.CPU: 25,
	}
	maps.Copy(want, levels)
	slow := got[history.SlowLatency]
	if delete(got, history.SlowLatency); !maps.Equal(got, want) || slow < 0.22 || slow > 0.25 {
		t.Errorf("got %v and %v, want %v", got, slow, want)
	}
	if v := r.Vitals; v.Connections != 40 || !v.DiskStalled || !slices.Equal(v.Diverged, []int{2}) {
		t.Errorf("%+v", v)
	}
}

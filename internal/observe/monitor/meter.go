package monitor

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/history"
)

var errNotMember = errors.New("the node is not a member of a cluster yet")

// A report is what a node says of itself at one beat.
type report struct {
	Vitals alert.Vitals
	// Fills has the Fill of each namespace with a quota.
	Fills map[string]float64
}

// A meter turns a node's readings into reports.
type meter struct {
	clockAhead atomic.Int64

	mu      sync.Mutex
	reading *figures.Reading
	report  report
}

func (m *meter) now() time.Time { return time.Now().Round(0).Add(-time.Duration(m.clockAhead.Load())) }

// measure returns the report of the nearest beat. The node's own timer and the evaluator's
// question both come at that moment, and the first of them makes it.
func (m *Monitor) measure(ctx context.Context) (report, error) {
	m.meter.mu.Lock()
	defer m.meter.mu.Unlock()
	if m.meter.reading != nil && time.Since(m.meter.reading.At) < beat && m.meter.report.Vitals.Sample.Time == endedBeat(m.Now()).Unix() {
		return m.meter.report, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reading, err := m.backend.Reading(ctx)
	if err != nil {
		return report{}, err
	}
	if !reading.Member {
		return report{}, errNotMember
	}
	m.meter.clockAhead.Store(int64(reading.ClockAhead))
	r := reportOf(m.meter.reading, &reading, endedBeat(m.Now()))
	m.meter.reading, m.meter.report = &reading, r
	m.record(history.Series(m.name), r.Vitals.Sample)
	return r, nil
}

// endedBeat returns the beginning of the beat whose end is nearest.
func endedBeat(now time.Time) time.Time { return now.Round(beat).Add(-beat) }

// reportOf takes nil for the reading before the first.
func reportOf(before, r *figures.Reading, at time.Time) report {
	v := alert.Vitals{Sample: history.NewSample(at), ClockAlarm: r.ClockAlarm}
	setLevels(&v.Sample, r)
	if before != nil && before.Started.Equal(r.Started) { // or the counts have begun anew
		setRates(&v.Sample, before, r)
	}
	for _, door := range []figures.Port{r.RESP, r.HTTP} {
		if door.Limit > 0 {
			v.Connections = max(v.Connections, 100*float64(door.Open)/float64(door.Limit))
		}
	}
	for _, replica := range r.Replicas {
		if v.DiskStalled = v.DiskStalled || replica.DiskStalled; replica.Diverged {
			v.Diverged = append(v.Diverged, replica.Shard)
		}
	}
	fills := map[string]float64{}
	for _, namespace := range r.Namespaces {
		if namespace.Quota > 0 {
			fills[namespace.Name] = namespace.Fill
		}
	}
	return report{v, fills}
}

func setLevels(s *history.Sample, r *figures.Reading) {
	var data int64
	var lag uint64
	for _, replica := range r.Replicas {
		if lag = max(lag, replica.Lag); replica.Shard != 0 {
			data += replica.Bytes
		}
	}
	s.Set(history.Data, float64(data))
	s.Set(history.Lag, float64(lag))
	s.Set(history.Connections, float64(r.RESP.Open+r.HTTP.Open))
	s.Set(history.Memory, float64(r.Process.Total))
	if host := r.Host; host != nil {
		s.Set(history.Memory, float64(cmp.Or(host.Resident, r.Process.Total)))
		s.Set(history.Disk, 100-100*float64(host.DiskFree)/float64(host.DiskSize))
	}
}

func setRates(s *history.Sample, before, r *figures.Reading) {
	elapsed := r.At.Sub(before.At)
	callsBefore, errorsBefore := before.Sum(nil)
	calls, failures := r.Sum(nil)
	s.SetRate(history.Requests, callsBefore.Count, calls.Count, elapsed)
	s.SetRate(history.Errors, errorsBefore.Total(), failures.Total(), elapsed)
	s.SetRate(history.Lookups, before.Hits+before.Misses, r.Hits+r.Misses, elapsed)
	s.SetRate(history.TrafficIn, before.RESP.Received+before.HTTP.Received, r.RESP.Received+r.HTTP.Received, elapsed)
	s.SetRate(history.TrafficOut, before.RESP.Sent+before.HTTP.Sent, r.RESP.Sent+r.HTTP.Sent, elapsed)
	hits := float64(r.Hits - before.Hits)
	s.Set(history.HitRate, 100*hits/(hits+float64(r.Misses-before.Misses)))

	// A blocking command's wait is its caller's choice, and a local one asks nothing of the cluster.
	timed := func(c *figures.Command) bool { return c.Kind == figures.Read || c.Kind == figures.Write }
	earlier, _ := before.Sum(timed)
	latency, _ := r.Sum(timed)
	if latency = latency.Since(&earlier); latency.Count > 0 {
		s.Set(history.Latency, latency.Seconds/float64(latency.Count))
		s.Set(history.SlowLatency, latency.Quantile(0.99).Seconds())
	}
	if before.Host != nil && r.Host != nil && r.Host.CPUBusy >= before.Host.CPUBusy {
		s.Set(history.CPU, min(100*(r.Host.CPUBusy-before.Host.CPUBusy)/(r.Host.CPUTotal-before.Host.CPUTotal), 100))
	}
}

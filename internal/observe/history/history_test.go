package history

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
	"github.com/patchouli/patchouli/internal/data/sm"
)

var epoch = time.Date(2031, 5, 17, 23, 58, 0, 0, time.UTC)

// A shard is the real state machine, under a clock that the test moves.
type shard struct {
	rapid.TB
	*sm.Machine
	now time.Time
}

func newShard(t rapid.TB, quota int64) *shard { return &shard{t, sm.New(quota), epoch} }

func (s *shard) run(r request.Request) []byte {
	run, _, err := sm.Encode(nil, &r)
	if err != nil {
		s.Fatal(err)
	}
	s.Advance(s.now.UnixMilli())
	answer := codec.NewReader(s.Apply(nil, run, 0))
	if verdict := request.Verdict(answer.Byte()); verdict != request.Answered {
		s.Fatalf("verdict %d", verdict)
	}
	return answer.Bytes()
}

// prepare does the first half of an addition.
func (s *shard) prepare(samples []Sample) *request.Request {
	addition := Cluster.Add(samples, s.now)
	if addition == nil {
		return nil
	}
	write, err := addition.Write(s.run(addition.Read()))
	if err != nil {
		s.Fatal(err)
	}
	return write
}

func (s *shard) add(samples ...Sample) {
	if write := s.prepare(samples); write != nil {
		if _, err := own.Decode(s.run(*write)); err != nil {
			s.Fatal(err)
		}
	}
}

func (s *shard) summaries(r Resolution, f Figure) map[int64]Summary {
	points, err := r.Read(s.run(Cluster.Query(r)), s.now)
	if err != nil {
		s.Fatal(err)
	}
	all := map[int64]Summary{}
	for _, p := range points {
		if summary, measured := p.Of(f); measured {
			all[p.Time] = summary
		}
	}
	return all
}

func sampleOf(at time.Time, f Figure, value float64) Sample {
	s := NewSample(at)
	s.Set(f, value)
	return s
}

// expected works a ring out from every value that was ever stored.
func expected(values map[int64]float64, r Resolution, now time.Time) map[int64]Summary {
	steps := map[int64][]float64{}
	for at, value := range values {
		if start := time.Unix(at, 0).Truncate(r.Step); now.Truncate(r.Step).Sub(start) < time.Duration(r.Points)*r.Step {
			steps[start.Unix()] = append(steps[start.Unix()], value)
		}
	}
	all := map[int64]Summary{}
	for start, step := range steps {
		sum := 0.0
		for _, value := range step {
			sum += value
		}
		all[start] = Summary{len(step), slices.Min(step), sum / float64(len(step)), slices.Max(step)}
	}
	return all
}

// Writers repeat each other's samples, overtake each other, and fall silent for up to a year.
func TestEverySampleCountsOnce(t *testing.T) {
	jumps := []time.Duration{Interval, time.Minute, time.Hour, 12 * time.Hour, 24 * time.Hour, 31 * 24 * time.Hour, 366 * 24 * time.Hour}
	rapid.Check(t, func(t *rapid.T) {
		type flight struct {
			write   *request.Request
			samples []Sample
		}
		s, stored := newShard(t, 0), map[int64]float64{}
		var taken []Sample
		var flights []flight
		t.Repeat(map[string]func(*rapid.T){
			"measure": func(t *rapid.T) {
				taken = append(taken, sampleOf(s.now, Requests, float64(rapid.IntRange(0, 1000).Draw(t, "value"))))
				s.now = s.now.Add(Interval)
			},
			"wait": func(t *rapid.T) {
				if jump := rapid.SampledFrom(jumps).Draw(t, "jump"); jump > time.Hour {
					s.now, flights = s.now.Add(jump), nil // no request is delayed for so long
				} else {
					s.now = s.now.Add(jump)
				}
			},
			"read": func(t *rapid.T) {
				samples := slices.Clone(taken[rapid.IntRange(0, len(taken)).Draw(t, "from"):])
				if write := s.prepare(samples); write != nil {
					fresh := slices.DeleteFunc(samples, func(sample Sample) bool { return s.now.Sub(time.Unix(sample.Time, 0)) > MaxAge })
					flights = append(flights, flight{write, fresh})
				}
			},
			"write": func(t *rapid.T) {
				if len(flights) == 0 {
					t.Skip()
				}
				f := flights[rapid.IntRange(0, len(flights)-1).Draw(t, "flight")]
				switch _, err := own.Decode(s.run(*f.write)); {
				case err == nil:
					for _, sample := range f.samples {
						stored[sample.Time], _ = sample.Get(Requests)
					}
				case !errors.Is(err, own.ErrConflict):
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				for _, r := range []Resolution{Minute, Hour, Day} {
					if diff := cmp.Diff(expected(stored, r, s.now), s.summaries(r, Requests), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
						t.Fatalf("by %s: %s", r.Name, diff)
					}
					if unmeasured := s.summaries(r, Memory); len(unmeasured) > 0 {
						t.Fatalf("a gap has values: %v", unmeasured)
					}
				}
			},
		})
	})
}

func (s *shard) bytes() (size int) {
	for key, value := range s.Snapshot() {
		size += len(key) + len(value)
	}
	return size
}

func TestAYearFillsTheRingsAndNoMore(t *testing.T) {
	const stated = 600 << 10 // in docs/metrics.md
	s, values := newShard(t, 0), map[int64]float64{}
	fill := func(count int, step time.Duration) {
		for i := range count {
			s.now = s.now.Add(step)
			sample := NewSample(s.now)
			for f := range Figures {
				sample.Set(f, float64(i))
			}
			values[sample.Time] = float64(i)
			s.add(sample)
		}
	}
	fill(400, 24*time.Hour)
	fill(800, time.Hour)
	fill(800, time.Minute)
	for _, r := range stored {
		got := s.summaries(r, Lag)
		if diff := cmp.Diff(expected(values, r, s.now), got, cmpopts.EquateApprox(1e-9, 0)); diff != "" || len(got) != r.Points {
			t.Errorf("%d points by %s: %s", len(got), r.Name, diff)
		}
	}
	if size := s.bytes(); size > stated {
		t.Errorf("a full series takes %d bytes", size)
	}
	s.now = s.now.Add(367 * 24 * time.Hour)
	for _, due := s.NextDeadline(); due; _, due = s.NextDeadline() {
		s.Advance(s.now.UnixMilli())
	}
	if size := s.bytes(); size > 1<<10 {
		t.Errorf("a year after its last sample, a series takes %d bytes", size)
	}
}

func TestUsersNeitherSeeNorHarmIt(t *testing.T) {
	s := newShard(t, 1) // a quota with room for nothing
	s.add(sampleOf(s.now, CPU, 5))
	empty := newShard(t, 1)
	for _, args := range [][]string{{"DBSIZE"}, {"SCAN", "0"}, {"KEYS", "*"}, {"RANDOMKEY"}, {"NAMESPACES"}, {"QUOTA"}, {"FLUSHALL"}} {
		command := own.Command(args...)
		command.Namespace = request.DefaultNamespace
		r := request.Request{Commands: []request.Command{command}}
		if got, want := s.run(r), empty.run(r); !slices.Equal(got, want) {
			t.Errorf("%s: %q, and without a history %q", args, got, want)
		}
	}
	if s.add(sampleOf(s.now.Add(-Interval), CPU, 7)); !slices.Equal(slices.Collect(maps.Values(s.summaries(Day, CPU))), []Summary{{2, 5, 6, 7}}) {
		t.Errorf("after a flush: %v", s.summaries(Day, CPU))
	}
	asUser := Cluster.Query(Day)
	asUser.Own = false
	if _, _, err := sm.Encode(nil, &asUser); err == nil {
		t.Error("a user may name the namespace")
	}
}

func TestASampleFromAWrongClockIsLeftOut(t *testing.T) {
	for _, off := range []time.Duration{Interval, -MaxAge - Interval} {
		if Cluster.Add([]Sample{sampleOf(epoch.Add(off), CPU, 1)}, epoch) != nil {
			t.Errorf("a sample that is off by %v would be stored", off)
		}
	}
}

func TestRates(t *testing.T) {
	s := NewSample(epoch)
	s.SetRate(Requests, 10, 30, 4*time.Second)
	s.SetRate(Errors, 30, 10, 4*time.Second)
	s.Set(Latency, math.Inf(1))
	if rate, _ := s.Get(Requests); rate != 5 {
		t.Errorf("the rate is %v", rate)
	}
	for _, f := range []Figure{Errors, Latency} {
		if value, measured := s.Get(f); measured {
			t.Errorf("%s is %v, and no gap", f, value)
		}
	}
}

func TestCombine(t *testing.T) {
	a, b := NewSample(epoch), NewSample(epoch)
	for f, values := range map[Figure][2]float64{Requests: {30, 10}, Latency: {1, 5}, Disk: {20, 70}, Data: {9, 9}, Memory: {4, math.NaN()}} {
		a.Set(f, values[0])
		b.Set(f, values[1])
	}
	all, got := Combine(epoch, []Sample{a, b}), map[Figure]float64{}
	for f := range Figures {
		if value, measured := all.Get(f); measured {
			got[f] = value
		}
	}
	if want := (map[Figure]float64{Requests: 40, Latency: 2, Disk: 70}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAWindowKeepsTheLatestOnce(t *testing.T) {
	var w Window
	now := epoch
	for i := range Recent.Points + 10 {
		now = now.Add(Interval)
		w.Add(sampleOf(now, CPU, float64(i)))
		w.Add(sampleOf(now, CPU, -1))
	}
	points := RecentPoints(w.Since(0), now)
	if first, _ := points[0].Of(CPU); len(points) != Recent.Points || first != (Summary{1, 10, 10, 10}) {
		t.Errorf("%d points, from %v", len(points), first)
	}
	if left := RecentPoints(w.Since(0), now.Add(10*time.Minute)); len(left) > 0 {
		t.Errorf("%d points outlive the window", len(left))
	}
}

func TestANewerPointIsRefused(t *testing.T) {
	stored := Point{Time: 60}.encode()
	if p, err := decodePoint(stored); err != nil || p.Time != 60 {
		t.Fatal(p, err)
	}
	stored[0]++
	if _, err := decodePoint(stored); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Fatal(err)
	}
}

func FuzzDecoding(f *testing.F) {
	s := sampleOf(epoch, CPU, 1)
	encoded, _ := s.MarshalBinary()
	f.Add(encoded)
	f.Add(RecentPoints([]Sample{s}, epoch)[0].encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		var s, again Sample
		if s.UnmarshalBinary(b) == nil {
			first, _ := s.MarshalBinary()
			err := again.UnmarshalBinary(first)
			if second, _ := again.MarshalBinary(); err != nil || !slices.Equal(first, second) {
				t.Errorf("%x became %x: %v", first, second, err)
			}
		}
		if p, err := decodePoint(b); err == nil {
			if again, err := decodePoint(p.encode()); err != nil || !slices.Equal(p.encode(), again.encode()) {
				t.Errorf("%+v became %+v: %v", p, again, err)
			}
		}
	})
}

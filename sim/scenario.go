package sim

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/tuning"
)

// A scenario is all that a seed decides before the run begins, as a plain value.
type scenario struct {
	seed     uint64
	duration time.Duration
	nodes    int
	clients  int
	tuning   tuning.Tuning

	// The usual worst cases, apart from faults.
	latency, syncTime, cpuDelay time.Duration
	weather                     weather

	// The clocks of the first wrongClocks nodes, counted from firstWrongClock, may
	// be off by any amount. The others are good.
	wrongClocks, firstWrongClock int
	clockErrors                  []time.Duration

	faults []fault // in order of time
	// leaderHangs makes the leader's disk stop for good when the other faults end.
	leaderHangs bool
}

func drawScenario(seed uint64, duration time.Duration) scenario {
	d := newDice(seed, "scenario", 0)
	s := scenario{
		seed:     seed,
		duration: duration,
		nodes:    oneOf(d, 1, 2, 3, 3, 3, 3, 3, 3, 5, 5),
		clients:  3 + d.IntN(5),
		tuning:   drawTuning(d),
		latency:  d.spread(100*time.Microsecond, 20*time.Millisecond),
		syncTime: d.spread(100*time.Microsecond, 20*time.Millisecond),
		cpuDelay: d.spread(5*time.Microsecond, 300*time.Microsecond),
	}
	if d.percent(60) {
		s.weather = drawWeather(d, 3)
	}
	s.drawClocks(d)
	s.leaderHangs = s.nodes >= 3 && d.percent(15)
	s.drawFaults(newDice(seed, "faults", 0))
	return s
}

// drawTuning shrinks the limits, so that a few hundred writes reach them all.
func drawTuning(d dice) tuning.Tuning {
	t := tuning.Default()
	t.ClockSkew = oneOf(d, 200*time.Millisecond, 400*time.Millisecond, t.ClockSkew)
	t.Window = oneOf(d, t.Window, 2, 4)
	t.BatchSize = oneOf(d, 1, 200, t.BatchSize)
	t.EntrySize = oneOf(d, 1, 500, t.EntrySize)
	t.QueueSize = oneOf(d, 600, t.QueueSize, t.QueueSize, t.QueueSize)
	t.SegmentSize = oneOf[int64](d, 4<<10, 16<<10, 64<<10)
	t.SnapshotAfter = oneOf[int64](d, 1<<10, 8<<10, 32<<10, t.SnapshotAfter)
	t.ChunkSize = oneOf(d, 256, 2<<10, t.ChunkSize)
	t.LogTail = oneOf[int64](d, 200, 200, 2<<10, t.LogTail)
	t.CatchUp = oneOf(d, t.LogTail, 8*t.LogTail)
	return t
}

func drawWeather(d dice, worstPercent int) weather {
	return weather{
		loss:        d.IntN(worstPercent + 1),
		duplication: d.IntN(worstPercent + 1),
		straggling:  d.IntN(worstPercent + 1),
		straggle:    d.spread(10*time.Millisecond, 10*time.Second),
	}
}

func (s *scenario) drawClocks(d dice) {
	minority := (s.nodes - 1) / 2
	s.wrongClocks = oneOf(d, 0, minority, minority, minority, s.nodes)
	s.firstWrongClock = d.IntN(s.nodes)
	for node := range s.nodes {
		s.clockErrors = append(s.clockErrors, s.drawClockError(d, node))
	}
}

func (s *scenario) drawClockError(d dice, node int) time.Duration {
	if (node-s.firstWrongClock+s.nodes)%s.nodes < s.wrongClocks && d.percent(70) {
		return oneOf[time.Duration](d, -1, 1) * d.spread(s.tuning.ClockSkew/8, oneOf(d, 10*time.Second, 1000*time.Hour))
	}
	return d.between(-s.tuning.ClockSkew/8, s.tuning.ClockSkew/8)
}

// mostClocksGood says whether the promise about the timing of expiry applies.
func (s *scenario) mostClocksGood() bool { return 2*s.wrongClocks < s.nodes }

// drawFaults uses only some kinds of fault in each run: a few kinds, often, reach
// states that an even mix of all would keep undoing.
func (s *scenario) drawFaults(d dice) {
	kinds := slices.DeleteFunc(slices.Clone(faultKinds), func(*faultKind) bool { return d.percent(50) })
	if len(kinds) == 0 {
		return
	}
	gap := d.spread(time.Second, 8*time.Second)
	at := d.spread(time.Millisecond, gap) // early enough, at times, to disturb founding
	for ; at < s.duration; at += d.between(0, gap) {
		s.faults = append(s.faults, fault{
			kind:    oneOf(d, kinds...),
			at:      at,
			lasting: d.spread(50*time.Millisecond, 5*time.Second),
			seed:    d.Uint64(),
		})
	}
}

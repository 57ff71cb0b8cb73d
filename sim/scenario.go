package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/layout"
	"github.com/patchouli/patchouli/internal/tuning"
)

// A scenario is all that a seed decides before the run begins, as a plain value.
type scenario struct {
	seed     uint64
	duration time.Duration
	// The first founders of the nodes found the cluster; the others join it, and the
	// last routers of those hold no data.
	nodes, founders, routers int
	shards, workers          int
	settings                 layout.Settings
	// custom says that the shard is a user's state machine, and not the store.
	custom bool
	// The clients begin at workFrom.
	clients  int
	workFrom time.Duration
	tuning   tuning.Tuning

	// The usual worst cases, apart from faults.
	latency, syncTime, cpuDelay time.Duration
	weather                     weather

	// The clocks of the first wrongClocks nodes, counted from firstWrongClock, may
	// be off by any amount. The others are good.
	wrongClocks, firstWrongClock int
	clockErrors                  []time.Duration

	faults []fault // in order of time
	// leaderHangs makes a leader's disk stop for good, once the cluster has recovered.
	leaderHangs bool
}

func drawScenario(seed uint64, duration time.Duration) scenario {
	d := newDice(seed, "scenario", 0)
	s := scenario{
		seed:     seed,
		duration: duration,
		founders: oneOf(d, 1, 2, 3, 3, 3, 3, 3, 3, 4, 5),
		shards:   oneOf(d, 1, 1, 2, 2, 3, 4),
		workers:  1 + d.IntN(3),
		settings: layout.Settings{
			Replicas:     oneOf(d, 1, 3, 3, 3, 3, 3, 3, 5),
			MoveRate:     oneOf[int64](d, 4<<10, 64<<10, 32<<20),
			ReplaceAfter: oneOf(d, 0, 3*time.Second, 3*time.Second, time.Minute),
		},
		clients:  3 + d.IntN(5),
		tuning:   drawTuning(d),
		latency:  d.spread(100*time.Microsecond, 20*time.Millisecond),
		syncTime: d.spread(100*time.Microsecond, 20*time.Millisecond),
		cpuDelay: d.spread(5*time.Microsecond, 300*time.Microsecond),
	}
	joiners := oneOf(d, 0, 1, 1, 2, 2)
	s.nodes = s.founders + joiners
	if joiners > 0 && d.percent(30) {
		s.routers = 1
	}
	if d.percent(60) {
		s.weather = drawWeather(d, 3)
	}
	s.drawClocks(d)
	s.leaderHangs = d.percent(15)
	s.drawFaults(newDice(seed, "faults", 0), faultKinds)
	s.drawFaults(newDice(seed, "operations", 0), operationKinds)
	s.drawFaults(newDice(seed, "ambushes", 0), ambushKinds)
	slices.SortStableFunc(s.faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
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
	t.MoveChunkSize = oneOf(d, 32, 256, t.MoveChunkSize)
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
	s.wrongClocks = oneOf(d, 0, s.minority(), s.minority(), s.minority(), s.nodes)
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
func (s *scenario) mostClocksGood() bool { return s.wrongClocks <= s.minority() }

// minority is a number of nodes that stays one, however nodes come and go.
func (s *scenario) minority() int { return (min(s.founders, s.settings.Replicas) - 1) / 2 }

// drawFaults uses only some kinds of fault in each run: a few kinds, often, reach
// states that an even mix of all would keep undoing.
func (s *scenario) drawFaults(d dice, all []*faultKind) {
	kinds := slices.DeleteFunc(slices.Clone(all), func(*faultKind) bool { return d.percent(50) })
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

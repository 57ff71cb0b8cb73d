package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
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
	// The founders, or the joiners that hold data, may start idle and be deployed.
	idleFounders, idleJoiners bool
	// zones has a digit for each node in turn. Empty means evenZones.
	zones string
	// growth is nil unless the nodes have capacities and pools.
	growth *growth
	// cold is nil unless the nodes have memory budgets.
	cold *coldness
	// custom says that the shard is a user's state machine, and not the store.
	custom bool
	// The clients begin at workFrom.
	clients  int
	workFrom time.Duration
	tuning   tuning.Tuning

	// The usual worst cases, apart from faults.
	latency, syncTime, cpuDelay time.Duration
	// variation draws those delays anew, and leaves the rest as it is.
	variation uint64

	// The clocks of the first wrongClocks nodes, counted from firstWrongClock, may
	// be off by any amount. The others are good.
	wrongClocks, firstWrongClock int

	faults []Fault // in order of time
	// scripted says that the faults are not the seed's, so a workload may add none.
	scripted bool
}

func drawScenario(seed uint64, duration time.Duration, script *Script) scenario {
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
	if script != nil {
		script.shape(&s)
	}
	s.wrongClocks = oneOf(d, 0, s.minority(), s.minority(), s.minority(), s.nodes)
	s.firstWrongClock = d.IntN(s.nodes)
	if script != nil {
		s.faults, s.scripted = slices.Clone(script.Faults), true
	} else {
		s.drawFaults(d)
	}
	s.drawZones(script)
	s.sortFaults()
	if !slices.ContainsFunc(s.faults, func(f Fault) bool { kind := kindNamed(f.Kind); return kind == wrongClocks || kind == clockJump }) {
		s.wrongClocks = 0
	}
	return s
}

func (s *scenario) sortFaults() {
	slices.SortStableFunc(s.faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
}

func (s *scenario) timingSeed() uint64 { return s.seed + s.variation*0x9e3779b97f4a7c15 }

// drawTuning shrinks the limits, so that a few hundred writes reach them all.
func drawTuning(d dice) tuning.Tuning {
	t := tuning.Default()
	t.ClockSkew = oneOf(d, 200*time.Millisecond, 400*time.Millisecond, t.ClockSkew)
	t.Window = oneOf(d, t.Window, 2, 4, 16)
	t.Batches = oneOf(d, 1, 2, t.Batches, t.Batches)
	t.BatchSize = oneOf(d, 1, 200, t.BatchSize)
	t.EntrySize = oneOf(d, 1, 500, t.EntrySize)
	// Each message that is overtaken makes Raft send all the later ones again, so
	// hundreds of tiny ones would swamp a node.
	t.Appends = oneOf(d, 2, 8, 16)
	t.QueueSize = oneOf(d, 600, t.QueueSize, t.QueueSize, t.QueueSize)
	t.SegmentSize = oneOf[int64](d, 4<<10, 16<<10, 64<<10)
	t.SnapshotAfter = oneOf[int64](d, 1<<10, 8<<10, 32<<10, t.SnapshotAfter)
	t.ChunkSize = oneOf(d, 256, 2<<10, t.ChunkSize)
	t.MoveChunkSize = oneOf(d, 32, 256, t.MoveChunkSize)
	t.LogTail = oneOf[int64](d, 200, 200, 2<<10, t.LogTail)
	t.CatchUp = oneOf(d, t.LogTail, 8*t.LogTail)
	return t
}

func (s *scenario) drawClockError(d dice, node int) time.Duration {
	if (node-s.firstWrongClock+s.nodes)%s.nodes < s.wrongClocks && d.percent(70) {
		return oneOf[time.Duration](d, -1, 1) * d.spread(s.tuning.ClockSkew/8, oneOf(d, 10*time.Second, 1000*time.Hour))
	}
	return s.drawGoodClockError(d)
}

func (s *scenario) drawGoodClockError(d dice) time.Duration {
	return d.between(-s.tuning.ClockSkew/8, s.tuning.ClockSkew/8)
}

// mostClocksGood says whether the promise about the timing of expiry applies.
func (s *scenario) mostClocksGood() bool { return s.wrongClocks <= s.minority() }

// minority is a number of nodes that stays one, however nodes come and go.
func (s *scenario) minority() int { return (min(s.founders, s.settings.Replicas) - 1) / 2 }

func (s *scenario) drawFaults(d dice) {
	if d.percent(60) {
		s.faults = append(s.faults, Fault{Kind: badWeather.name, For: s.duration, Seed: d.Uint64()})
	}
	if s.wrongClocks > 0 {
		s.faults = append(s.faults, Fault{Kind: wrongClocks.name, Seed: d.Uint64()})
	}
	s.drawSeries(newDice(s.seed, "faults", 0), faultKinds)
	s.drawSeries(newDice(s.seed, "operations", 0), operationKinds)
	s.drawSeries(newDice(s.seed, "ambushes", 0), ambushKinds)
	if d.percent(80) {
		s.faults = append(s.faults, Fault{Kind: lastingHarm.name, At: s.duration, Seed: d.Uint64()})
	}
}

// drawSeries uses only some kinds of fault in each run: a few kinds, often, reach
// states that an even mix of all would keep undoing.
func (s *scenario) drawSeries(d dice, all []*faultKind) {
	leftOut := oneOf(d, 50, 50, 80)
	kinds := slices.DeleteFunc(slices.Clone(all), func(*faultKind) bool { return d.percent(leftOut) })
	if len(kinds) == 0 {
		return
	}
	gap := d.spread(time.Second, 8*time.Second)
	at := d.spread(time.Millisecond, gap) // early enough, at times, to disturb founding
	for ; at < s.duration; at += d.between(0, gap) {
		s.faults = append(s.faults, Fault{
			Kind: oneOf(d, kinds...).name,
			At:   at.Truncate(time.Millisecond),
			For:  d.spread(50*time.Millisecond, longestFault).Truncate(time.Millisecond),
			Seed: d.Uint64(),
		})
	}
}

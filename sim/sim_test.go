package sim

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const testDuration = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A simulator that passes because it reaches nothing would prove nothing, so this
// also requires every fault and the rarer paths to have happened.
func TestSeedsPassAndReachTheRarePaths(t *testing.T) {
	const seeds = 100
	if testing.Short() {
		t.Skip("runs many seeds")
	}
	happened := map[string]int{}
	ops, timedDespiteWrongClock := 0, 0
	for seed := range uint64(seeds) {
		result, c := run(Options{Seed: seed, Duration: testDuration})
		if result.Err != nil {
			t.Fatal(result.Err)
		}
		for what, count := range c.happened {
			happened[what] += count
		}
		ops += result.Ops
		if c.scenario.wrongClocks > 0 && c.timingIsPromised() {
			timedDespiteWrongClock++
		}
	}
	wanted := []string{"saved a snapshot", "installed a snapshot", "no leader", "hung disk", "stopped on a disk error", "the clock alarm is over",
		"lost a disk", "the data folder is damaged", "removed a node", "deleting a replica", "changed the members", "moved slots", "a move was interrupted",
		"planned add-shards", "planned remove-shard", "planned move-slots", "planned rebalance", "planned drain-node", "planned replace-node", "planned transfer-leadership"}
	for _, step := range steps {
		wanted = append(wanted, "ambush at "+step)
	}
	for _, kind := range slices.Concat(faultKinds, operationKinds, ambushKinds) {
		wanted = append(wanted, kind.name)
	}
	for _, what := range wanted {
		if happened[what] == 0 {
			t.Errorf("%q never happened", what)
		}
	}
	if ops < 500*seeds {
		t.Errorf("only %d operations were checked", ops)
	}
	if timedDespiteWrongClock < seeds/10 {
		t.Errorf("only %d seeds checked the timing of expiry beside a wrong clock", timedDespiteWrongClock)
	}
}

func TestASeedReplays(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	digests := map[uint64]bool{}
	for seed := range uint64(6) {
		runtime.GOMAXPROCS(1)
		first := Run(Options{Seed: seed, Duration: testDuration})
		runtime.GOMAXPROCS(4)
		second := Run(Options{Seed: seed, Duration: testDuration, Trace: io.Discard})
		if first.Err != nil || first != second {
			t.Fatalf("seed %d gave %+v, and then %+v", seed, first, second)
		}
		if digests[first.Digest] {
			t.Fatalf("seed %d repeats the digest of another", seed)
		}
		digests[first.Digest] = true
	}
}

func TestAFailureSaysHowToReplayIt(t *testing.T) {
	cause := errors.New("a check failed")
	err := withReplay(cause, 42, 90*time.Second)
	if !errors.Is(err, cause) || !strings.HasSuffix(err.Error(), "patchouli sim --seed 42 --for 1m30s --trace") {
		t.Fatalf("got %q", err)
	}
}

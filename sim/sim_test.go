package sim

import (
	"errors"
	"io"
	"reflect"
	"runtime"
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
	// Any change to the code shifts every run, and a few paths are met by one seed in fifty.
	const least, most = 100, 250
	if testing.Short() {
		t.Skip("runs many seeds")
	}
	coverage, seeds, ops := Coverage{}, 0, 0
	for _, result := range Seeds(Options{Duration: testDuration}, most) {
		if result.Err != nil {
			t.Fatal(result.Err)
		}
		coverage.Add(result.Coverage)
		ops += result.Ops
		if seeds++; seeds >= least && len(coverage.Missed()) == 0 {
			break
		}
	}
	t.Logf("%d seeds checked %d operations", seeds, ops)
	if missed := coverage.Missed(); len(missed) > 0 {
		t.Errorf("never reached: %q", missed)
	}
	if ops < 500*seeds {
		t.Errorf("only %d operations were checked", ops)
	}
	if timed := coverage[timedBesideWrongClock]; timed < seeds/10 {
		t.Errorf("only %d seeds checked the timing of expiry beside a wrong clock", timed)
	}
}

// Each saved run once failed. Its note says how.
func TestRegressions(t *testing.T) {
	if testing.Short() {
		t.Skip("runs many seeds")
	}
	Test(t, Options{Duration: testDuration}, 1)
}

func TestASeedReplays(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	digests := map[uint64]bool{}
	for seed := range uint64(6) {
		runtime.GOMAXPROCS(1)
		first := Run(Options{Seed: seed, Duration: testDuration})
		runtime.GOMAXPROCS(4)
		second := Run(Options{Seed: seed, Duration: testDuration, Script: &first.Script, Trace: io.Discard})
		if first.Err != nil || !reflect.DeepEqual(first, second) {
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
	err := withReplay(cause, Options{Seed: 42, Duration: 90 * time.Second})
	if !errors.Is(err, cause) || !strings.HasSuffix(err.Error(), "patchouli sim --seed 42 --for 1m30s --trace") {
		t.Fatalf("got %q", err)
	}
}

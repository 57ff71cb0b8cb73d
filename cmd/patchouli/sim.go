package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/patchouli/patchouli/sim"
)

const (
	// maxSimulated bounds a run's memory: its whole history is kept for the checker.
	maxSimulated  = time.Hour
	progressEvery = 5 * time.Second
	// A run keeps a few megabytes and allocates fifty, so by default the collector
	// would take a quarter of the time.
	simGCPercent   = 1000
	simMemoryLimit = 2 << 30
)

type simCommand struct {
	Seed     uint64        `default:"1" placeholder:"N" help:"First seed (${default})."`
	Seeds    uint64        `default:"1" placeholder:"COUNT" help:"How many seeds to run (${default})."`
	For      time.Duration `default:"60s" help:"Simulated time under faults, for each seed."`
	Replay   string        `placeholder:"FILE" help:"Run a saved or typed script, in place of --seed and --for."`
	JSON     bool          `xor:"output" help:"Print one line of JSON for each seed, and shrink nothing."`
	Trace    bool          `xor:"output" help:"Print every fault, log line and request of one seed, and shrink nothing."`
	Coverage bool          `help:"Print how often each probe was reached, and fail if one never was."`
	Out      string        `default:"sim-failures" placeholder:"DIR" help:"Where to save the first failure, once shrunk (${default})."`
}

func (c *simCommand) Validate() error {
	switch {
	case c.Seeds == 0 || c.Seeds-1 > math.MaxUint64-c.Seed:
		return errors.New("--seeds must be at least 1, and the last seed must fit in 64 bits")
	case c.For <= 0 || c.For > maxSimulated:
		return fmt.Errorf("--for must be above zero and at most %v", maxSimulated)
	case c.Trace && c.Seeds > 1:
		return errors.New("--trace shows one seed; leave out --seeds")
	}
	return nil
}

func (c *simCommand) Run() (err error) {
	opts := sim.Options{Seed: c.Seed, Duration: c.For}
	if c.Replay != "" {
		if opts, err = sim.Load(c.Replay); err != nil {
			return err
		}
		if opts.Workload != nil {
			return fmt.Errorf("%s was saved by a test with its own workload; go test replays it, and sim.Options.Trace shows it", c.Replay)
		}
	}
	debug.SetGCPercent(simGCPercent)
	debug.SetMemoryLimit(simMemoryLimit)
	results := sim.Seeds(opts, c.Seeds)
	if c.Trace {
		opts.Trace = os.Stdout
		results = func(yield func(uint64, sim.Result) bool) { yield(opts.Seed, sim.Run(opts)) }
	}

	total := simTotal{began: time.Now(), wanted: c.Seeds, coverage: sim.Coverage{}}
	for seed, result := range results {
		if result.Err != nil && total.failed == 0 {
			opts.Seed = seed
		}
		total.add(result)
		if err := c.print(seed, result); err != nil {
			return err
		}
	}
	if !c.JSON {
		fmt.Println(&total)
	}
	if c.Coverage {
		err = printCoverage(total.coverage)
	}
	if total.failed == 0 {
		return err
	}
	if !c.JSON && !c.Trace {
		err = errors.Join(err, c.shrink(opts))
	}
	return errors.Join(fmt.Errorf("%d of %d seeds failed", total.failed, c.Seeds), err)
}

type seedReport struct {
	Seed      uint64  `json:"seed"`
	OK        bool    `json:"ok"`
	Digest    string  `json:"digest"`
	Ops       int     `json:"ops"`
	Simulated float64 `json:"simulated_seconds"`
	Check     string  `json:"check,omitempty"`
	Error     string  `json:"error,omitempty"`
}

func (c *simCommand) print(seed uint64, result sim.Result) (err error) {
	r := seedReport{seed, result.Err == nil, fmt.Sprintf("%016x", result.Digest), result.Ops, result.Simulated.Seconds(), result.Check, ""}
	if !r.OK {
		r.Error = result.Err.Error()
	}
	switch {
	case c.JSON:
		err = json.NewEncoder(os.Stdout).Encode(r)
	case !r.OK:
		_, err = fmt.Println(r.Error)
	case c.Seeds == 1:
		_, err = fmt.Printf("seed %d: ok, %d operations, digest %s\n", r.Seed, r.Ops, r.Digest)
	}
	return err
}

func (c *simCommand) shrink(opts sim.Options) error {
	fmt.Printf("shrinking seed %d, for up to %v\n", opts.Seed, sim.ShrinkTime)
	ctx, cancel := context.WithTimeout(context.Background(), sim.ShrinkTime)
	defer cancel()
	small, result := sim.Shrink(ctx, opts)
	stem := filepath.Join(c.Out, fmt.Sprint("seed-", opts.Seed))
	if err := sim.Save(stem, small); err != nil {
		return fmt.Errorf("saving the failure: %w", err)
	}
	fmt.Printf("shrunk to %d faults and %d operations in %v\nlook at: %s.html\nreplay: patchouli sim --replay %[4]s.json --trace\n",
		len(small.Script.Faults), result.Ops, small.Duration, stem)
	return nil
}

// printCoverage keeps to standard error, which leaves the lines of --json alone.
func printCoverage(coverage sim.Coverage) error {
	for _, name := range slices.Sorted(maps.Keys(coverage)) {
		fmt.Fprintf(&stderr, "%10d  %s\n", coverage[name], name)
	}
	if missed := coverage.Missed(); len(missed) > 0 {
		return fmt.Errorf("never reached: %q", missed)
	}
	return nil
}

// A simTotal adds results up, and shows progress on standard error.
type simTotal struct {
	began               time.Time
	shownAfter          time.Duration
	wanted, run, failed uint64
	ops                 int
	simulated           time.Duration
	coverage            sim.Coverage
}

func (t *simTotal) add(result sim.Result) {
	t.run, t.ops, t.simulated = t.run+1, t.ops+result.Ops, t.simulated+result.Simulated
	if result.Err != nil {
		t.failed++
	}
	t.coverage.Add(result.Coverage)
	if took := time.Since(t.began); took-t.shownAfter >= progressEvery {
		t.shownAfter = took
		rate := float64(t.run) / took.Seconds()
		fmt.Fprintf(&stderr, "%d of %d seeds, %d failed, %.1f a second, %.0f s to go\n", t.run, t.wanted, t.failed, rate, float64(t.wanted-t.run)/rate)
	}
}

func (t *simTotal) String() string {
	return fmt.Sprintf("%d of %d seeds passed in %v: %d operations checked in %.0f simulated seconds; %d of %d probes reached",
		t.run-t.failed, t.run, time.Since(t.began).Round(time.Millisecond), t.ops, t.simulated.Seconds(), len(t.coverage)-len(t.coverage.Missed()), len(t.coverage))
}

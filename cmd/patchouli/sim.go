package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"time"

	"github.com/patchouli/patchouli/sim"
)

// maxSimulated bounds a run's memory: its whole history is kept for the checker.
const maxSimulated = time.Hour

type simCommand struct {
	Seed  uint64        `default:"1" placeholder:"N" help:"First seed (${default})."`
	Seeds uint64        `default:"1" placeholder:"COUNT" help:"How many seeds to run (${default})."`
	For   time.Duration `default:"60s" help:"Simulated time under faults, for each seed."`
	JSON  bool          `xor:"output" help:"Print one line of JSON for each seed."`
	Trace bool          `xor:"output" help:"Print every fault, log line and request of one seed."`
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

type seedReport struct {
	Seed      uint64  `json:"seed"`
	OK        bool    `json:"ok"`
	Digest    string  `json:"digest"`
	Ops       int     `json:"ops"`
	Simulated float64 `json:"simulated_seconds"`
	Error     string  `json:"error,omitempty"`
}

func (c *simCommand) Run() error {
	began := time.Now()
	var failed, ops int
	var simulated float64
	for pending := range c.startSeeds() {
		report := <-pending
		if err := c.print(report); err != nil {
			return err
		}
		if !report.OK {
			failed++
		}
		ops, simulated = ops+report.Ops, simulated+report.Simulated
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d seeds failed", failed, c.Seeds)
	}
	if !c.JSON {
		fmt.Printf("%d of %d seeds passed: %d operations checked in %.0f simulated seconds, in %v\n",
			c.Seeds, c.Seeds, ops, simulated, time.Since(began).Round(time.Millisecond))
	}
	return nil
}

// startSeeds runs seeds on every core, and yields their reports in order.
func (c *simCommand) startSeeds() <-chan chan seedReport {
	reports := make(chan chan seedReport, runtime.GOMAXPROCS(0))
	go func() {
		defer close(reports)
		for i := range c.Seeds {
			pending := make(chan seedReport, 1)
			reports <- pending
			go func() { pending <- c.runSeed(c.Seed + i) }()
		}
	}()
	return reports
}

func (c *simCommand) runSeed(seed uint64) seedReport {
	opts := sim.Options{Seed: seed, Duration: c.For}
	if c.Trace {
		opts.Trace = os.Stdout
	}
	result := sim.Run(opts)
	report := seedReport{
		Seed:      seed,
		OK:        result.Err == nil,
		Digest:    fmt.Sprintf("%016x", result.Digest),
		Ops:       result.Ops,
		Simulated: result.Simulated.Seconds(),
	}
	if result.Err != nil {
		report.Error = result.Err.Error()
	}
	return report
}

func (c *simCommand) print(r seedReport) (err error) {
	switch {
	case c.JSON:
		err = json.NewEncoder(os.Stdout).Encode(r)
	case r.OK:
		_, err = fmt.Printf("seed %d: ok, %d operations, digest %s\n", r.Seed, r.Ops, r.Digest)
	default:
		_, err = fmt.Println(r.Error)
	}
	return err
}

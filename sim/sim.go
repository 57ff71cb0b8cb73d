// Package sim runs whole Patchouli clusters in one goroutine, under faults, and
// checks everything that their clients were told.
//
// The nodes are the real ones from the router down, with the real log and
// snapshot code. Only the network, the disks, the clocks and the scheduler are
// simulated, and all of them follow from the seed: a run replays bit for bit, and
// its seed is the whole bug report.
//
// A seed draws a cluster, tiny limits, a workload and a schedule of faults. The
// run fails if replicas differ at an index, if a node stops without cause, if the
// cluster does not recover in bounded time once the faults end, or if the history,
// which closes with a read of all that was ever written, is not linearizable.
//
// To test your own code, give [Test] a [Program] or a [Replicated], or use [InMemory].
package sim

import (
	"cmp"
	"fmt"
	"io"
	"time"
)

// DefaultDuration is how long faults go on unless Options says otherwise.
const DefaultDuration = 60 * time.Second

// Options names a run. Equal options give an equal Result.
type Options struct {
	Seed uint64
	// Duration is the simulated time under faults, at most an hour; recovery comes on
	// top. Zero means DefaultDuration.
	Duration time.Duration
	// Workload is what the cluster runs. Nil means the store, with commands of every kind.
	Workload Workload
	// Script, if set, has the faults. Otherwise the seed draws them.
	Script *Script
	// Trace, if set, gets the faults, the nodes' logs and the clients' requests.
	Trace io.Writer
}

func (o Options) duration() time.Duration { return cmp.Or(o.Duration, DefaultDuration) }

func (o Options) validate() error {
	if o.Workload != nil {
		if err := o.Workload.validate(); err != nil {
			return err
		}
	}
	if err := within("the duration", o.Duration, maxDuration); err != nil || o.Script == nil {
		return err
	}
	return o.Script.validate(o.duration())
}

// Result is how a run went.
type Result struct {
	// Err is nil if every check passed. Its text names the seed.
	Err error
	// Check names the one that failed. It is empty if Err is about the Options, or the
	// workload cut the run short with t.Fatal.
	Check string
	// Digest is a hash of every event, frame, reply and state.
	Digest uint64
	// Ops is the number of client operations checked.
	Ops int
	// Simulated is the time that passed in the simulated world.
	Simulated time.Duration
	// Script gives the same run again, with the same Seed, Duration and Workload.
	Script   Script
	Coverage Coverage
}

// Run simulates one cluster. Runs share nothing, so they may be concurrent.
func Run(opts Options) Result {
	result, _ := run(opts)
	return result
}

// run returns no cluster if the options are invalid.
func run(opts Options) (Result, *cluster) {
	if err := opts.validate(); err != nil {
		return Result{Err: err}, nil
	}
	workload := opts.Workload
	if workload == nil {
		workload = ownWorkload{}
	}
	s := drawScenario(opts.Seed, opts.duration(), opts.Script)
	workload.fit(&s)
	c := newCluster(s, workload, opts.Trace)
	err := c.run()

	result := Result{Digest: c.digest.Sum64(), Ops: c.subject.ops(), Simulated: c.now, Coverage: c.coverage()}
	if opts.Script != nil {
		result.Script = *opts.Script
	}
	result.Script.Faults = s.faults
	if err != nil {
		result.Err, result.Check = withReplay(err, opts), cmp.Or(c.failedCheck, checkOther)
	}
	return result, c
}

func withReplay(err error, opts Options) error {
	const program = "go run github.com/patchouli/patchouli/cmd/patchouli"
	if opts.Workload != nil || opts.Script != nil {
		return fmt.Errorf("seed %d: %w", opts.Seed, err)
	}
	return fmt.Errorf("seed %d: %w\nreplay: %s sim --seed %d --for %v --trace", opts.Seed, err, program, opts.Seed, opts.duration())
}

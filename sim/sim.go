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
package sim

import (
	"cmp"
	"fmt"
	"io"
	"time"
)

// DefaultDuration is how long faults go on unless Options says otherwise.
const DefaultDuration = 60 * time.Second

// Options names a run. Equal Seed and Duration give an equal Result.
type Options struct {
	Seed uint64
	// Duration is the simulated time under faults; recovery comes on top. Zero
	// means DefaultDuration.
	Duration time.Duration
	// Workload is what the cluster runs. Nil means the store, with commands of every kind.
	Workload Workload
	// Trace, if set, gets the faults, the nodes' logs and the clients' requests.
	Trace io.Writer
}

// Result is how a run went.
type Result struct {
	// Err is nil if every check passed. Its text ends with the command that
	// replays the run.
	Err error
	// Digest is a hash of every event, frame, reply and state.
	Digest uint64
	// Ops is the number of client operations checked.
	Ops int
	// Simulated is the time that passed in the simulated world.
	Simulated time.Duration
}

// Run simulates one cluster. Runs share nothing, so they may be concurrent.
func Run(opts Options) Result {
	result, _ := run(opts)
	return result
}

func run(opts Options) (Result, *cluster) {
	duration := cmp.Or(opts.Duration, DefaultDuration)
	if opts.Workload == nil {
		opts.Workload = ownWorkload{}
	}
	s := drawScenario(opts.Seed, duration)
	opts.Workload.fit(&s)
	c := newCluster(s, opts.Workload, opts.Trace)
	err := c.run()
	if err != nil {
		err = withReplay(err, opts.Seed, duration)
	}
	return Result{Err: err, Digest: c.digest.Sum64(), Ops: c.subject.ops(), Simulated: c.now}, c
}

func withReplay(err error, seed uint64, duration time.Duration) error {
	const program = "go run github.com/patchouli/patchouli/cmd/patchouli"
	return fmt.Errorf("seed %d: %w\nreplay: %s sim --seed %d --for %v --trace", seed, err, program, seed, duration)
}

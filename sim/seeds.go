package sim

import (
	"iter"
	"runtime"
	"sync"
)

// Seeds runs count seeds from opts.Seed on, on every core, and yields them in order.
// It ignores opts.Trace.
func Seeds(opts Options, count uint64) iter.Seq2[uint64, Result] {
	return func(yield func(uint64, Result) bool) {
		runs := func(next func(Options) bool) {
			for i := uint64(0); i < count && next(Options{Seed: opts.Seed + i, Duration: opts.Duration, Workload: opts.Workload, Script: opts.Script}); {
				i++
			}
		}
		// Seeds differ tenfold in cost, so a few must be ready behind a slow one.
		for ran, result := range runAll(runs, 4*runtime.GOMAXPROCS(0)) {
			if !yield(ran.Seed, result) {
				return
			}
		}
	}
}

// runAll yields results in order, while up to ahead runs are under way or waiting for a
// core. None outlives the loop.
func runAll(runs iter.Seq[Options], ahead int) iter.Seq2[Options, Result] {
	type job struct {
		opts   Options
		result chan Result
	}
	return func(yield func(Options, Result) bool) {
		jobs := make(chan job, ahead)
		var workers sync.WaitGroup
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for j := range jobs {
					if exits(func() { j.result <- Run(j.opts) }) {
						j.result <- Result{Err: withReplay(errExited, j.opts)}
					}
				}
			})
		}
		defer func() {
			close(jobs)
			for range jobs { // nobody wants those that have yet to begin
			}
			workers.Wait()
		}()

		var pending []job
		drain := func(to int) bool {
			for ; len(pending) > to; pending = pending[1:] {
				if !yield(pending[0].opts, <-pending[0].result) {
					return false
				}
			}
			return true
		}
		for opts := range runs {
			j := job{opts, make(chan Result, 1)}
			jobs <- j
			if pending = append(pending, j); !drain(ahead - 1) {
				return
			}
		}
		drain(0)
	}
}

package main

import (
	"encoding/json"
	"io"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/patchouli/patchouli/sim"
)

const (
	// duration is that of make seeds, so these are the seeds that the real code passes.
	duration = 25 * time.Second
	// maxHeap ends a bug that allocates without end before it takes the machine with it.
	maxHeap = 2 << 30
)

// A verdict is what the simulator made of one seed. Error is empty if it passed.
type verdict struct{ Check, Error string }

// play runs seeds from 1 on every core, and writes their verdicts in order.
// With -shrink it takes only the last.
func play(w io.Writer, seeds uint64) error {
	debug.SetGCPercent(400)
	go watchHeap()
	if *shrinking {
		return playShrinking(w, seeds)
	}
	for _, result := range sim.Seeds(sim.Options{Seed: 1, Duration: duration}, seeds) {
		v := verdict{Check: result.Check}
		if result.Err != nil {
			v.Error = result.Err.Error()
		}
		if err := json.NewEncoder(w).Encode(v); err != nil {
			return err
		}
	}
	return nil
}

// control runs a seed on the code that this program was built from.
func control(seed uint64) error { return sim.Run(sim.Options{Seed: seed, Duration: duration}).Err }

func watchHeap() {
	for range time.Tick(time.Second) {
		var stats runtime.MemStats
		if runtime.ReadMemStats(&stats); stats.HeapAlloc > maxHeap*uint64(runtime.GOMAXPROCS(0)) {
			panic("the simulator has outgrown its memory")
		}
	}
}

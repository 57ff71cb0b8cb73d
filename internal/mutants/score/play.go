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
	duration = 30 * time.Second
	// maxHeap ends a bug that allocates without end before it takes the machine with it.
	maxHeap = 2 << 30
)

// A verdict is what the simulator made of one seed. Error is empty if it passed.
type verdict struct{ Check, Error string }

func judge(seed uint64) verdict {
	result := sim.Run(sim.Options{Seed: seed, Duration: duration})
	if result.Err == nil {
		return verdict{}
	}
	return verdict{Check: "?", Error: result.Err.Error()}
}

// play runs seeds from 1 on every core, and writes their verdicts in order.
func play(w io.Writer, seeds uint64) error {
	debug.SetGCPercent(400)
	go watchHeap()
	verdicts := make(chan chan verdict, runtime.GOMAXPROCS(0)-1)
	go func() {
		defer close(verdicts)
		for i := range seeds {
			pending := make(chan verdict, 1)
			verdicts <- pending
			go func() { pending <- judge(i + 1) }()
		}
	}()
	for pending := range verdicts {
		if err := json.NewEncoder(w).Encode(<-pending); err != nil {
			return err
		}
	}
	return nil
}

func watchHeap() {
	for range time.Tick(time.Second) {
		var stats runtime.MemStats
		if runtime.ReadMemStats(&stats); stats.HeapAlloc > maxHeap*uint64(runtime.GOMAXPROCS(0)) {
			panic("the simulator has outgrown its memory")
		}
	}
}

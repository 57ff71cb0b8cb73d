package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeadroom is how much a small heap may grow between collections, up to fivefold.
// By default a busy node with little data would collect many times a second.
const leastHeadroom = 64 << 20

// paceCollector leaves alone a process that has GOGC set. GOMEMLIMIT holds either way,
// in place of the limit that a memory budget would give.
func paceCollector(budget int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		budget = 0
	}
	if os.Getenv("GOGC") == "" {
		repaceCollector(budget)
	}
}

// repaceCollector runs again after each collection.
func repaceCollector(budget int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(collectorPercent(live[0].Value.Uint64()))
	if budget > 0 {
		debug.SetMemoryLimit(memoryLimit(budget, int64(live[0].Value.Uint64())))
	}
	runtime.AddCleanup(new(*byte), repaceCollector, budget)
}

func collectorPercent(live uint64) int {
	const byDefault, most = 100, 400
	return int(min(max(100*leastHeadroom/max(live, 1), byDefault), most))
}

// memoryLimit gives way to a heap that large requests have taken past the budget,
// or the collector would run without pause.
func memoryLimit(budget, live int64) int64 {
	const overhead = 48 << 20
	return max(2*min(budget, math.MaxInt64/4), live+live/4) + overhead
}

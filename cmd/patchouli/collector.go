package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeadroom is how much a small heap may grow between collections, up to fivefold.
// By default a busy node with little data would collect many times a second.
const leastHeadroom = 64 << 20

// These are how many percent a large heap may grow between collections. Who sets a memory
// budget has asked to spend time on saving memory. A hard limit would save more, but have
// the collector run without pause whenever a large reply or transaction took the heap past it.
const usualGrowth, thriftyGrowth = 100, 50

// paceCollector leaves alone a process that has GOGC set. GOMEMLIMIT holds either way.
func paceCollector(hasBudget bool) {
	switch {
	case os.Getenv("GOGC") != "":
	case hasBudget:
		repaceCollector(thriftyGrowth)
	default:
		repaceCollector(usualGrowth)
	}
}

// repaceCollector runs again after each collection.
func repaceCollector(growth uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(collectorPercent(live[0].Value.Uint64(), growth))
	runtime.AddCleanup(new(*byte), repaceCollector, growth)
}

func collectorPercent(live, growth uint64) int {
	const most = 400
	return int(min(max(100*leastHeadroom/max(live, 1), growth), most))
}

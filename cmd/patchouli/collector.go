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

// paceCollector leaves alone a process that has GOGC set. GOMEMLIMIT holds either way.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		repaceCollector(struct{}{})
	}
}

// repaceCollector runs again after each collection.
func repaceCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(collectorPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), repaceCollector, struct{}{})
}

func collectorPercent(live uint64) int {
	const byDefault, most = 100, 400
	return int(min(max(100*leastHeadroom/max(live, 1), byDefault), most))
}

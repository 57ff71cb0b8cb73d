package instrument

import (
	"runtime"
	"runtime/metrics"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

// readProcess does not stop the world, as runtime.ReadMemStats would.
func readProcess() figures.Process {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	return figures.Process{
		Heap:       samples[0].Value.Uint64(),
		Total:      samples[1].Value.Uint64() - samples[2].Value.Uint64(),
		Goroutines: runtime.NumGoroutine(),
	}
}

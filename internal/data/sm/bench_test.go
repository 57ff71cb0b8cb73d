package sm

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	benchKeys     = 100_000
	benchPipeline = 16
)

var benchValue = strings.Repeat("v", 100)

// benchRuns returns pipelines that use each of some 16-byte names once.
func benchRuns(b *testing.B, names int, command func(name string) request.Request) (runs [][]byte) {
	for first := 0; first < names; first += benchPipeline {
		var pipeline []request.Request
		for i := range benchPipeline {
			pipeline = append(pipeline, command(fmt.Sprintf("key:%012d", first+i)))
		}
		runs = append(runs, encodeRun(b, pipeline...))
	}
	return runs
}

func setCommand(name string) request.Request  { return single("set", name, benchValue) }
func saddCommand(name string) request.Request { return single("sadd", "set", name) }

func filled(runs [][]byte) *Machine {
	m := started()
	for _, run := range runs {
		m.Apply(nil, run, 1)
	}
	return m
}

func BenchmarkCommands(b *testing.B) {
	for _, bench := range []struct {
		name          string
		fill, command func(string) request.Request
	}{
		{"SET", setCommand, setCommand},
		{"SETEX", setCommand, func(name string) request.Request { return single("setex", name, "100", benchValue) }},
		{"GET", setCommand, func(name string) request.Request { return single("get", name) }},
		{"SISMEMBER", saddCommand, func(name string) request.Request { return single("sismember", "set", name) }},
		{"SRANDMEMBER", saddCommand, func(string) request.Request { return single("srandmember", "set") }},
	} {
		b.Run(bench.name, func(b *testing.B) {
			m, runs := filled(benchRuns(b, benchKeys, bench.fill)), benchRuns(b, benchKeys, bench.command)
			var dst []byte
			b.ReportAllocs()
			b.ResetTimer()
			for i := 0; i*benchPipeline < b.N; i++ {
				dst = m.Apply(dst[:0], runs[i%len(runs)], uint64(i))
			}
		})
	}
}

func BenchmarkHeapPerKey(b *testing.B) {
	const keys = 1_000_000
	runs := benchRuns(b, keys, setCommand)
	for b.Loop() {
		empty := float64(liveHeap())
		m := filled(runs)
		written := float64(liveHeap())
		clone := restored(b, m)
		b.ReportMetric((written-empty)/keys, "B/key")
		b.ReportMetric((float64(liveHeap())-written)/keys, "B/restored-key")
		runtime.KeepAlive(m)
		runtime.KeepAlive(clone)
	}
}

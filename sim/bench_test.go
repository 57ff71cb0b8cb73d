package sim

import "testing"

func BenchmarkSeed(b *testing.B) {
	seed, ops := uint64(0), 0
	for b.Loop() {
		seed++
		result := Run(Options{Seed: seed, Duration: testDuration})
		if result.Err != nil {
			b.Fatal(result.Err)
		}
		ops += result.Ops
	}
	b.ReportMetric(float64(ops)/float64(seed), "checked/op")
}

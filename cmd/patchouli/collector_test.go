package main

import "testing"

func TestOnlyASmallHeapGetsMoreHeadroom(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 8 << 20: 400, 32 << 20: 200, 64 << 20: 100, 4 << 30: 100} {
		if got := collectorPercent(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

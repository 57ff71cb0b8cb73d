package main

import "testing"

func TestOnlyASmallHeapGetsMoreHeadroom(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 8 << 20: 400, 32 << 20: 200, 64 << 20: 100, 4 << 30: 100} {
		if got := collectorPercent(live, usualGrowth); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

func TestABudgetHalvesTheHeadroomOfALargeHeap(t *testing.T) {
	if small, large := collectorPercent(32<<20, thriftyGrowth), collectorPercent(1<<30, thriftyGrowth); small != 200 || large != 50 {
		t.Errorf("a small heap may grow by %d%%, and a large one by %d%%", small, large)
	}
}

package main

import "testing"

func TestOnlyASmallHeapGetsMoreHeadroom(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 8 << 20: 400, 32 << 20: 200, 64 << 20: 100, 4 << 30: 100} {
		if got := collectorPercent(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

func TestTheMemoryLimitFollowsTheBudgetUntilTheHeapOutgrowsIt(t *testing.T) {
	const budget = 200 << 20
	for live, want := range map[int64]int64{0: 448 << 20, 300 << 20: 448 << 20, 800 << 20: 1048 << 20} {
		if got := memoryLimit(budget, live); got != want {
			t.Errorf("with a heap of %d bytes the limit is %d, want %d", live, got, want)
		}
	}
}

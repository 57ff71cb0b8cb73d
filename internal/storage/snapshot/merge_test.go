package snapshot

import (
	"math/rand/v2"
	"testing"
)

func sum(sizes []int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

func TestMergesBoundFilesWritingAndDeadBytes(t *testing.T) {
	const cuts, full = 1000, 100_000
	dice := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		cut func(i int) int64
		// The live rows stop growing at limit; all else overwrites them.
		limit         int64
		amplification float64
	}{
		"a load":            {func(int) int64 { return 1000 }, 1 << 62, 7},
		"overwrites":        {func(int) int64 { return 1000 }, full, 5},
		"uneven cuts":       {func(int) int64 { return 1 + dice.Int64N(1<<dice.IntN(12)) }, full, 6},
		"ever smaller cuts": {func(i int) int64 { return 1 << (40 - i%40) }, 1 << 62, 5},
	} {
		var sizes []int64
		var given, written int64
		for i := range cuts {
			size := c.cut(i)
			sizes, given, written = append(sizes, size), given+size, written+size
			live := min(given, c.limit)
			if from := mergeFrom(sizes, 0, live); from < len(sizes)-1 {
				merged := min(sum(sizes[from:]), live)
				sizes, written = append(sizes[:from], merged), written+merged
			}
			if len(sizes) > maxFiles || sum(sizes) > slack*live {
				t.Fatalf("%s: files of %v bytes for %d", name, sizes, live)
			}
		}
		if got := float64(written) / float64(given); got > c.amplification {
			t.Errorf("%s: each byte was written %.1f times", name, got)
		}
	}
}

func TestMergesGoOnAboveOneThatIsRunning(t *testing.T) {
	sizes := []int64{1, 1, 1, 50, 1, 1, 1}
	for busy, want := range map[int]int{0: 0, 3: 4, 4: 4, 5: 7, 7: 7} {
		if got := mergeFrom(sizes, busy, 1); got != want {
			t.Errorf("with %d files busy, the merge is from %d, want %d", busy, got, want)
		}
	}
}

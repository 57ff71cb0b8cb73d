package figures

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinASixth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var h Histogram
		scale := float64(time.Microsecond) * float64(int(1)<<random.IntN(20))
		all := make([]time.Duration, 1000)
		for i := range all {
			all[i] = time.Microsecond + time.Duration(random.ExpFloat64()*scale) + 1
			h.Record(SampleOf(all[i]), 1)
		}
		slices.Sort(all)
		for q, rank := range map[float64]int{0.5: 500, 0.75: 750, 0.875: 875, 1: 1000} {
			if got, want := h.Quantile(q), all[rank-1]; (got - want).Abs() > want/6 {
				t.Fatalf("quantile %v is %v, and is estimated as %v", q, want, got)
			}
		}
	}
}

func TestABucketHoldsItsBound(t *testing.T) {
	var h Histogram
	if h.Quantile(0.5) != 0 {
		t.Error("nothing has a median")
	}
	for _, d := range []time.Duration{0, 2500 * time.Microsecond, 2500*time.Microsecond + 1, time.Hour} {
		h.Record(SampleOf(d), 2)
	}
	if got := []uint64{h.AtMost(time.Millisecond), h.AtMost(2500 * time.Microsecond), h.AtMost(100 * time.Second), h.Count}; !slices.Equal(got, []uint64{2, 4, 6, 8}) {
		t.Errorf("the counts are %v", got)
	}
	if got := h.Quantile(1); got != 100*time.Second {
		t.Errorf("what is beyond the bounds is estimated as %v", got)
	}
	earlier := h
	h.Record(SampleOf(time.Second), 3)
	if since := h.Since(&earlier); since.Count != 3 || since.Quantile(1) != time.Second || since.AtMost(time.Second) != 3 {
		t.Errorf("the difference is %+v", since)
	}
}

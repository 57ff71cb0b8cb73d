package figures

import (
	"slices"
	"time"
)

// A decade's bounds, in tenths. They include 1, 2.5 and 5, so that the coarser buckets which
// people expect are exact sums of these.
var decade = [...]time.Duration{11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 70, 80, 90, 100}

// bounds are the buckets' greatest values, from a microsecond to 100 seconds.
var bounds = func() (b [1 + 8*len(decade)]time.Duration) {
	b[0] = time.Microsecond
	for i := range b[1:] {
		b[1+i] = b[i-i%len(decade)] * decade[i%len(decade)] / 10
	}
	return b
}()

// A Histogram counts durations in buckets, each at most a sixth wider than the one before.
type Histogram struct {
	Count uint64
	// Seconds is their sum, which a Duration could not hold for long.
	Seconds float64
	// Buckets ends with one for all that is beyond the bounds.
	Buckets [len(bounds) + 1]uint64
}

// A Sample is a duration whose bucket has been found, to be recorded many times.
type Sample struct {
	seconds float64
	bucket  int
}

// SampleOf returns the sample of a duration.
func SampleOf(d time.Duration) Sample {
	bucket, _ := slices.BinarySearch(bounds[:], d)
	return Sample{d.Seconds(), bucket}
}

// Record counts a sample n times.
func (h *Histogram) Record(s Sample, n uint64) {
	h.Count += n
	h.Seconds += s.seconds * float64(n)
	h.Buckets[s.bucket] += n
}

// Add counts all that other has.
func (h *Histogram) Add(other *Histogram) {
	h.Count += other.Count
	h.Seconds += other.Seconds
	for i, n := range &other.Buckets {
		h.Buckets[i] += n
	}
}

// Since returns what h has counted after an earlier copy of it was taken.
func (h Histogram) Since(earlier *Histogram) Histogram {
	h.Count -= earlier.Count
	h.Seconds -= earlier.Seconds
	for i, n := range &earlier.Buckets {
		h.Buckets[i] -= n
	}
	return h
}

// AtMost counts the durations in the buckets that end at or before d.
func (h *Histogram) AtMost(d time.Duration) (n uint64) {
	for i := 0; i < len(bounds) && bounds[i] <= d; i++ {
		n += h.Buckets[i]
	}
	return n
}

// Quantile estimates the duration that a fraction q of them do not exceed, or returns 0 if
// there are none. It takes those of a bucket to be evenly spread.
func (h *Histogram) Quantile(q float64) time.Duration {
	if h.Count == 0 {
		return 0
	}
	rank, lower := q*float64(h.Count), time.Duration(0)
	for i, upper := range &bounds {
		n := float64(h.Buckets[i])
		if n > 0 && rank <= n {
			return lower + time.Duration(float64(upper-lower)*rank/n)
		}
		rank, lower = rank-n, upper
	}
	return lower
}

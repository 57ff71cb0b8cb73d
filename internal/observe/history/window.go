package history

import (
	"cmp"
	"slices"
	"time"
)

// A Window holds the latest samples, at most one for each Interval. Its zero value is empty.
type Window struct{ samples []Sample }

// Add does nothing if the window has a sample of that time.
func (w *Window) Add(s Sample) {
	i, found := slices.BinarySearchFunc(w.samples, s.Time, byTime)
	if found {
		return
	}
	if w.samples = slices.Insert(w.samples, i, s); len(w.samples) > Recent.Points {
		w.samples = w.samples[1:]
	}
}

// Since returns the samples from a Unix second on, oldest first.
func (w *Window) Since(from int64) []Sample {
	i, _ := slices.BinarySearchFunc(w.samples, from, byTime)
	return slices.Clone(w.samples[i:])
}

func byTime(s Sample, at int64) int { return cmp.Compare(s.Time, at) }

// RecentPoints makes a point of each sample that the resolution Recent shows.
func RecentPoints(samples []Sample, now time.Time) (points []Point) {
	for _, s := range samples {
		if Recent.shows(s.Time, now) {
			p := Point{Time: s.Time}
			p.add(s)
			points = append(points, p)
		}
	}
	return points
}

package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// join joins neighbours of nearly the same age, if there are many segments. A joined
// segment is as old as its oldest part when read, and as new as its newest when a save meets it.
func join(ctx context.Context, d dict, segments []*segment) ([]*segment, error) {
	for range min(maxJoins, len(segments)-joinAbove) {
		best, least := -1, time.Duration(0)
		for i := range len(segments) - 1 {
			if spread, ok := joinable(segments[i], segments[i+1]); ok && (best < 0 || spread < least) {
				best, least = i, spread
			}
		}
		if best < 0 {
			break
		}
		if err := d.read(ctx, nil, segments[best:best+2]); err != nil {
			return nil, err
		}
		a, b := segments[best], segments[best+1]
		if _, ok := joinable(a, b); !ok { // one has turned out to be damaged
			continue
		}
		// It names no writer, since calls are in order only within each.
		stamp, _ := saved.Origin{}.Stamp(time.Time{}, a.retention())
		joined := segment{stamp: stamp, spread: least, left: min(a.left, b.left), deadline: min(a.deadline, b.deadline)}
		answer := Answer{Interval{a.From, b.To}, a.Kind, a.Label, slices.Concat(a.Items, b.Items)}
		segments = slices.Replace(segments, best, best+2, joined.with(answer))
	}
	return segments, nil
}

// joinable reports whether b can be joined to the end of a, and the spread that would result.
func joinable(a, b *segment) (spread time.Duration, ok bool) {
	spread = max(a.left+a.spread, b.left+b.spread) - min(a.left, b.left)
	return spread, a.To.Equal(b.From) && a.Kind == b.Kind && a.Label == b.Label && a.size+b.size <= segmentSize &&
		a.deadline != 0 && b.deadline != 0 && a.retention() == b.retention() && spread <= a.retention()/joinFraction
}

// trim keeps as many segments as the limits allow, of those that will last longest.
func trim(segments []*segment) []*segment {
	slices.SortStableFunc(segments, func(a, b *segment) int { return cmp.Compare(b.left, a.left) })
	size := 0
	for i, s := range segments {
		if size += s.size + len(s.Label); size > maxBytes || i == maxSegments {
			return segments[:i]
		}
	}
	return segments
}

package timeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A Save is the [saved.Job] that stores an answer wherever no newer one is.
type Save struct {
	Key string
	Answer
	Origin    saved.Origin
	Retention time.Duration
	// Now reads the clock that Origin.Began came from.
	Now func() time.Time
}

// Size implements saved.Job.
func (s *Save) Size() int {
	size := len(s.Key) + len(s.Label)
	for _, item := range s.Items {
		size += item.Size()
	}
	return size
}

// Write implements saved.Job. It writes on condition that the timeline is still the one that
// it has judged, so a try that was given up on does no harm when it arrives late.
func (s *Save) Write(ctx context.Context, c *client.Client) error {
	for {
		if err := s.try(ctx, dict{c, s.Key}); !errors.Is(err, errChanged) {
			return err
		}
	}
}

func (s *Save) try(ctx context.Context, d dict) error {
	l, err := d.list(ctx)
	if err != nil {
		return err
	}
	// Only the segments at the two ends can be cut, so only their items are needed.
	ends := slices.DeleteFunc(slices.Clone(l.segments), func(old *segment) bool {
		return !old.overlaps(s.Interval) || len(old.Without(s.Interval)) == 0
	})
	if err := d.read(ctx, l.segments, ends); err != nil {
		return err
	}
	segments, err := join(ctx, d, s.overlay(l.segments))
	if err != nil {
		return err
	}
	return d.replace(ctx, l, trim(segments))
}

// overlay returns the segments that result from the save, in order of time.
func (s *Save) overlay(stored []*segment) (segments []*segment) {
	now := s.Now()
	var newer []Interval
	for _, old := range stored {
		switch {
		case old.left == 0:
		case !old.overlaps(s.Interval):
			segments = append(segments, old)
		case !s.Origin.Supersedes(old.stamp, old.left+old.spread, now):
			segments, newer = append(segments, old), append(newer, old.Interval)
		default:
			for _, rest := range old.Without(s.Interval) {
				segments = append(segments, old.with(old.part(rest)))
			}
		}
	}
	// An answer that has outlived its retention still removes those that are older.
	if stamp, ttl := s.Origin.Stamp(now, s.Retention); ttl > 0 {
		for _, free := range s.Without(newer...) {
			for _, part := range s.part(free).split() {
				segments = append(segments, segment{stamp: stamp, left: ttl}.with(part))
			}
		}
	}
	sortByTime(segments)
	return segments
}

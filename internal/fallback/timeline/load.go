package timeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
)

// loadTries bounds how often Load starts again because of a save. After that, what has gone is a gap.
const loadTries = 4

// A Piece is a saved answer for a part of an interval.
type Piece struct {
	Answer
	Age time.Duration
}

// Load returns what a timeline held of an interval at one instant, in order of time.
func Load(ctx context.Context, c *client.Client, key string, v Interval) (pieces []Piece, err error) {
	d := dict{c, key}
	var wanted []*segment
	for range loadTries {
		var l listing
		if l, err = d.list(ctx); err != nil {
			return nil, err
		}
		wanted = slices.DeleteFunc(l.segments, func(s *segment) bool { return !s.overlaps(v) })
		if err = d.read(ctx, wanted, wanted); !errors.Is(err, errChanged) {
			break
		}
	}
	if err != nil && !errors.Is(err, errChanged) {
		return nil, err
	}
	for _, s := range wanted {
		if s.loaded && s.left > 0 {
			pieces = append(pieces, Piece{s.part(s.within(v)), s.stamp.Age(s.left)})
		}
	}
	return pieces, nil
}

package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
)

// A Series is the stored history of the node with that name.
type Series string

// Cluster is that of the whole cluster.
const Cluster Series = ""

// Key returns the name of a ring. Those of one series share a slot.
func (s Series) Key(r Resolution) string { return "{history:" + string(s) + "}" + r.Name }

// Query returns the request whose reply is for Resolution.Read. It needs no quorum.
func (s Series) Query(r Resolution) request.Request {
	q := own.Request(own.Command("HVALS", s.Key(r)))
	q.Stale = true
	return q
}

// Read returns what a ring shows at an instant, oldest first.
func (r Resolution) Read(answer []byte, now time.Time) ([]Point, error) {
	values, err := own.Decode(answer)
	if err != nil {
		return nil, err
	}
	var points []Point
	for _, value := range values.Items {
		p, err := pointOf(value)
		if err != nil {
			return nil, err
		}
		if r.shows(p.Time, now) {
			points = append(points, p)
		}
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Time, b.Time) })
	return points, nil
}

func pointOf(value reply.Value) (Point, error) {
	if value.Kind == reply.Null {
		return Point{}, nil
	}
	p, err := decodePoint(value.Bytes)
	if err != nil {
		return p, fmt.Errorf("a point of the history: %w", err)
	}
	return p, nil
}

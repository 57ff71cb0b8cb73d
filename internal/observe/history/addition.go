package history

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
)

// MaxAge is how long a sample may wait to be stored. It is well within the life of a minute's
// point, which alone knows whether the sample has been counted.
const MaxAge = 10 * time.Hour

// An Addition stores samples by compare and set: run Read, and then what Write makes of its
// reply. Whatever the outcome, it is safe to add the same samples again.
type Addition struct {
	series  Series
	samples []Sample
	// places lists the fields that the samples touch, for each of the stored rings.
	places [len(stored)][]string
}

// Add leaves out the samples that are older than MaxAge, or lie ahead by a wrong clock. It
// returns nil if that is all of them.
func (s Series) Add(samples []Sample, now time.Time) *Addition {
	a := &Addition{series: s}
	for _, sample := range samples {
		if sample.Time > now.Unix() || sample.Time < now.Add(-MaxAge).Unix() {
			continue
		}
		a.samples = append(a.samples, sample)
		for i, r := range stored {
			if place := r.place(sample.Time); !slices.Contains(a.places[i], place) {
				a.places[i] = append(a.places[i], place)
			}
		}
	}
	if len(a.samples) == 0 {
		return nil
	}
	return a
}

// Read returns the request for the points as they are.
func (a *Addition) Read() request.Request { return own.Transaction(nil, a.reads()...) }

func (a *Addition) reads() (commands []request.Command) {
	for i, r := range stored {
		commands = append(commands, own.Command(append([]string{"HMGET", a.series.Key(r)}, a.places[i]...)...))
	}
	return commands
}

// Write returns the request that replaces those points unless they have changed, or nil if
// they have all the samples.
func (a *Addition) Write(answer []byte) (*request.Request, error) {
	found, err := own.Decode(answer)
	if err != nil {
		return nil, err
	}
	points, err := a.pointsOf(found)
	if err != nil || !a.count(points) {
		return nil, err
	}
	var conditions []request.Condition
	var writes []request.Command
	for i, read := range a.reads() {
		conditions = append(conditions, request.Condition{Command: read, Want: encodeValues(found.Items[i].Items)})
		set := []string{"HSET", a.series.Key(stored[i])}
		for j, place := range a.places[i] {
			set = append(set, place, string(points[i][j].encode()))
		}
		// The rings of a node that has left go once they have nothing to show.
		writes = append(writes, own.Command(set...), own.Command("EXPIRE", set[1], strconv.FormatInt(stored[i].life(), 10)))
	}
	return new(own.Transaction(conditions, writes...)), nil
}

var errStrangeReply = errors.New("the store did not answer with the points that were asked for")

func (a *Addition) pointsOf(found reply.Value) (points [len(stored)][]Point, err error) {
	for i, places := range a.places {
		if len(found.Items) != len(stored) || len(found.Items[i].Items) != len(places) {
			return points, errStrangeReply
		}
		for _, value := range found.Items[i].Items {
			p, err := pointOf(value)
			if err != nil {
				return points, err
			}
			points[i] = append(points[i], p)
		}
	}
	return points, nil
}

// count adds the samples to the points, and reports whether any was new.
func (a *Addition) count(points [len(stored)][]Point) (changed bool) {
	pointAt := func(ring int, at int64) *Point {
		r := stored[ring]
		p := &points[ring][slices.Index(a.places[ring], r.place(at))]
		if p.Time != r.start(at) { // it is from another turn of the ring
			*p = Point{Time: r.start(at)}
		}
		return p
	}
	for _, s := range a.samples {
		if pointAt(0, s.Time).claim(s) {
			for ring := range stored {
				pointAt(ring, s.Time).add(s)
			}
			changed = true
		}
	}
	return changed
}

func encodeValues(values []reply.Value) []byte {
	encoded := reply.AppendHeader(nil, reply.Array, len(values))
	for _, value := range values {
		if value.Kind == reply.Null {
			encoded = reply.AppendNull(encoded)
		} else {
			encoded = reply.AppendBulk(encoded, value.Bytes)
		}
	}
	return encoded
}

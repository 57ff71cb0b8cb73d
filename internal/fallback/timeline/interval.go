package timeline

import (
	"encoding/binary"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// An Interval holds From, and what comes after it and before To.
// Its times must have no monotonic readings, which would be compared in their place.
type Interval struct{ From, To time.Time }

// Empty reports whether the interval holds no instant.
func (v Interval) Empty() bool { return !v.From.Before(v.To) }

// Holds reports whether t is in the interval.
func (v Interval) Holds(t time.Time) bool { return !t.Before(v.From) && t.Before(v.To) }

func (v Interval) overlaps(other Interval) bool { return !v.within(other).Empty() }

// within returns the part of v that is in other.
func (v Interval) within(other Interval) Interval {
	if v.From.Before(other.From) {
		v.From = other.From
	}
	if v.To.After(other.To) {
		v.To = other.To
	}
	return v
}

// Without returns what is left of v by holes that are in order and do not overlap.
func (v Interval) Without(holes ...Interval) (rest []Interval) {
	for _, hole := range holes {
		if before := v.within(Interval{v.From, hole.From}); !before.Empty() {
			rest = append(rest, before)
		}
		v = v.within(Interval{hole.To, v.To})
	}
	if !v.Empty() {
		rest = append(rest, v)
	}
	return rest
}

// Append appends the interval's encoding.
func (v Interval) Append(dst []byte) []byte {
	return appendTime(appendTime(dst, 0, v.From), v.From.Unix(), v.To)
}

func readInterval(r *codec.Reader) Interval {
	from := readTime(r, 0)
	return Interval{from, readTime(r, from.Unix())}
}

// appendTime appends t's seconds since an earlier time's, and its nanoseconds.
func appendTime(dst []byte, since int64, t time.Time) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, t.Unix()-since), uint64(t.Nanosecond()))
}

func readTime(r *codec.Reader, since int64) time.Time {
	seconds, nanoseconds := since+r.Varint(), r.Uvarint()
	if nanoseconds >= 1e9 {
		r.Fail()
	}
	return time.Unix(seconds, int64(nanoseconds)).UTC()
}

// Package slots does arithmetic on the 16,384 slots over which keys are spread.
package slots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// Count is the number of slots.
const Count = 16384

// A Range is the slots from Start up to, and not including, End.
type Range struct{ Start, End int }

// All is every slot.
var All = Range{0, Count}

// Len returns the number of slots.
func (r Range) Len() int { return max(r.End-r.Start, 0) }

// Has reports whether slot is in r.
func (r Range) Has(slot int) bool { return r.Start <= slot && slot < r.End }

// Overlap returns the slots that are in both ranges.
func (r Range) Overlap(other Range) Range {
	return Range{max(r.Start, other.Start), min(r.End, other.End)}
}

// String gives the first and the last slot, as people write a range.
func (r Range) String() string {
	if r.Len() == 1 {
		return fmt.Sprint(r.Start)
	}
	return fmt.Sprintf("%d-%d", r.Start, r.End-1)
}

// Append encodes the range.
func (r Range) Append(dst []byte) []byte {
	return codec.AppendUvarints(dst, uint64(r.Start), uint64(r.End))
}

// ReadRange decodes a range, which may be empty.
func ReadRange(in *codec.Reader) Range {
	start, end := in.Uvarint(), in.Uvarint()
	if start > end || end > Count {
		in.Fail()
		return Range{}
	}
	return Range{int(start), int(end)}
}

// A Set is ranges in ascending order that are not empty and do not touch. Its
// methods never change it, so sets may be shared.
type Set []Range

// Len returns the number of slots.
func (s Set) Len() (n int) {
	for _, r := range s {
		n += r.Len()
	}
	return n
}

// Find returns the range that holds slot, if any.
func (s Set) Find(slot int) (Range, bool) {
	i, _ := slices.BinarySearchFunc(s, slot, func(r Range, slot int) int { return r.End - 1 - slot })
	if i < len(s) && s[i].Has(slot) {
		return s[i], true
	}
	return Range{}, false
}

// Has reports whether slot is in s.
func (s Set) Has(slot int) bool {
	_, ok := s.Find(slot)
	return ok
}

// Covers reports whether all of r is in s.
func (s Set) Covers(r Range) bool {
	found, ok := s.Find(r.Start)
	return r.Len() == 0 || ok && r.End <= found.End
}

// With returns s and r together.
func (s Set) With(r Range) Set {
	if r.Len() == 0 {
		return s
	}
	var before, after Set
	for _, old := range s {
		switch {
		case old.End < r.Start:
			before = append(before, old)
		case old.Start > r.End:
			after = append(after, old)
		default:
			r = Range{min(r.Start, old.Start), max(r.End, old.End)}
		}
	}
	return slices.Concat(before, Set{r}, after)
}

// Without returns s less the given ranges.
func (s Set) Without(ranges ...Range) Set {
	for _, r := range ranges {
		if r.Len() > 0 {
			s = append(s.Within(Range{0, r.Start}), s.Within(Range{r.End, Count})...)
		}
	}
	return s
}

// Within returns the slots of s that are in r.
func (s Set) Within(r Range) (inside Set) {
	for _, old := range s {
		if both := old.Overlap(r); both.Len() > 0 {
			inside = append(inside, both)
		}
	}
	return inside
}

// Intersect returns the slots that are in both sets.
func (s Set) Intersect(other Set) (both Set) {
	for _, r := range other {
		both = append(both, s.Within(r)...)
	}
	return both
}

func (s Set) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		parts[i] = r.String()
	}
	return strings.Join(parts, ",")
}

// Append encodes the set.
func (s Set) Append(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, uint64(len(s)))
	for _, r := range s {
		dst = r.Append(dst)
	}
	return dst
}

// ReadSet decodes a set.
func ReadSet(in *codec.Reader) (s Set) {
	for range in.Count() {
		r := ReadRange(in)
		if r.Len() == 0 || len(s) > 0 && r.Start <= s[len(s)-1].End {
			in.Fail()
			return nil
		}
		s = append(s, r)
	}
	return s
}

package keyspace

import (
	"encoding/binary"
	"math"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// A sorted set is a dict from members to scores, with a second row for each member at its
// place: its score, then its name. A score is stored so that byte order is that of numbers.
const (
	scoreSize = 8
	signBit   = 1 << 63
)

func sortable(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | signBit
}

// Member returns an element for a sorted set. The score must not be NaN, and -0 becomes 0.
func Member(name []byte, score float64) Element {
	return Element{Name: name, Value: binary.BigEndian.AppendUint64(nil, sortable(score))}
}

// Score returns that of a sorted set's member.
func (e Element) Score() float64 {
	if len(e.Value) != scoreSize {
		return 0 // it stands in for one that a draft lacks
	}
	bits := binary.BigEndian.Uint64(e.Value)
	if bits&signBit == 0 {
		return math.Float64frombits(^bits)
	}
	return math.Float64frombits(bits &^ signBit)
}

// A Bound is a point between the members of a sorted set.
type Bound []byte

// ScoreBound returns the point before all members with a score, or else after them.
func ScoreBound(score float64, after bool) Bound {
	bits := sortable(score)
	if after {
		bits++
	}
	return binary.BigEndian.AppendUint64(nil, bits)
}

// MemberBound returns the point just before a member with a score, or else just after it.
func MemberBound(score float64, name []byte, after bool) Bound {
	b := append(ScoreBound(score, false), name...)
	if after {
		b = append(b, 0)
	}
	return b
}

// Between returns the ranks of a sorted set's members from one point to another.
func (c *Collection) Between(from, to Bound) Interval {
	first, knowsFirst := c.rankAt(from)
	end, knowsEnd := c.rankAt(to)
	if !knowsFirst || !knowsEnd || end < first {
		return Interval{}
	}
	return Interval{first, end}
}

// unscore removes the second row of a member whose own row, if it had one, has gone.
func (c *Collection) unscore(own rows.Row) {
	if own.Exists() {
		e := elementOf(own)
		c.view.rows.Delete(c.orderRow(e.Value, e.Name))
	}
}

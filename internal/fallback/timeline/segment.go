package timeline

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// An Item is an encoded value with its time.
type Item struct {
	At    time.Time
	Bytes []byte
}

// An Answer is what a backend said about an interval.
type Answer struct {
	Interval
	Kind saved.Kind
	// Label is the ID of the items' shape, or the text of a refusal.
	Label string
	// Items are in the interval, and in order of time.
	Items []Item
}

// part returns what the answer says about a part of its interval.
func (a Answer) part(v Interval) Answer {
	first := func(t time.Time) int {
		i, _ := slices.BinarySearchFunc(a.Items, t, func(item Item, t time.Time) int { return item.At.Compare(t) })
		return i
	}
	a.Interval, a.Items = v, a.Items[first(v.From):first(v.To)]
	return a
}

// maxItemHead is the most that an item's time and length take.
const maxItemHead = binary.MaxVarintLen64 + 2*binary.MaxVarintLen32

// Size returns at least the bytes that the item takes in a segment.
func (item Item) Size() int { return maxItemHead + len(item.Bytes) }

// split cuts the answer into parts of about segmentSize. Items of one instant stay together.
func (a Answer) split() (parts []Answer) {
	from, size := a.From, 0
	for i, item := range a.Items {
		if size >= segmentSize && item.At.After(a.Items[i-1].At) {
			parts = append(parts, a.part(Interval{from, item.At}))
			from, size = item.At, 0
		}
		size += item.Size()
	}
	return append(parts, a.part(Interval{from, a.To}))
}

// A segment is an answer, or a part of one, or several that are joined.
type segment struct {
	Answer // without its Items, until it is loaded
	stamp  saved.Stamp
	// spread is how much longer the newest part of a joined segment would have lasted than the oldest.
	spread time.Duration
	size   int // of the field's value

	field    string // its name in the store, or empty if it is not there yet
	loaded   bool
	left     time.Duration // until it expires
	deadline int64         // the same in the store's Unix milliseconds, or 0 if it is not known
}

// with returns a segment that is yet to be stored, and is as old as s.
func (s segment) with(a Answer) *segment {
	s.Answer, s.field, s.loaded = a, "", true
	s.size = len(s.value())
	return &s
}

func (s *segment) name() string {
	name := s.stamp.Append(s.Append([]byte{byte(s.Kind)}))
	return string(append(codec.AppendUvarints(name, uint64(s.spread.Milliseconds()), uint64(s.size)), s.Label...))
}

func parseName(field string) (*segment, error) {
	r := codec.NewReader([]byte(field))
	s := &segment{field: field}
	s.Kind, s.Interval, s.stamp = saved.Kind(r.Byte()), readInterval(&r), saved.ReadStamp(&r)
	spread, size := r.Uvarint(), r.Uvarint()
	if s.Empty() || spread > uint64(s.retention().Milliseconds()) || size > maxBytes {
		r.Fail()
	}
	s.spread, s.size, s.Label = time.Duration(spread)*time.Millisecond, int(size), string(r.Rest())
	return s, r.Err()
}

func (s *segment) retention() time.Duration { return s.stamp.Age(0) }

func (s *segment) value() (value []byte) {
	last := s.From
	for _, item := range s.Items {
		value = codec.AppendBytes(appendTime(value, last.Unix(), item.At), item.Bytes)
		last = item.At
	}
	return value
}

// parseValue loads the items. A segment whose value is damaged becomes void, and so a gap.
func (s *segment) parseValue(value []byte) {
	r := codec.NewReader(value)
	for last := s.From; r.Len() > 0; {
		item := Item{readTime(&r, last.Unix()), r.Bytes()}
		if item.At.Before(last) || !s.Holds(item.At) {
			r.Fail()
		}
		s.Items, last = append(s.Items, item), item.At
	}
	if s.loaded = true; r.Err() != nil || len(value) != s.size {
		s.Answer = Answer{Interval: s.Interval, Kind: saved.Void}
	}
}

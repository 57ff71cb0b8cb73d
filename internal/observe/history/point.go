package history

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A Point sums up the samples of one step.
type Point struct {
	// Time is when the step began, in Unix seconds.
	Time int64
	// counted has a bit for each sample of a minute. Other points leave it zero.
	counted uint64
	// spans is by Figure. It keeps those that a later version has added.
	spans []span
}

type span struct {
	count    uint64
	min, max float32
	sum      float64
}

// A Summary is a figure over one step.
type Summary struct {
	Samples        int
	Min, Mean, Max float64
}

// Of returns a figure's summary, unless it is a gap.
func (p Point) Of(f Figure) (_ Summary, measured bool) {
	if int(f) >= len(p.spans) || p.spans[f].count == 0 {
		return Summary{}, false
	}
	s := p.spans[f]
	least, most := float64(s.min), float64(s.max)
	return Summary{int(s.count), least, min(max(s.sum/float64(s.count), least), most), most}, true
}

// claim reports whether a sample is new to its minute's point, and notes that it no longer is.
func (p *Point) claim(s Sample) bool {
	before := p.counted
	p.counted |= 1 << ((s.Time - p.Time) / Recent.seconds())
	return p.counted != before
}

func (p *Point) add(s Sample) {
	for f := range Figures {
		if int(f) == len(p.spans) {
			p.spans = append(p.spans, span{})
		}
		value, measured := s.Get(f)
		if !measured {
			continue
		}
		sp, v := &p.spans[f], float32(value)
		if sp.count == 0 {
			sp.min, sp.max = v, v
		}
		*sp = span{sp.count + 1, min(sp.min, v), max(sp.max, v), sp.sum + value}
	}
}

const pointFormat = 1

func (p Point) encode() []byte {
	return codec.AppendList(binary.AppendUvarint(binary.AppendVarint([]byte{pointFormat}, p.Time), p.counted), p.spans, span.appendTo)
}

func (s span) appendTo(dst []byte) []byte {
	if dst = binary.AppendUvarint(dst, s.count); s.count == 0 {
		return dst
	}
	return binary.BigEndian.AppendUint64(appendFloat(s.max, appendFloat(s.min, dst)), math.Float64bits(s.sum))
}

func decodePoint(b []byte) (Point, error) {
	in := codec.NewReader(b)
	if format := in.Byte(); format != pointFormat {
		return Point{}, fmt.Errorf("it has format %d, and this release reads format %d", format, pointFormat)
	}
	p := Point{in.Varint(), in.Uvarint(), codec.ReadList(&in, readSpan)}
	return p, in.Finish()
}

func readSpan(in *codec.Reader) span {
	if count := in.Uvarint(); count > 0 {
		return span{count, readFloat(in), readFloat(in), math.Float64frombits(in.Uint64())}
	}
	return span{}
}

package history

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// Interval is the time between two samples.
const Interval = 2 * time.Second

// A Sample is the figures of a node, or of the cluster, over one Interval.
type Sample struct {
	// Time is when the Interval began, in Unix seconds. It is a multiple of it.
	Time int64
	// values is NaN where nothing was measured.
	values [figureCount]float32
}

// NewSample returns one without figures, for the Interval that an instant is in.
func NewSample(at time.Time) Sample {
	s := Sample{Time: Recent.start(at.Unix())}
	for f := range s.values {
		s.values[f] = float32(math.NaN())
	}
	return s
}

// Set records a figure, unless the value is not finite, as after a division by zero.
func (s *Sample) Set(f Figure, value float64) {
	if math.Abs(value) <= math.MaxFloat32 {
		s.values[f] = float32(value)
	}
}

// Get returns a figure, if it was measured.
func (s *Sample) Get(f Figure) (value float64, measured bool) {
	value = float64(s.values[f])
	return value, !math.IsNaN(value)
}

// SetRate records how fast a counter has grown. One that has gone back was reset at an
// unknown moment, which leaves a gap.
func (s *Sample) SetRate(f Figure, before, after uint64, elapsed time.Duration) {
	if after >= before && elapsed > 0 {
		s.Set(f, float64(after-before)/elapsed.Seconds())
	}
}

// Combine returns the cluster's sample, from those of its nodes.
func Combine(at time.Time, nodes []Sample) Sample {
	all := NewSample(at)
	for f := range Figures {
		if value, measured := figures[f].combine(f, nodes); measured {
			all.Set(f, value)
		}
	}
	return all
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (s Sample) MarshalBinary() ([]byte, error) {
	return codec.AppendList(binary.AppendVarint(nil, s.Time), s.values[:], appendFloat), nil
}

// UnmarshalBinary ignores the figures that a later version has added.
func (s *Sample) UnmarshalBinary(b []byte) error {
	in := codec.NewReader(b)
	*s = NewSample(time.Unix(in.Varint(), 0))
	for f, value := range codec.ReadList(&in, readFloat) {
		if Figure(f) < figureCount {
			s.Set(Figure(f), float64(value))
		}
	}
	return in.Finish()
}

func appendFloat(x float32, dst []byte) []byte {
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(x))
}

func readFloat(in *codec.Reader) float32 {
	if b := in.Take(4); b != nil {
		return math.Float32frombits(binary.BigEndian.Uint32(b))
	}
	return 0
}

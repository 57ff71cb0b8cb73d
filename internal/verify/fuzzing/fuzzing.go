// Package fuzzing holds the properties that the fuzz tests of several decoders share.
package fuzzing

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"testing"
)

const (
	// perByte allows for lists of one-byte items that each become a struct, and for the
	// copies that a growing slice leaves behind.
	perByte = 256
	// noise allows for what the fuzzing engine's own goroutines allocate meanwhile.
	noise = 128 << 10
)

// Bounded fails the test if work allocates more than a fixed amount, plus an amount in
// proportion to its input. No other test may be running.
func Bounded(t *testing.T, fixed int, input []byte, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if got, limit := after.TotalAlloc-before.TotalAlloc, uint64(fixed+noise+perByte*len(input)); got > limit {
		t.Fatalf("%d bytes of input took %d of memory, and may take %d", len(input), got, limit)
	}
}

// Codec fuzzes a decoder, starting from the encodings of the seeds. It must be Bounded and
// leave its input alone, and whatever it accepts must come back from a new encoding, which
// is no longer than the input.
func Codec[T any](f *testing.F, decode func([]byte) (T, error), appendTo func(T, []byte) []byte, seeds ...T) {
	for _, seed := range seeds {
		encoded := appendTo(seed, nil)
		if _, err := decode(encoded); err != nil {
			f.Fatalf("the seed %+v is refused: %v", seed, err)
		}
		f.Add(encoded)
		f.Add(encoded[:len(encoded)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value T
		var err error
		input := slices.Clone(data)
		if Bounded(t, 0, input, func() { value, err = decode(input) }); !bytes.Equal(input, data) {
			t.Fatalf("the input has become %x", input)
		}
		if err != nil {
			return
		}
		encoded := appendTo(value, nil)
		if again, err := decode(encoded); err != nil || !reflect.DeepEqual(value, again) || len(encoded) > len(data) {
			t.Fatalf("%+v came back from %x as %+v, with the error %v", value, encoded, again, err)
		}
	})
}

// Split cuts data into pieces that are each one longer than the next of sizes, which
// repeat. With no sizes, each piece is one byte.
func Split(data, sizes []byte) (pieces [][]byte) {
	for i := 0; len(data) > 0; i++ {
		n := 1
		if len(sizes) > 0 {
			n = min(len(data), 1+int(sizes[i%len(sizes)]))
		}
		pieces, data = append(pieces, data[:n]), data[n:]
	}
	return pieces
}

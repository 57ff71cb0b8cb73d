package dump

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/request"
)

// A dump is the magic, a header frame, frames of entries and a trailer frame. A frame is
//
//	number (4 bytes) | kind (1) | size (4) | payload | checksum (8)
//
// in big-endian order. The checksum is the XXH64 of all the dump's frames so far, less
// their checksums, so no frame fits anywhere else, in this dump or another. This much is
// the same in every version, so that damage is never taken for a later one.
const (
	magic      = "patchouli dump\n\x00"
	prefixSize = 9
	sumSize    = 8

	// A frame ends with the entry that brings it to fullFrame.
	fullFrame = 64 << 10
	maxFrame  = request.MaxValueSize + 1<<20
)

type frameKind byte

const (
	headerFrame frameKind = iota + 1
	entriesFrame
	trailerFrame
)

// The reasons to refuse a dump. Test for them with [errors.Is].
var (
	// ErrDamaged means that the input is not a whole, unchanged dump.
	ErrDamaged = errors.New("the dump is damaged")
	// ErrTooNew means that only a later version of Patchouli can read the dump.
	ErrTooNew = errors.New("the dump needs a later version of Patchouli")
)

// A chain is the state of a sequence of frames.
type chain struct {
	digest *xxhash.Digest
	frames uint32
	size   int64 // with the magic
}

func newChain() chain { return chain{digest: xxhash.New(), size: int64(len(magic))} }

// extend returns the checksum of the next frame.
func (c *chain) extend(prefix, payload []byte) uint64 {
	_, _ = c.digest.Write(prefix) // it never fails
	_, _ = c.digest.Write(payload)
	c.frames++
	c.size += int64(prefixSize + len(payload) + sumSize)
	return c.digest.Sum64()
}

type frameWriter struct {
	chain
	out *bufio.Writer
}

func newFrameWriter(w io.Writer) *frameWriter {
	out := bufio.NewWriterSize(w, 2*fullFrame)
	_, _ = out.WriteString(magic) // out remembers its first error
	return &frameWriter{newChain(), out}
}

func (w *frameWriter) write(kind frameKind, payload []byte) error {
	prefix := append(binary.BigEndian.AppendUint32(nil, w.frames), byte(kind))
	prefix = binary.BigEndian.AppendUint32(prefix, uint32(len(payload)))
	for _, part := range [][]byte{prefix, payload, binary.BigEndian.AppendUint64(nil, w.extend(prefix, payload))} {
		_, _ = w.out.Write(part)
	}
	return w.out.Flush()
}

type frameReader struct {
	chain
	in io.Reader
	// start is where the latest frame began.
	start int64
}

func newFrameReader(in io.Reader) (*frameReader, error) {
	r := &frameReader{chain: newChain(), in: in}
	got, err := r.take(len(magic))
	if errors.Is(err, ErrDamaged) || err == nil && string(got) != magic {
		return nil, fmt.Errorf("%w, or is no dump: it does not begin as one", ErrDamaged)
	}
	return r, err
}

// read returns a payload that belongs to the caller.
func (r *frameReader) read() (frameKind, []byte, error) {
	r.start = r.size
	prefix, err := r.take(prefixSize)
	if err != nil {
		return 0, nil, err
	}
	number, kind, size := binary.BigEndian.Uint32(prefix), frameKind(prefix[4]), binary.BigEndian.Uint32(prefix[5:])
	if number != r.frames {
		return 0, nil, r.damage("frame %d stands in the place of frame %d", number, r.frames)
	}
	if size > maxFrame {
		return 0, nil, r.damage("a frame claims %d bytes", size)
	}
	rest, err := r.take(int(size) + sumSize)
	if err != nil {
		return 0, nil, err
	}
	if r.extend(prefix, rest[:size]) != binary.BigEndian.Uint64(rest[size:]) {
		return 0, nil, r.damage("the checksum of frame %d is wrong", number)
	}
	return kind, rest[:size], nil
}

// end checks that nothing follows.
func (r *frameReader) end() error {
	r.start = r.size
	switch _, err := r.take(1); {
	case err == nil:
		return r.damage("something follows its end")
	case errors.Is(err, ErrDamaged):
		return nil
	default:
		return err
	}
}

func (r *frameReader) take(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(r.in, b)
	if err == io.EOF || err == io.ErrUnexpectedEOF { // a wrapped one is the input's own failure
		return nil, r.damage("it is cut short")
	}
	return b, err
}

func (r *frameReader) damage(format string, args ...any) error {
	return fmt.Errorf("%w from byte %d: %s", ErrDamaged, r.start, fmt.Sprintf(format, args...))
}

package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

// A tape is a connection that is read in the given pieces, and keeps what is written to it.
type tape struct {
	net.Conn
	pieces  [][]byte
	written []byte
}

func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

func (c *tape) Read(p []byte) (int, error) {
	if len(c.pieces) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.pieces[0])
	if c.pieces[0] = c.pieces[0][n:]; len(c.pieces[0]) == 0 {
		c.pieces = c.pieces[1:]
	}
	return n, nil
}

func (c *tape) Write(p []byte) (int, error) {
	c.written = append(c.written, p...)
	return len(p), nil
}

// readStream returns the frames behind a greeting, and why they end.
func readStream(pieces ...[]byte) (frames [][]byte, err error) {
	conn := &tape{pieces: pieces}
	if _, err := readGreeting(conn); err != nil {
		return nil, err
	}
	for r := newFrameReader(conn, forever, forever); ; {
		frame, err := r.read()
		if err != nil {
			return frames, err
		}
		frames = append(frames, frame)
	}
}

// streamOf requires the two writers to agree.
func streamOf(t *testing.T, frames [][]byte) []byte {
	var plain, sealed tape
	must(t, (&frameWriter{conn: &plain}).write(frames))
	must(t, newRecordWriter(&sealed, forever).write(frames))
	if !bytes.Equal(plain.written, sealed.written) {
		t.Fatalf("one writer gives %x, and the other %x", plain.written, sealed.written)
	}
	return plain.written
}

// The stream is a greeting, good frames cut from the payload, and then any bytes at all.
func FuzzFrames(f *testing.F) {
	for _, tail := range []string{"", "\x00\x00", "\x10\x00\x00\x00crc!x", "\xff\xff\xff\xffcrc!", string(appendFrameHeader(nil, []byte("x"))) + "x"} {
		f.Add([]byte(greeting), []byte("some frames"), []byte(tail), []byte{0, 4, 1})
	}
	f.Fuzz(func(t *testing.T, opening, payload, tail, sizes []byte) {
		sent := fuzzing.Split(payload, sizes)
		stream := slices.Concat(opening, streamOf(t, sent), tail)
		var frames [][]byte
		var end error
		fuzzing.Bounded(t, readBufferSize+firstAllocation, stream, func() { frames, end = readStream(stream) })

		split, splitEnd := readStream(fuzzing.Split(stream, sizes)...)
		if !slices.EqualFunc(frames, split, bytes.Equal) || end.Error() != splitEnd.Error() {
			t.Fatalf("whole it gives %x and %v, in pieces %x and %v", frames, end, split, splitEnd)
		}
		if string(opening) == greeting && !slices.EqualFunc(frames[:min(len(frames), len(sent))], sent, bytes.Equal) {
			t.Fatalf("sent %x, read %x and %v", sent, frames, end)
		}
		if len(stream) < len(greeting) || !bytes.HasPrefix(stream, []byte(magic)) {
			if len(frames) > 0 {
				t.Fatalf("read %x without a greeting", frames)
			}
			return
		}
		rest, faithful := bytes.CutPrefix(stream[len(greeting):], streamOf(t, frames))
		if !faithful || errors.Is(end, io.EOF) != (len(rest) == 0) {
			t.Fatalf("read %x and %v, with %x left", frames, end, rest)
		}
	})
}

package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// After the handshake frames flow from the dialler, each behind its length and a
// CRC-32C of length and frame, both of four big-endian bytes. The listener sends
// only pulses, single bytes that show it to be alive.
const (
	frameHeaderSize = 8

	readBufferSize = 64 << 10
	recordSize     = 16 << 10 // the most that TLS seals at once
	// A frame's buffer starts at no more than firstAllocation and grows as its
	// bytes arrive, so that a length alone claims little memory.
	firstAllocation = 1 << 20
	growthFactor    = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum = errors.New("a frame fails its checksum")
)

func writePulse(conn net.Conn) error {
	_, err := conn.Write([]byte{0})
	return err
}

func frameChecksum(length, frame []byte) uint32 {
	return crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, frame)
}

func appendFrameHeader(dst, frame []byte) []byte {
	length := len(dst)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(frame)))
	return binary.BigEndian.AppendUint32(dst, frameChecksum(dst[length:], frame))
}

// A frameWriter writes batches of frames without copying them.
type frameWriter struct {
	conn     net.Conn
	progress time.Duration

	headers []byte
	pieces  net.Buffers
	unsent  net.Buffers // a field, or it would be allocated for each write
}

// write fails once a whole progress period passes with no byte accepted.
func (w *frameWriter) write(frames [][]byte) error {
	w.headers, w.pieces = w.headers[:0], w.pieces[:0]
	for _, frame := range frames {
		start := len(w.headers)
		w.headers = appendFrameHeader(w.headers, frame)
		w.pieces = append(w.pieces, w.headers[start:], frame)
	}
	defer clear(w.pieces)
	for w.unsent = w.pieces; ; {
		if err := w.conn.SetWriteDeadline(time.Now().Add(w.progress)); err != nil {
			return err
		}
		if n, err := w.unsent.WriteTo(w.conn); n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

// A recordWriter is the frameWriter of a tls.Conn, which would seal each header and
// each frame in a record of its own, and cannot go on after a write has timed out.
type recordWriter struct {
	buffered *bufio.Writer
	header   [frameHeaderSize]byte
}

func newRecordWriter(conn net.Conn, progress time.Duration) *recordWriter {
	return &recordWriter{buffered: bufio.NewWriterSize(patientWriter{conn, progress}, recordSize)}
}

// write fails once one record has taken a whole progress period.
func (w *recordWriter) write(frames [][]byte) error {
	for _, frame := range frames {
		// An error sticks, and Flush returns it.
		_, _ = w.buffered.Write(appendFrameHeader(w.header[:0], frame))
		_, _ = w.buffered.Write(frame)
	}
	return w.buffered.Flush()
}

// A patientWriter gives each record's worth of a write a deadline of its own.
type patientWriter struct {
	conn     net.Conn
	patience time.Duration
}

func (w patientWriter) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, recordSize) {
		if err := w.conn.SetWriteDeadline(time.Now().Add(w.patience)); err != nil {
			return written, err
		}
		n, err := w.conn.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// A patientReader gives each read a deadline of its own.
type patientReader struct {
	conn     net.Conn
	patience time.Duration
}

func (r *patientReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(r.patience)); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}

type frameReader struct {
	source         patientReader
	buffered       *bufio.Reader
	idle, progress time.Duration // patience between frames, and within one
	header         [frameHeaderSize]byte
}

func newFrameReader(conn net.Conn, idle, progress time.Duration) *frameReader {
	r := &frameReader{source: patientReader{conn: conn}, idle: idle, progress: progress}
	r.buffered = bufio.NewReaderSize(&r.source, readBufferSize)
	return r
}

// read returns a fresh slice, or io.EOF if the sender hung up between frames.
func (r *frameReader) read() ([]byte, error) {
	r.source.patience = r.idle
	if _, err := r.buffered.Peek(1); err != nil {
		return nil, err
	}
	r.source.patience = r.progress
	if _, err := io.ReadFull(r.buffered, r.header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(r.header[:4])
	if length > MaxFrameSize {
		return nil, errFrameTooLarge
	}
	frame := []byte{}
	for size := int(length); len(frame) < size; {
		grown := make([]byte, min(size, max(firstAllocation, growthFactor*len(frame))))
		if _, err := io.ReadFull(r.buffered, grown[copy(grown, frame):]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		frame = grown
	}
	if binary.BigEndian.Uint32(r.header[4:]) != frameChecksum(r.header[:4], frame) {
		return nil, errChecksum
	}
	return frame, nil
}

package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

// The dialler sends a greeting, the magic and one byte of version, and the
// listener answers with its own. Then frames flow from the dialler, each behind
// its length and a CRC-32C of length and frame, both of four big-endian bytes.
// The listener sends only pulses, single bytes that show it to be alive.
const (
	magic           = "\x00patchouli"
	protocolVersion = 1
	frameHeaderSize = 8

	readBufferSize = 64 << 10
	// A frame's buffer starts at no more than firstAllocation and grows as its
	// bytes arrive, so that a length alone claims little memory.
	firstAllocation = 1 << 20
	growthFactor    = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errStranger = errors.New("it does not speak Patchouli's peer protocol")
	errChecksum = errors.New("a frame fails its checksum")
)

func writeGreeting(conn net.Conn) error {
	_, err := conn.Write(append([]byte(magic), protocolVersion))
	return err
}

// readGreeting gives up at the first wrong byte, since a stranger may send less
// than a greeting and then wait for an answer.
func readGreeting(conn net.Conn) (version byte, err error) {
	var greeting [len(magic) + 1]byte
	for have := 0; have < len(greeting); {
		n, err := conn.Read(greeting[have:])
		have += n
		if !strings.HasPrefix(magic, string(greeting[:min(have, len(magic))])) {
			return 0, errStranger
		}
		if err != nil {
			return 0, fmt.Errorf("handshake: %w", err)
		}
	}
	return greeting[len(magic)], nil
}

func checkVersion(version byte) error {
	if version != protocolVersion {
		return fmt.Errorf("it speaks version %d of the peer protocol, and this build only %d", version, protocolVersion)
	}
	return nil
}

func frameChecksum(length, frame []byte) uint32 {
	return crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, frame)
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
		w.headers = binary.BigEndian.AppendUint32(w.headers, uint32(len(frame)))
		w.headers = binary.BigEndian.AppendUint32(w.headers, frameChecksum(w.headers[start:], frame))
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

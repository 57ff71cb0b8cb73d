package rdb

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"io"
	"strconv"
)

const (
	checksumSize = 8
	bufferSize   = 256 << 10
	// maxStringSize leaves room for a packed collection with a few values of the largest size.
	maxStringSize = 128 << 20
)

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// A checksum is the format's CRC-64, which lacks the two inversions of Go's.
type checksum uint64

func (c *checksum) Write(b []byte) (int, error) {
	*c = checksum(^crc64.Update(^uint64(*c), jones, b))
	return len(b), nil
}

// An input reads the numbers and strings of a file, up to its checksum. After the first
// failure it gives zeros, so a caller need only look at err to end a loop.
type input struct {
	from         *bufio.Reader
	offset, size int64
	sum          checksum
	err          error
}

func newInput(file io.ReaderAt, size int64) *input {
	in := &input{size: max(size-checksumSize, 0)}
	in.from = bufio.NewReaderSize(io.TeeReader(io.NewSectionReader(file, 0, in.size), &in.sum), int(min(bufferSize, in.size)))
	return in
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *input) damaged(format string, args ...any) {
	in.fail(fmt.Errorf("%w before byte %d: %s", ErrDamaged, in.offset, fmt.Sprintf(format, args...)))
}

// has reports whether n more bytes can be read, and fails if not.
func (in *input) has(n uint64) bool {
	if n > uint64(in.size-in.offset) {
		in.damaged("it is cut short")
	}
	return in.err == nil
}

func (in *input) bytes(n uint64) []byte {
	if !in.has(n) {
		return nil
	}
	b := make([]byte, n)
	_, err := io.ReadFull(in.from, b)
	in.fail(err)
	in.offset += int64(n)
	return b
}

func (in *input) skip(n uint64) {
	if in.has(n) {
		_, err := io.CopyN(io.Discard, in.from, int64(n))
		in.fail(err)
		in.offset += int64(n)
	}
}

func (in *input) byte() byte {
	if !in.has(1) {
		return 0
	}
	b, err := in.from.ReadByte()
	in.fail(err)
	in.offset++
	return b
}

// signed reads an integer of n bytes, the lowest first.
func (in *input) signed(n uint64) int64 { return littleEndian(in.bytes(n)) }

func littleEndian(b []byte) int64 {
	var padded [8]byte
	copy(padded[8-len(b):], b)
	return int64(binary.LittleEndian.Uint64(padded[:])) >> (64 - 8*len(b))
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

// length reads a number in the format's variable width.
func (in *input) length() uint64 { return in.lengthFrom(in.byte()) }

func (in *input) lengthFrom(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | uint64(in.byte())
	case first == 0x80:
		return bigEndian(in.bytes(4))
	case first == 0x81:
		return bigEndian(in.bytes(8))
	default:
		in.damaged("%#x begins no length", first)
		return 0
	}
}

func (in *input) skipLengths(n int) {
	for range n {
		in.length()
	}
}

// each reads a count, and then that many items.
func (in *input) each(item func()) {
	for n := in.length(); n > 0 && in.err == nil; n-- {
		item()
	}
}

// The first bytes of the strings that do not begin with their length.
const (
	stringInt8 = 0xc0 + iota
	stringInt16
	stringInt32
	stringLZF
)

// stringUpTo reads a string, or passes over it if it is longer than the limit.
func (in *input) stringUpTo(limit uint64) (s []byte, fits bool) {
	switch first := in.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		return strconv.AppendInt(nil, in.signed(1<<(first-stringInt8)), 10), true
	case stringLZF:
		packed, size := in.length(), in.length()
		if max(packed, size) > limit {
			in.skip(packed)
			return nil, false
		}
		s, ok := expandLZF(in.bytes(packed), int(size))
		if !ok {
			in.damaged("a compressed string is malformed")
		}
		return s, true
	default:
		size := in.lengthFrom(first)
		if size > limit {
			in.skip(size)
			return nil, false
		}
		return in.bytes(size), true
	}
}

func (in *input) skipString() { in.stringUpTo(0) }

// name reads a string that cannot be passed over.
func (in *input) name() string {
	s, fits := in.stringUpTo(maxStringSize)
	if !fits {
		in.fail(fmt.Errorf("%w: a name longer than %d MiB", ErrUnsupported, maxStringSize>>20))
	}
	return string(s)
}

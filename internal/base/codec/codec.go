// Package codec holds the primitives that every stored and transmitted format
// is built from: varints and length-prefixed bytes.
//
// Writers append to a slice, with encoding/binary for numbers. A Reader
// remembers its first error, so a decoder reads all its fields and checks once.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports input that is cut short, overlong or out of range.
var ErrMalformed = errors.New("malformed encoding")

// AppendBytes appends b behind its length.
func AppendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// AppendUvarints appends each number as an unsigned varint.
func AppendUvarints(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// AppendBool appends b as one byte.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Frame puts a length before dst[start:], as AppendBytes would have. It lets a
// writer produce a field in place when the length is known only afterwards.
func Frame(dst []byte, start int) []byte {
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(len(dst)-start))
	dst = append(dst, length[:n]...)
	copy(dst[start+n:], dst[start:])
	copy(dst[start:], length[:n])
	return dst
}

// A Reader decodes a byte slice. After an error it is empty and every method
// returns a zero value. Slices that it returns alias the input.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Fail marks the input malformed, for a decoder that finds a value out of range.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Finish is Err, and also fails if input is left over.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.Err()
}

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Uvarint reads an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Varint reads a signed varint.
func (r *Reader) Varint() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Uint64 reads eight big-endian bytes.
func (r *Reader) Uint64() uint64 {
	if b := r.Take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool {
	b := r.Byte()
	if b > 1 {
		r.Fail()
	}
	return b == 1
}

// Count reads the number of items that follow, each of at least one byte. It
// never exceeds the unread input, so it is safe to allocate by.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Text is Bytes, copied into a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Take(len(r.rest)) }

// Take reads exactly n bytes.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// AppendList appends the number of items, and then each by appendItem.
func AppendList[T any](dst []byte, items []T, appendItem func(item T, dst []byte) []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(items)))
	for _, item := range items {
		dst = appendItem(item, dst)
	}
	return dst
}

// ReadList reads what AppendList wrote.
func ReadList[T any](r *Reader, readItem func(*Reader) T) (items []T) {
	for n := r.Count(); len(items) < n && !r.failed; {
		items = append(items, readItem(r))
	}
	return items
}

package rdb

import (
	"math/bits"
	"strconv"
)

// A packing is a way to keep many items in one string. It reports whether the string is well formed.
type packing func(packed []byte, item func(string)) bool

const endOfItems = 0xff

// A cursor takes bytes from a string in memory. Once it has run out it gives none.
type cursor struct {
	rest   []byte
	broken bool
}

func (c *cursor) take(n uint64) []byte {
	if c.broken = c.broken || n > uint64(len(c.rest)); c.broken {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) unsigned(n uint64) uint64 { return uint64(littleEndian(c.take(n))) & (1<<(8*n) - 1) }
func (c *cursor) number(n uint64) string   { return decimal(littleEndian(c.take(n))) }
func (c *cursor) text(n uint64) string     { return string(c.take(n)) }
func (c *cursor) exhausted() bool          { return !c.broken && len(c.rest) == 0 }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// items reads a count, and entries up to the end mark.
func (c *cursor) items(entry func(first uint64) string, item func(string)) bool {
	const uncounted = 0xffff
	declared, found := c.unsigned(2), uint64(0)
	for first := c.unsigned(1); first != endOfItems && !c.broken; first = c.unsigned(1) {
		item(entry(first))
		found++
	}
	return c.exhausted() && (declared == found || declared == uncounted)
}

func listpack(packed []byte, item func(string)) bool {
	c := &cursor{rest: packed}
	return c.unsigned(4) == uint64(len(packed)) && c.items(c.listpackEntry, item)
}

func (c *cursor) listpackEntry(first uint64) (s string) {
	before := len(c.rest) + 1
	switch {
	case first < 0x80:
		s = decimal(int64(first))
	case first < 0xc0:
		s = c.text(first & 0x3f)
	case first < 0xe0: // 13 bits with a sign
		s = decimal(int64(first<<8|c.unsigned(1)) << 51 >> 51)
	case first < 0xf0:
		s = c.text(first&0x0f<<8 | c.unsigned(1))
	case first == 0xf0:
		s = c.text(c.unsigned(4))
	case first <= 0xf3:
		s = c.number(first - 0xf1 + 2)
	case first == 0xf4:
		s = c.number(8)
	default:
		c.broken = true
	}
	c.skipBackLength(uint(before - len(c.rest)))
	return s
}

// skipBackLength passes over the size that ends a listpack's entry, seven bits to a byte. Some
// servers put a zero before a size that just fills its bytes, and no other size begins with one.
func (c *cursor) skipBackLength(size uint) {
	if len(c.rest) > 0 && c.rest[0] == 0 {
		c.take(1)
	}
	c.take(uint64(bits.Len(size)+6) / 7)
}

func ziplist(packed []byte, item func(string)) bool {
	c := &cursor{rest: packed}
	size := c.unsigned(4)
	c.take(4) // where the last entry is
	return size == uint64(len(packed)) && c.items(c.ziplistEntry, item)
}

var ziplistNumberSizes = map[uint64]uint64{0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8}

func (c *cursor) ziplistEntry(previousSize uint64) string {
	if previousSize == 0xfe {
		c.take(4)
	}
	switch kind := c.unsigned(1); {
	case kind < 0x40:
		return c.text(kind)
	case kind < 0x80:
		return c.text(kind&0x3f<<8 | c.unsigned(1))
	case kind == 0x80:
		return c.text(bigEndian(c.take(4)))
	case kind >= 0xf1 && kind <= 0xfd:
		return decimal(int64(kind - 0xf1))
	case ziplistNumberSizes[kind] > 0:
		return c.number(ziplistNumberSizes[kind])
	default:
		c.broken = true
		return ""
	}
}

func intset(packed []byte, item func(string)) bool {
	c := &cursor{rest: packed}
	width, count := c.unsigned(4), c.unsigned(4)
	if width != 2 && width != 4 && width != 8 || width*count != uint64(len(c.rest)) {
		return false
	}
	for range count {
		item(c.number(width))
	}
	return c.exhausted()
}

// expandLZF undoes the compression of a string, and reports whether that gave size bytes.
func expandLZF(packed []byte, size int) ([]byte, bool) {
	const bestRatio = 88 // three bytes repeat at most 264
	if size/bestRatio > len(packed) {
		return nil, false
	}
	c, out := &cursor{rest: packed}, make([]byte, 0, size)
	for len(c.rest) > 0 && !c.broken && len(out) < size {
		control := c.unsigned(1)
		length := control >> 5
		if length == 0 {
			out = append(out, c.take(control+1)...)
			continue
		}
		if length == 7 {
			length += c.unsigned(1)
		}
		distance := int(control&0x1f<<8|c.unsigned(1)) + 1
		if distance > len(out) {
			return nil, false
		}
		for range length + 2 { // byte by byte, since the copy may overlap its source
			out = append(out, out[len(out)-distance])
		}
	}
	return out, c.exhausted() && len(out) == size
}

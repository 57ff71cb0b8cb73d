package sm

import (
	"encoding/binary"
	"math/bits"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const groupBits = "bitmap"

var bitCommands = group(groupBits,
	read(200, "getbit", 3, oneKey, getbit).
		doc("key offset", "Returns one bit of an atom."),
	write(201, "setbit", 4, oneKey, setbit).
		doc("key offset bit", "Sets one bit, padding the atom with zeros if need be, and returns the bit before."),
	read(202, "bitcount", -2, oneKey, bitcount).
		doc("key [start [end [BYTE | BIT]]]", "Counts the bits that are set."),
	read(203, "bitpos", -3, oneKey, bitpos).
		doc("key bit [start [end [BYTE | BIT]]]", "Finds the first bit that is set, or the first that is clear."),
	write(204, "bitop", -4, Command{FirstKey: 2, LastKey: -1, KeyStep: 1}, bitop).
		doc("<AND | OR | XOR | NOT> destination key [key ...]", "Combines atoms bit by bit, and stores the result."),
	write(205, "bitfield", -2, oneKey, bitfield).
		doc("key [GET encoding offset | SET encoding offset value | INCRBY encoding offset increment | OVERFLOW <WRAP | SAT | FAIL>] ...",
			"Reads and changes integers of any width at any bit."),
	read(206, "bitfield_ro", -2, oneKey, bitfield).
		doc("key [GET encoding offset] ...", "Reads integers of any width at any bit."),
)

const (
	errBitOffset failure = "ERR bit offset is not an integer or out of range"

	maxBits = 8 * request.MaxValueSize
	// bytesPerVisit is how much of an atom takes as long to go through as a row to walk over.
	bytesPerVisit = 256
)

// A bitmap is an atom whose bits count from the highest of its first byte. Those
// past its end are clear.
type bitmap []byte

func (b bitmap) bit(i int) byte {
	if i/8 >= len(b) {
		return 0
	}
	return b[i/8] >> (7 - i%8) & 1
}

func (b bitmap) setBit(i int, bit byte) { b[i/8] = b[i/8]&^(0x80>>(i%8)) | bit<<(7-i%8) }

// widened returns a copy that has at least n bits.
func (b bitmap) widened(n int) bitmap {
	wide := make(bitmap, max(len(b), (n+7)/8))
	copy(wide, b)
	return wide
}

// count returns how many bits are set from first up to end.
func (b bitmap) count(first, end int) (n int) {
	for i := first; i < end; {
		if i%8 == 0 && end-i >= 64 {
			n, i = n+bits.OnesCount64(binary.BigEndian.Uint64(b[i/8:])), i+64
		} else {
			n, i = n+int(b.bit(i)), i+1
		}
	}
	return n
}

// find returns the position of a bit from first up to end, or end if there is none.
func (b bitmap) find(bit byte, first, end int) int {
	without := uint64(0) - uint64(1-bit)
	for i := first; i < end; {
		switch {
		case i%8 == 0 && end-i >= 64 && binary.BigEndian.Uint64(b[i/8:]) == without:
			i += 64
		case b.bit(i) == bit:
			return i
		default:
			i++
		}
	}
	return end
}

// parseBitOffset reads a number of units, each of so many bits.
func parseBitOffset(arg []byte, unit int) (int, error) {
	n, err := parseInt(arg)
	if err != nil || n < 0 || n > int64((maxBits-1)/unit) {
		return 0, errBitOffset
	}
	return int(n) * unit, nil
}

func getbit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	r, err := c.atom(c.key(1))
	c.count(int(bitmap(r.Value).bit(offset)))
	return err
}

func setbit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	bit, err := parseInt(c.args[3])
	if err != nil || bit&^1 != 0 {
		return failure("ERR bit is not an integer or out of range")
	}
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	old := bitmap(r.Value).bit(offset)
	if c.count(int(old)); old != byte(bit) || offset/8 >= len(r.Value) {
		value := bitmap(r.Value).widened(offset + 1)
		value.setBit(offset, byte(bit))
		c.view.PutAtom(k, value, r.Deadline)
		c.notify(keyevent.String, "setbit", k)
	}
	return nil
}

// A bitRange is the last arguments of BITCOUNT or BITPOS. Its ends are included, and
// count from the atom's end if they are negative.
type bitRange struct {
	start, last int64
	unit        int64 // in bits
	closed      bool  // last was given
}

func parseBitRange(args [][]byte) (r bitRange, err error) {
	r = bitRange{last: -1, unit: 8, closed: len(args) > 1}
	if len(args) > 3 {
		return r, errSyntax
	}
	if len(args) > 0 {
		if r.start, err = parseInt(args[0]); err != nil {
			return r, err
		}
	}
	if len(args) == 3 && isWord(args[2], "bit") {
		r.unit = 1
	} else if len(args) == 3 && !isWord(args[2], "byte") {
		return r, errSyntax
	}
	if r.closed {
		r.last, err = parseInt(args[1])
	}
	return r, err
}

// in returns the range's bits, from first up to end. As in Valkey, an end that lies
// before the start of the atom means its first unit.
func (r bitRange) in(b bitmap) (first, end int) {
	size := int64(len(b)) * 8 / r.unit
	resolve := func(i int64) int64 {
		if i < 0 {
			return max(i+size, 0)
		}
		return i
	}
	start, last := resolve(r.start), min(resolve(r.last), size-1)
	if start > last {
		return 0, 0
	}
	return int(start * r.unit), int((last + 1) * r.unit)
}

func bitcount(c *call) error {
	within, err := parseBitRange(c.args[2:])
	if err != nil {
		return err
	}
	r, err := c.atom(c.key(1))
	first, end := within.in(r.Value)
	if within.start < 0 && within.start > within.last {
		end = first
	}
	c.view.Visited += (end - first) / 8 / bytesPerVisit
	c.count(bitmap(r.Value).count(first, end))
	return err
}

func bitpos(c *call) error {
	bit, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if bit&^1 != 0 {
		return failure("ERR The bit argument must be 1 or 0.")
	}
	within, err := parseBitRange(c.args[3:])
	if err != nil {
		return err
	}
	r, err := c.atom(c.key(1))
	first, end := within.in(r.Value)
	found := bitmap(r.Value).find(byte(bit), first, end)
	c.view.Visited += (found - first) / 8 / bytesPerVisit
	// Unless the range says where to stop, the search goes on into the clear bits past the end.
	if found < end || bit == 0 && (!r.Exists() || first < end && !within.closed) {
		c.count(found)
	} else {
		c.count(-1)
	}
	return err
}

// bitOperators combine eight bytes of a result with as many of the next source.
var bitOperators = [...]struct {
	name    string
	combine func(result, source uint64) uint64
}{
	{"and", func(a, b uint64) uint64 { return a & b }},
	{"or", func(a, b uint64) uint64 { return a | b }},
	{"xor", func(a, b uint64) uint64 { return a ^ b }},
	{"not", func(_, b uint64) uint64 { return ^b }},
}

// maxCombined bounds the work of BITOP: its longest source, times the number of sources.
const maxCombined = 256 << 20

var errTooMuchToCombine = failuref("ERR BITOP exceeds the limit of %d bytes for its longest source times their number", maxCombined)

func bitop(c *call) error {
	var combine func(result, source uint64) uint64
	for _, operator := range &bitOperators {
		if isWord(c.args[1], operator.name) {
			combine = operator.combine
		}
	}
	unary := isWord(c.args[1], "not")
	switch {
	case combine == nil:
		return errSyntax
	case unary && len(c.args) != 4:
		return failure("ERR BITOP NOT must be called with a single source key.")
	}
	var sources [][]byte
	size := 0
	for i := 3; i < len(c.args); i++ {
		r, err := c.atom(c.key(i))
		if err != nil {
			return err
		}
		sources, size = append(sources, r.Value), max(size, len(r.Value))
	}
	if size > maxCombined/len(sources) {
		return errTooMuchToCombine
	}
	c.view.Visited += size * len(sources) / bytesPerVisit

	result := make([]byte, (size+7)&^7)
	if !unary {
		copy(result, sources[0])
		sources = sources[1:]
	}
	for _, source := range sources {
		for i := 0; i < size; i += 8 {
			binary.LittleEndian.PutUint64(result[i:], combine(wordAt(result, i), wordAt(source, i)))
		}
	}
	if dst := c.key(2); size > 0 {
		c.view.PutAtom(dst, result[:size], keyspace.Never)
		c.notify(keyevent.String, "set", dst)
	} else if c.exists(dst) {
		c.view.Delete(dst)
		c.notify(keyevent.Generic, "del", dst)
	}
	c.count(size)
	return nil
}

// wordAt returns the eight bytes from i on, with zeros for those past the end.
func wordAt(b []byte, i int) uint64 {
	if i+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[i:])
	}
	var padded [8]byte
	copy(padded[:], b[min(i, len(b)):])
	return binary.LittleEndian.Uint64(padded[:])
}

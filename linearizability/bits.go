package linearizability

import (
	"math/big"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	maxBits      = 8 * request.MaxValueSize
	badBitOffset = "ERR bit offset out of range"
)

// bitOf counts from the highest bit of the first byte. Past the end all are 0.
func bitOf(text string, i int64) int64 {
	if i/8 >= int64(len(text)) {
		return 0
	}
	return int64(text[i/8] >> (7 - i%8) & 1)
}

// padded returns text with enough zeros behind it to have so many bits.
func padded(text string, bits int64) string {
	return text + strings.Repeat("\x00", max(int(bits+7)/8-len(text), 0))
}

func withBit(text string, i, bit int64) string {
	if text = padded(text, i+1); bitOf(text, i) == bit {
		return text
	}
	return text[:i/8] + string([]byte{text[i/8] ^ 0x80>>(i%8)}) + text[i/8+1:]
}

// below reads a number from 0 up to a limit, and returns 0 in place of any other.
func (x *execution) below(limit int64, text, message string) int64 {
	n := x.integer(text)
	if n < 0 || n >= limit {
		x.failIf(true, message)
		return 0
	}
	return n
}

func (x *execution) bit(text string) int64 { return x.below(2, text, "ERR not a bit") }

func getBit(x *execution) Reply {
	i := x.below(maxBits, x.Args[2], badBitOffset)
	return integer(bitOf(x.atom().text, i))
}

func setBit(x *execution) Reply {
	i, bit := x.below(maxBits, x.Args[2], badBitOffset), x.bit(x.Args[3])
	text := x.atom().text
	x.rewrite(withBit(text, i, bit))
	return integer(bitOf(text, i))
}

// A bitRange is what "[start [end [BYTE | BIT]]]" says.
type bitRange struct{ start, end, unit int64 }

func (x *execution) bitRange(from int) bitRange {
	b, r := bitRange{0, -1, 8}, x.reader(from)
	if r.more() {
		b.start = x.integer(r.next())
	}
	if r.more() {
		b.end = x.integer(r.next())
	}
	if r.more() && x.keyword(r.next(), "BYTE", "BIT") == "BIT" {
		b.unit = 1
	}
	x.failIf(r.more(), syntaxError)
	return b
}

// within returns the first bit of text that is in the range, and the first after that which is not.
func (b bitRange) within(text string) (from, to int64) {
	length := int64(len(text)) * 8 / b.unit
	start, end := fromEnd(b.start, length), min(fromEnd(b.end, length), length-1)
	if start > end {
		return 0, 0
	}
	return start * b.unit, (end + 1) * b.unit
}

func bitCount(x *execution) Reply {
	b := x.bitRange(2)
	text := x.atom().text
	if b.start < 0 && b.start > b.end {
		return integer(0)
	}
	var n int64
	for i, to := b.within(text); i < to; i++ {
		n += bitOf(text, i)
	}
	return integer(n)
}

func bitPos(x *execution) Reply {
	bit, b := x.bit(x.Args[2]), x.bitRange(3)
	v := x.atom()
	if !v.exists() {
		return integer(-bit)
	}
	from, to := b.within(v.text)
	for i := from; i < to; i++ {
		if bitOf(v.text, i) == bit {
			return integer(i)
		}
	}
	if endGiven := len(x.Args) > 4; bit == 0 && from < to && !endGiven {
		return integer(to) // the first of the zeros that follow
	}
	return integer(-1)
}

func bitOp(x *execution) Reply {
	op := x.keyword(x.Args[1], "AND", "OR", "XOR", "NOT")
	x.failIf(op == "NOT" && len(x.keys) != 2, "ERR NOT takes one source")
	sources := convert(x.keys[1:], func(k key) string { return x.typed(k, atom).text })
	length := slices.Max(convert(sources, func(text string) int64 { return int64(len(text)) }))
	result := []byte(padded(sources[0], 8*length))
	for _, source := range sources[1:] {
		for i, b := range []byte(padded(source, 8*length)) {
			switch op {
			case "AND":
				result[i] &= b
			case "OR":
				result[i] |= b
			default:
				result[i] ^= b
			}
		}
	}
	for i := 0; op == "NOT" && i < len(result); i++ {
		result[i] = ^result[i]
	}
	if x.put(x.key(0), value{}); length > 0 {
		x.put(x.key(0), newAtom(string(result)))
	}
	return integer(length)
}

// A bitField is an integer of some width at some offset.
type bitField struct {
	signed        bool
	width, offset int64
}

func (x *execution) bitField(encoding, offset string) bitField {
	const badEncoding = "ERR invalid bitfield type"
	digits, signed := strings.CutPrefix(encoding, "i")
	x.failIf(!signed && !strings.HasPrefix(encoding, "u"), badEncoding)
	if !signed {
		digits = strings.TrimPrefix(encoding, "u")
	}
	f := bitField{signed: signed, width: x.below(65, digits, badEncoding)}
	x.failIf(f.width == 0 || f.width == 64 && !signed, badEncoding)
	f.width = max(f.width, 1)
	if index, scaled := strings.CutPrefix(offset, "#"); scaled {
		f.offset = f.width * x.below((maxBits+f.width-1)/f.width, index, badBitOffset)
	} else {
		f.offset = x.below(maxBits, offset, badBitOffset)
	}
	return f
}

func (f bitField) get(text string) (n int64) {
	if f.signed {
		n = -bitOf(text, f.offset)
	}
	for i := range f.width {
		n = n<<1 | bitOf(text, f.offset+i)
	}
	return n
}

func (f bitField) set(text string, n int64) string {
	for i := range f.width {
		text = withBit(text, f.offset+i, n>>(f.width-1-i)&1)
	}
	return text
}

// fit returns a number whose low bits are what the field is to hold, or false if it overflows and may not.
func (f bitField) fit(n *big.Int, overflow string) (int64, bool) {
	least, most := int64(0), int64(1)<<f.width-1
	if f.signed {
		least, most = -1<<(f.width-1), 1<<(f.width-1)-1
	}
	limited := slices.MinFunc([]*big.Int{big.NewInt(most), slices.MaxFunc([]*big.Int{big.NewInt(least), n}, (*big.Int).Cmp)}, (*big.Int).Cmp)
	if overflow == "WRAP" {
		return int64(new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()), true
	}
	return limited.Int64(), overflow == "SAT" || limited.Cmp(n) == 0
}

// A fieldStep is one GET, SET or INCRBY of BITFIELD.
type fieldStep struct {
	bitField
	verb, overflow string
	operand        int64
}

func (x *execution) fieldSteps() (steps []fieldStep) {
	overflow := "WRAP"
	for r := x.reader(2); r.more(); {
		verb := x.keyword(r.next(), "GET", "SET", "INCRBY", "OVERFLOW")
		if verb == "OVERFLOW" {
			overflow = x.keyword(r.next(), "WRAP", "SAT", "FAIL")
			continue
		}
		s := fieldStep{bitField: x.bitField(r.next(), r.next()), verb: verb, overflow: overflow}
		if verb != "GET" {
			x.failIf(!x.isWrite(), "ERR only GET is read-only")
			x.failIf(s.offset+s.width > maxBits, tooLong)
			s.operand = x.integer(r.next())
		}
		steps = append(steps, s)
	}
	return steps
}

func bitFields(x *execution) Reply {
	steps := x.fieldSteps()
	x.atom() // which fails even with no steps
	return each(steps, func(_ int, s fieldStep) Reply {
		text := x.atom().text
		old, n := s.get(text), big.NewInt(s.operand)
		switch {
		case s.verb == "GET":
			return integer(old)
		case s.verb == "INCRBY":
			n.Add(n, big.NewInt(old))
		case !s.signed:
			n.SetUint64(uint64(s.operand))
		}
		fitted, ok := s.fit(n, s.overflow)
		if !ok {
			x.rewrite(padded(text, s.offset+s.width))
			return nullReply
		}
		if x.rewrite(s.set(text, fitted)); s.verb == "SET" {
			return integer(old)
		}
		return integer(s.get(x.atom().text))
	})
}

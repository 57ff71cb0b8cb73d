package luavm

import (
	"iter"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The library struct packs values as C lays them out on a 64-bit, little-endian machine.
func (vm *VM) openStruct() {
	vm.Define("struct", vm.Library(Functions{"pack": structPack, "unpack": structUnpack, "size": structSize}))
}

func (b *builder) addInteger(n uint64, size int, littleEndian bool) {
	for i := range size {
		if !littleEndian {
			i = size - 1 - i
		}
		b.addBytes(byte(n >> (8 * i)))
	}
}

func readInteger(s string, littleEndian bool) (n uint64) {
	for i := range len(s) {
		if littleEndian {
			i = len(s) - 1 - i
		}
		n = n<<8 | uint64(s[i])
	}
	return n
}

// signed extends the sign of an integer of so many bytes.
func signed(n uint64, size int) int64 {
	unused := 64 - 8*min(size, 8)
	return int64(n<<unused) >> unused
}

// A field is one option of a format.
type field struct {
	option       byte
	size         int // 0 if it depends on the value
	alignment    int
	littleEndian bool
}

func (f field) padding(offset int) int {
	if f.size == 0 || f.option == 'c' {
		return 0
	}
	return -offset & (min(f.size, f.alignment) - 1)
}

var fieldSizes = map[byte]int{'b': 1, 'B': 1, 'h': 2, 'H': 2, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 'x': 1, 's': 0}

// fields yields those of the format that is argument 1.
func (c Call) fields() iter.Seq[field] {
	const maxIntegerSize = 32
	format := c.str(1)
	number := func(otherwise int) (n int) {
		if format == "" || !isDigit(format[0]) {
			return otherwise
		}
		for ; format != "" && isDigit(format[0]); format = format[1:] {
			if n > math.MaxInt32/10-1 {
				c.Fail("integral size overflow")
			}
			n = 10*n + int(format[0]-'0')
		}
		return n
	}
	return func(yield func(field) bool) {
		for f := (field{alignment: 1, littleEndian: true}); format != ""; {
			c.Charge(0)
			switch f.option, format = format[0], format[1:]; f.option {
			case ' ':
				continue
			case '<', '>':
				f.littleEndian = f.option == '<'
				continue
			case '!':
				if f.alignment = number(8); f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
					c.Fail("alignment %d is not a power of 2", f.alignment)
				}
				continue
			case 'c':
				f.size = number(1)
			case 'i', 'I':
				if f.size = number(4); f.size > maxIntegerSize {
					c.Fail("integral size %d is larger than limit of %d", f.size, maxIntegerSize)
				}
			default:
				var known bool
				if f.size, known = fieldSizes[f.option]; !known {
					c.badArgument(1, "invalid format option '%c'", f.option)
				}
			}
			if !yield(f) {
				return
			}
		}
	}
}

func structPack(c Call) int {
	b, arg := builder{call: c}, 1
	for f := range c.fields() {
		if b.addInteger(0, f.padding(b.text.Len()), true); f.option != 'x' {
			arg++
		}
		switch f.option {
		case 'x':
			b.addBytes(0)
		case 'f':
			b.addInteger(uint64(math.Float32bits(float32(c.number(arg)))), f.size, f.littleEndian)
		case 'd':
			b.addInteger(math.Float64bits(c.number(arg)), f.size, f.littleEndian)
		case 's':
			b.add(c.str(arg))
			b.addBytes(0)
		case 'c':
			s := c.str(arg)
			if len(s) < f.size {
				return c.badArgument(arg+1, "string too short")
			}
			if f.size > 0 {
				s = s[:f.size]
			}
			b.add(s)
		default:
			b.addInteger(toUnsigned(c.number(arg)), f.size, f.littleEndian)
		}
	}
	return c.Return(b.result())
}

func structUnpack(c Call) int {
	fields, data, offset := c.fields(), c.str(2), c.integerOr(3, 1)-1
	if offset < 0 {
		return c.badArgument(3, "offset must be 1 or greater")
	}
	c.SetTop(0)
	for f := range fields {
		offset += f.padding(offset)
		if f.option == 'c' && f.size == 0 {
			if _, ok := ToNumber(c.Get(-1)); !ok {
				return c.Fail("format 'c0' needs a previous size")
			}
			f.size = c.integer(-1)
			c.Pop(1)
		}
		if f.size < 0 || f.size > len(data)-offset {
			return c.badArgument(2, "data string too short")
		}
		if f.option == 's' {
			if f.size = strings.IndexByte(data[offset:], 0) + 1; f.size == 0 {
				return c.Fail("unfinished string in data")
			}
		}
		if f.option != 'x' {
			c.Push(f.read(data[offset : offset+f.size]))
		}
		offset += f.size
	}
	c.Push(lua.LNumber(offset + 1))
	return c.GetTop()
}

func (f field) read(data string) lua.LValue {
	switch f.option {
	case 'c':
		return lua.LString(data)
	case 's':
		return lua.LString(data[:len(data)-1])
	}
	switch n := readInteger(data, f.littleEndian); f.option {
	case 'f':
		return lua.LNumber(math.Float32frombits(uint32(n)))
	case 'd':
		return lua.LNumber(math.Float64frombits(n))
	case 'b', 'h', 'i', 'l':
		return lua.LNumber(signed(n, f.size))
	default:
		return lua.LNumber(n)
	}
}

func structSize(c Call) int {
	size := 0
	for f := range c.fields() {
		switch {
		case f.option == 's':
			return c.badArgument(1, "option 's' has no fixed size")
		case f.option == 'c' && f.size == 0:
			return c.badArgument(1, "option 'c0' has no fixed size")
		}
		size += f.padding(size) + f.size
	}
	return c.Return(lua.LNumber(size))
}

package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// cmsgpack packs a table that is nested deeper than packDepth as nil.
const (
	packDepth      = 16
	maxUnpackDepth = 1000
)

// The first bytes of MessagePack. Those for integers, strings, arrays and maps are each followed
// by others for twice as many bytes of number or length.
const (
	packedSmallMap    = 0x80
	packedSmallArray  = 0x90
	packedSmallString = 0xa0
	packedNil         = 0xc0
	packedFalse       = 0xc2
	packedTrue        = 0xc3
	packedFloat       = 0xca
	packedDouble      = 0xcb
	packedUint8       = 0xcc
	packedInt8        = 0xd0
	packedString8     = 0xd9
	packedArray16     = 0xdc
	packedMap16       = 0xde
	packedSmallMinus  = 0xe0
)

func (vm *VM) openMessagePack() {
	vm.Define("cmsgpack", vm.Library(Functions{
		"pack":         packAll,
		"unpack":       func(c Call) int { return unpackSome(c, 0, 0) },
		"unpack_one":   func(c Call) int { return unpackSome(c, 1, c.integerOr(2, 0)) },
		"unpack_limit": func(c Call) int { return unpackSome(c, c.integer(2), c.integerOr(3, 0)) },
	}))
}

type packer struct{ builder }

func packAll(c Call) int {
	if c.GetTop() == 0 {
		return c.badArgument(0, "MessagePack pack needs input.")
	}
	p := packer{builder{call: c}}
	for i := range c.GetTop() {
		p.value(c.Get(i+1), 0)
	}
	return c.Return(p.result())
}

func (p *packer) value(v lua.LValue, depth int) {
	switch v := v.(type) {
	case lua.LBool:
		if v {
			p.addBytes(packedTrue)
		} else {
			p.addBytes(packedFalse)
		}
	case lua.LNumber:
		p.number(float64(v))
	case lua.LString:
		p.length(len(v), packedSmallString, 32, packedString8, 1)
		p.add(string(v))
	case *lua.LTable:
		p.table(v, depth)
	default:
		p.addBytes(packedNil)
	}
}

func (p *packer) tagged(tag byte, n uint64, size int) {
	p.addBytes(tag)
	p.addInteger(n, size, false)
}

// unsigned uses the first of the tags from one on whose size is enough.
func (p *packer) unsigned(n uint64, tag byte, size int) {
	for size < 8 && n>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	p.tagged(tag, n, size)
}

func (p *packer) length(n int, smallTag byte, smallLimit int, tag byte, size int) {
	if n < smallLimit {
		p.addBytes(smallTag + byte(n))
	} else {
		p.unsigned(uint64(n), tag, size)
	}
}

func (p *packer) number(n float64) {
	switch i := ToInteger(n); {
	case float64(i) != n && float64(float32(n)) == n:
		p.tagged(packedFloat, uint64(math.Float32bits(float32(n))), 4)
	case float64(i) != n:
		p.tagged(packedDouble, math.Float64bits(n), 8)
	case i >= -32 && i < 128:
		p.addBytes(byte(i))
	case i > 0:
		p.unsigned(uint64(i), packedUint8, 1)
	default:
		tag, size := byte(packedInt8), 1
		for i>>(8*size-1) != -1 {
			tag, size = tag+1, 2*size
		}
		p.tagged(tag, uint64(i), size)
	}
}

func (p *packer) table(t *lua.LTable, depth int) {
	if depth == packDepth {
		p.addBytes(packedNil)
		return
	}
	count, isSequence := 0, true
	for key := range Pairs(t) {
		count++
		isSequence = isSequence && key == lua.LNumber(count)
	}
	if isSequence {
		p.length(count, packedSmallArray, 16, packedArray16, 2)
	} else {
		p.length(count, packedSmallMap, 16, packedMap16, 2)
	}
	for key, value := range Pairs(t) {
		if !isSequence {
			p.value(key, depth+1)
		}
		p.value(value, depth+1)
	}
}

type unpacker struct {
	call Call
	rest string
}

// unpackSome returns all values, or else where the next starts and at most so many.
func unpackSome(c Call, limit, offset int) int {
	data := c.str(1)
	if limit < 0 || offset < 0 {
		return c.Fail("Invalid request to unpack with offset of %d and limit of %d.", offset, limit)
	}
	if offset > len(data) {
		return c.Fail("Start offset %d greater than input length %d.", offset, len(data))
	}
	u, all := unpacker{c, data[offset:]}, limit == 0 && offset == 0
	for c.SetTop(0); u.rest != "" && (all || c.GetTop() < limit); {
		if c.GetTop() == maxResults {
			return c.Fail("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		c.Push(u.value(0))
	}
	switch {
	case all:
	case u.rest == "":
		c.Insert(lua.LNumber(-1), 1)
	default:
		c.Insert(lua.LNumber(len(data)-len(u.rest)), 1)
	}
	return c.GetTop()
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		u.call.Fail("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(size uint64) uint64 { return readInteger(u.take(size), false) }

func (u *unpacker) value(depth int) lua.LValue {
	switch tag := u.unsigned(1); {
	case tag < packedSmallMap || tag >= packedSmallMinus:
		return lua.LNumber(int8(tag))
	case tag < packedSmallArray:
		return u.table(tag-packedSmallMap, true, depth)
	case tag < packedSmallString:
		return u.table(tag-packedSmallArray, false, depth)
	case tag < packedNil:
		return lua.LString(u.take(tag - packedSmallString))
	case tag == packedNil:
		return lua.LNil
	case tag == packedFalse || tag == packedTrue:
		return lua.LBool(tag == packedTrue)
	case tag == packedFloat:
		return lua.LNumber(math.Float32frombits(uint32(u.unsigned(4))))
	case tag == packedDouble:
		return lua.LNumber(math.Float64frombits(u.unsigned(8)))
	case tag-packedUint8 < 4:
		return lua.LNumber(int64(u.unsigned(1 << (tag - packedUint8))))
	case tag-packedInt8 < 4:
		size := uint64(1) << (tag - packedInt8)
		return lua.LNumber(signed(u.unsigned(size), int(size)))
	case tag-packedString8 < 3:
		return lua.LString(u.take(u.unsigned(1 << (tag - packedString8))))
	case tag >= packedArray16:
		return u.table(u.unsigned(2<<(tag%2)), tag >= packedMap16, depth)
	default:
		u.call.Fail("Bad data format in input.")
		return nil
	}
}

func (u *unpacker) table(count uint64, isMap bool, depth int) *lua.LTable {
	if depth == maxUnpackDepth {
		u.call.Fail("Input is nested more than %d deep.", maxUnpackDepth)
	}
	t := u.call.Table(0)
	for i := range count {
		var key lua.LValue = lua.LNumber(i + 1)
		if isMap {
			key = u.value(depth + 1)
		}
		u.call.Put(t, key, u.value(depth+1))
	}
	return t
}

package luavm

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

// openMath has gopher-lua's functions take strings as Lua does, and draws on the run's seed.
func (vm *VM) openMath() {
	library := vm.Library(Functions{"random": random, "randomseed": func(c Call) int {
		c.vm.random.Seed(toUnsigned(c.number(1)), 0)
		return 0
	}})
	theirs := vm.borrow(lua.OpenMath)
	theirs.RawSetString("mod", theirs.RawGetString("fmod"))
	theirs.ForEach(func(name, value lua.LValue) {
		f, ok := value.(*lua.LFunction)
		if !ok || library.RawGet(name) != lua.LNil {
			return
		}
		vm.extend(library, Functions{name.String(): func(c Call) int {
			for i := 1; i <= max(c.GetTop(), 1); i++ {
				if c.Get(i).Type() != lua.LTNumber {
					c.Replace(i, lua.LNumber(c.number(i)))
				}
			}
			return f.GFunction(c.LState)
		}})
	})
	library.RawSetString("pi", lua.LNumber(math.Pi))
	library.RawSetString("huge", lua.LNumber(math.Inf(1)))
	vm.Define("math", library)
}

func random(c Call) int {
	r, least, n := rand.New(&c.vm.random).Float64(), 1.0, c.GetTop()
	switch n {
	case 0:
		return c.Return(lua.LNumber(r))
	case 1:
	case 2:
		least = math.Trunc(c.number(1))
	default:
		return c.Fail("wrong number of arguments")
	}
	most := math.Trunc(c.number(n))
	if least > most {
		return c.badArgument(n, "interval is empty")
	}
	return c.Return(lua.LNumber(math.Floor(r*(most-least+1)) + least))
}

// word returns the low 32 bits of a rounded argument, which this sum leaves at the end of a double.
func (c Call) word(i int) uint32 { return uint32(math.Float64bits(c.number(i) + (1<<52 + 1<<51))) }

func (c Call) returnWord(w uint32) int { return c.Return(lua.LNumber(int32(w))) }

func (vm *VM) openBit() {
	unary := func(op func(uint32) uint32) func(Call) int {
		return func(c Call) int { return c.returnWord(op(c.word(1))) }
	}
	shift := func(op func(w uint32, by int) uint32) func(Call) int {
		return func(c Call) int { return c.returnWord(op(c.word(1), int(c.word(2)%32))) }
	}
	fold := func(op func(a, b uint32) uint32) func(Call) int {
		return func(c Call) int {
			w := c.word(1)
			for i := 2; i <= c.GetTop(); i++ {
				w = op(w, c.word(i))
			}
			return c.returnWord(w)
		}
	}
	vm.Define("bit", vm.Library(Functions{
		"tobit":   unary(func(w uint32) uint32 { return w }),
		"bnot":    unary(func(w uint32) uint32 { return ^w }),
		"bswap":   unary(bits.ReverseBytes32),
		"band":    fold(func(a, b uint32) uint32 { return a & b }),
		"bor":     fold(func(a, b uint32) uint32 { return a | b }),
		"bxor":    fold(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  shift(func(w uint32, by int) uint32 { return w << by }),
		"rshift":  shift(func(w uint32, by int) uint32 { return w >> by }),
		"arshift": shift(func(w uint32, by int) uint32 { return uint32(int32(w) >> by) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(w uint32, by int) uint32 { return bits.RotateLeft32(w, -by) }),
		"tohex":   tohex,
	}))
}

func tohex(c Call) int {
	format, digits := "%08x", c.integerOr(2, 8)
	if digits < 0 {
		format, digits = "%08X", -digits
	}
	return c.Return(lua.LString(fmt.Sprintf(format, c.word(1))[8-min(digits, 8):]))
}

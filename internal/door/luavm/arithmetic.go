package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// stringArithmetic returns the metamethods that take a string for a number as Lua does.
// Without them gopher-lua would read it as Go does, where "010" is 8.
func stringArithmetic() Functions {
	handlers := Functions{}
	for event, op := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
		"__pow": math.Pow,
	} {
		handlers[event] = func(c Call) int {
			if right, ok := c.Get(2).(*lua.LTable); ok && c.GetMetaField(right, event) != lua.LNil {
				return c.Return(c.apply(c.GetMetaField(right, event), c.Get(1), right))
			}
			return c.Return(lua.LNumber(op(c.operand(1), c.operand(2))))
		}
	}
	handlers["__unm"] = func(c Call) int { return c.Return(lua.LNumber(-c.operand(1))) }
	return handlers
}

func (c Call) operand(i int) float64 {
	n, ok := ToNumber(c.Get(i))
	if !ok {
		c.Fail("attempt to perform arithmetic on a %v value", c.Get(i).Type())
	}
	return n
}

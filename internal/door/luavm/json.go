package luavm

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// jsonNull is cjson.null. No script can change it, so all VMs share it.
var jsonNull lua.LValue = &lua.LUserData{Metatable: lua.LNil}

const maxJSONDepth = 10_000

// jsonSettings are those of cjson, with 0 and 1 for off and on. Each run starts from the defaults.
type jsonSettings struct {
	convertSparse, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth               int
	precision                              int
	encodeInvalid, decodeInvalid           int
	keepBuffer                             int
}

var defaultJSON = jsonSettings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: 14, decodeInvalid: 1, keepBuffer: 1,
}

// switchWords are the values of a switch. Only encodeInvalid takes the last.
var switchWords = [...]lua.LValue{lua.LFalse, lua.LTrue, lua.LString("null")}

func (vm *VM) jsonLibrary(s *jsonSettings) *lua.LTable {
	library := vm.Library(Functions{
		"encode": func(c Call) int {
			e := jsonEncoder{builder{call: c}, s}
			e.value(c.onlyArgument(), 0)
			return c.Return(e.result())
		},
		"decode": func(c Call) int {
			c.onlyArgument()
			return c.Return(decodeJSON(c, s, c.str(1)))
		},
		"new": func(c Call) int {
			c.Charge(16 * (functionCost + fieldCost))
			own := defaultJSON
			return c.Return(vm.jsonLibrary(&own))
		},
		"encode_sparse_array": func(c Call) int {
			c.SetTop(3)
			return c.switchSetting(&s.convertSparse) + c.setting(2, &s.sparseRatio, 0, math.MaxInt32) + c.setting(3, &s.sparseSafe, 0, math.MaxInt32)
		},
		"encode_max_depth":        func(c Call) int { return c.setting(1, &s.encodeDepth, 1, maxJSONDepth) },
		"decode_max_depth":        func(c Call) int { return c.setting(1, &s.decodeDepth, 1, maxJSONDepth) },
		"encode_number_precision": func(c Call) int { return c.setting(1, &s.precision, 1, 14) },
		"encode_keep_buffer":      func(c Call) int { return c.switchSetting(&s.keepBuffer) },
		"decode_invalid_numbers":  func(c Call) int { return c.switchSetting(&s.decodeInvalid) },
		"encode_invalid_numbers": func(c Call) int {
			if c.Get(1) == switchWords[2] {
				s.encodeInvalid = 2
				c.SetTop(0)
			}
			return c.switchSetting(&s.encodeInvalid)
		},
	})
	library.RawSetString("null", jsonNull)
	return library
}

func (c Call) onlyArgument() lua.LValue {
	if c.GetTop() != 1 {
		c.badArgument(1, "expected 1 argument")
	}
	return c.Get(1)
}

// setting takes argument i for a new value, if it is there, and pushes the value.
func (c Call) setting(i int, value *int, least, most int) int {
	n := c.integerOr(i, *value)
	if n < least || n > most {
		return c.badArgument(1, "expected integer between %d and %d", least, most)
	}
	*value = n
	return c.Return(lua.LNumber(n))
}

func (c Call) switchSetting(value *int) int {
	switch c.Get(1) {
	case lua.LNil:
	case lua.LFalse, lua.LString("off"):
		*value = 0
	case lua.LTrue, lua.LString("on"):
		*value = 1
	default:
		return c.badArgument(1, "invalid option '%.40s'", c.str(1))
	}
	return c.Return(switchWords[*value])
}

type jsonEncoder struct {
	builder
	*jsonSettings
}

func (e *jsonEncoder) refuse(v lua.LValue, why string) {
	e.call.Fail("Cannot serialise %v: %s", v.Type(), why)
}

func (e *jsonEncoder) value(v lua.LValue, depth int) {
	switch v := v.(type) {
	case lua.LString:
		e.quote(string(v))
	case lua.LNumber:
		e.number(v)
	case lua.LBool:
		e.add(v.String())
	case *lua.LTable:
		if depth++; depth > e.encodeDepth {
			e.call.Fail("Cannot serialise, excessive nesting (%d)", depth)
		}
		if length := e.arrayLength(v); length > 0 {
			e.array(v, length, depth)
		} else {
			e.object(v, depth)
		}
	default:
		if v != lua.LNil && v != jsonNull {
			e.refuse(v, "type not supported")
		}
		e.add("null")
	}
}

func (e *jsonEncoder) number(n lua.LNumber) {
	switch name := NonFinite(float64(n)); {
	case name == "":
		e.add(formatNumber(float64(n), e.precision))
	case e.encodeInvalid == 0:
		e.refuse(n, "must not be NaN or Inf")
	case e.encodeInvalid == 1:
		e.add(strings.Replace(name, "-nan", "nan", 1))
	default:
		e.add("null")
	}
}

var jsonEscapes = func() (escapes [256]string) {
	for b := range ' ' {
		escapes[b] = fmt.Sprintf(`\u%04x`, b)
	}
	escapes[0x7f] = `\u007f`
	for i := range len(escapedBytes) {
		escapes[escapedBytes[i]] = `\` + escapeLetters[i:i+1]
	}
	return escapes
}()

// The bytes that have a short escape, and what follows the backslash in each.
const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (e *jsonEncoder) quote(s string) {
	e.add(`"`)
	plain := 0
	for i := range len(s) {
		if escape := jsonEscapes[s[i]]; escape != "" {
			e.add(s[plain:i])
			e.add(escape)
			plain = i + 1
		}
	}
	e.add(s[plain:])
	e.add(`"`)
}

// arrayLength returns 0 for a table that is to be an object.
func (e *jsonEncoder) arrayLength(t *lua.LTable) int {
	var last, items float64
	for key := range Pairs(t) {
		n, _ := key.(lua.LNumber)
		if n < 1 || float64(n) != math.Floor(float64(n)) {
			return 0
		}
		last, items = max(last, float64(n)), items+1
	}
	if e.sparseRatio == 0 || last <= items*float64(e.sparseRatio) || last <= float64(e.sparseSafe) {
		return int(min(last, MaxMemory))
	}
	if e.convertSparse == 0 {
		e.refuse(t, "excessively sparse array")
	}
	return 0
}

func (e *jsonEncoder) array(t *lua.LTable, length, depth int) {
	before := "["
	for i := range length {
		e.add(before)
		e.value(t.RawGet(lua.LNumber(i+1)), depth)
		before = ","
	}
	e.add("]")
}

func (e *jsonEncoder) object(t *lua.LTable, depth int) {
	e.add("{")
	before := ""
	for key, value := range Pairs(t) {
		e.add(before)
		switch key := key.(type) {
		case lua.LString:
			e.quote(string(key))
		case lua.LNumber:
			e.add(`"`)
			e.number(key)
			e.add(`"`)
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.add(":")
		e.value(value, depth)
		before = ","
	}
	e.add("}")
}

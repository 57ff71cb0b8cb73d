package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The hooks are globals with names that no script can write.
const (
	hookAssign = "(assign)" // t[k] = v
	hookConcat = "(concat)" // a .. b .. c
	hookMade   = "(made)"   // around a new function, or a new table and how many keys it names
	hookKey    = "(key)"    // around k in {[k] = v}
	hookBound  = "(bound)"  // around those of a numeric for
	hookAll    = "(all)"    // returns its arguments
)

func (vm *VM) openHooks() {
	vm.extend(vm.env, Functions{
		hookAssign: assign, hookConcat: concat, hookMade: made, hookKey: constructorKey, hookBound: bound, hookAll: Call.GetTop,
	})
}

func assign(c Call) int {
	const maxHandlers = 100
	target, key, value := c.Get(1), c.Get(2), c.Get(3)
	for range maxHandlers {
		t, isTable := target.(*lua.LTable)
		if isTable && c.vm.frozen[t] {
			return c.Fail(readOnly)
		}
		handler := lua.LNil
		if !isTable || t.Metatable != lua.LNil && t.RawGet(key) == lua.LNil {
			handler = c.GetMetaField(target, "__newindex")
		}
		switch {
		case handler.Type() == lua.LTFunction:
			c.apply(handler, target, key, value)
			return 0
		case handler != lua.LNil:
			target = handler
		case isTable:
			c.Put(t, key, value)
			return 0
		default:
			return c.Fail("attempt to index a %v value", target.Type())
		}
	}
	return c.Fail("loop in settable")
}

func made(c Call) int {
	if t, ok := c.Get(1).(*lua.LTable); ok {
		c.Charge(tableCost + t.Len()*itemCost + c.integer(2)*fieldCost)
	} else {
		c.Charge(functionCost)
	}
	return c.Return(c.Get(1))
}

func constructorKey(c Call) int {
	c.Charge(min(indexOf(c.Get(1)), MaxSequence) * itemCost / 2)
	return 1
}

func bound(c Call) int {
	n, ok := ToNumber(c.Get(1))
	if !ok {
		return c.Fail("'for' values must be numbers")
	}
	return c.Return(lua.LNumber(n))
}

// concat works from the right, and joins at once each run that needs no metamethod.
func concat(c Call) int {
	for top := c.GetTop(); top > 1; top = c.GetTop() {
		first := top + 1
		for first > 1 && lua.LVCanConvToString(c.Get(first-1)) {
			first--
		}
		var result lua.LValue
		if first < top {
			result = c.join(first, top)
		} else {
			first, result = top-1, c.concatByHandler(c.Get(top-1), c.Get(top))
		}
		c.SetTop(first - 1)
		c.Push(result)
	}
	return 1
}

func (c Call) concatByHandler(left, right lua.LValue) lua.LValue {
	for _, operand := range [...]lua.LValue{left, right} {
		if handler := c.GetMetaField(operand, "__concat"); handler != lua.LNil {
			return c.apply(handler, left, right)
		}
	}
	if lua.LVCanConvToString(left) {
		left = right
	}
	c.Fail("attempt to concatenate a %v value", left.Type())
	return nil
}

// A tail is the last long string that concat has made. What is appended to just that string
// goes into the same memory, so that s = s .. x in a loop costs what it adds, not what it copies.
type tail struct{ text *strings.Builder }

func (c Call) join(first, last int) lua.LString {
	const long = 256
	var room [8]string
	parts, size := room[:0], 0
	for i := first; i <= last; i++ {
		s, _ := ToString(c.Get(i))
		parts, size = append(parts, s), min(size+len(s), MaxMemory+1)
	}
	if len(parts[0]) < long {
		c.Charge(size)
		return lua.LString(strings.Join(parts, ""))
	}
	t := &c.vm.tail
	if t.text != nil && t.text.String() == parts[0] {
		c.Charge(3 * (size - len(parts[0]))) // with the room that it keeps, and has outgrown
		parts, size = parts[1:], size-len(parts[0])
	} else {
		c.Charge(size)
		t.text = new(strings.Builder)
	}
	t.text.Grow(size)
	for _, part := range parts {
		t.text.WriteString(part)
	}
	return lua.LString(t.text.String())
}

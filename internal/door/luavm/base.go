package luavm

import (
	"errors"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openBase() {
	theirs := vm.borrow(lua.OpenBase)
	for _, name := range []string{"_VERSION", "type", "select", "ipairs", "rawequal", "rawget", "getmetatable"} {
		vm.Set(name, theirs.RawGetString(name))
	}
	vm.extend(vm.globals, Functions{"next": next})
	iterator := vm.globals.RawGetString("next")
	vm.extend(vm.globals, Functions{
		"pairs":  func(c Call) int { return c.Return(iterator, c.table(), lua.LNil) },
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall,
		"tostring": tostring, "tonumber": tonumber, "unpack": unpack,
		"rawset": rawset, "setmetatable": setmetatable,
		"loadstring": loadstring, "collectgarbage": collectgarbage,
		"gcinfo": func(c Call) int { return c.Return(lua.LNumber(c.vm.memory >> 10)) },
	})
}

// next goes on from the end of a list that has shrunk, where gopher-lua's would skip a key.
func next(c Call) int {
	t, key := c.table(), c.Get(2)
	if i, ok := key.(lua.LNumber); ok && i == lua.LNumber(int(i)) && i >= 1 && int(i) < lua.MaxArrayIndex && t.RawGet(i) == lua.LNil {
		if length := t.Len(); length == 0 {
			key = lua.LNil
		} else {
			key = min(i, lua.LNumber(length))
		}
	}
	if key, value := t.Next(key); key != lua.LNil {
		return c.Return(key, value)
	}
	return c.Return(lua.LNil)
}

func assert(c Call) int {
	switch {
	case lua.LVAsBool(c.value(1)):
		return c.GetTop()
	case c.Get(2) == lua.LNil:
		return c.Fail("assertion failed!")
	default:
		return c.raiseAt(1, c.str(2))
	}
}

func raise(c Call) int {
	if message, ok := ToString(c.Get(1)); ok && c.integerOr(2, 1) > 0 {
		return c.raiseAt(c.integerOr(2, 1), message)
	}
	return c.Raise(c.Get(1))
}

func (c Call) raiseAt(level int, message string) int {
	c.Charge(len(message))
	return c.Raise(lua.LString(c.place(level) + message))
}

// protect calls the function that is argument 1 with the others, and leaves only true and its
// results, or returns its error. It uses another thread, because an error in gopher-lua cuts
// every closure of its thread off from the locals that it shares.
func (c Call) protect() (raised lua.LValue) {
	vm := c.vm
	if vm.sheltered == maxProtectedDepth {
		return lua.LString("stack overflow")
	}
	if vm.sheltered == len(vm.shelters) {
		thread, _ := vm.state.NewThread()
		thread.SetContext(stepper{vm})
		vm.shelters = append(vm.shelters, thread)
	}
	thread, args := vm.shelters[vm.sheltered], c.GetTop()-1
	defer thread.SetTop(0)
	c.XMoveTo(thread, args+1)
	vm.sheltered++
	err := thread.PCall(args, lua.MultRet, nil)
	vm.sheltered--
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		if message, ok := failure.Object.(lua.LString); ok {
			c.Charge(len(message)) // it may quote a long key
		}
		return failure.Object
	}
	c.Push(lua.LTrue)
	thread.XMoveTo(c.LState, thread.GetTop())
	return nil
}

// pcall gives the text of an error table, as Redis's does.
func pcall(c Call) int {
	c.value(1)
	raised := c.protect()
	if raised == nil {
		return c.GetTop()
	}
	if t, ok := raised.(*lua.LTable); ok && t.RawGetString("err").Type() == lua.LTString {
		raised = t.RawGetString("err")
	}
	return c.Return(lua.LFalse, raised)
}

func xpcall(c Call) int {
	handler := c.value(2)
	c.SetTop(1)
	raised := c.protect()
	if raised == nil {
		return c.GetTop()
	}
	c.Return(handler, raised)
	if c.protect() != nil {
		return c.Return(lua.LFalse, lua.LString("error in error handling"))
	}
	return c.Return(lua.LFalse, c.Get(2))
}

func tostring(c Call) int {
	v := c.value(1)
	if s, ok := ToString(v); ok {
		return c.Return(lua.LString(s))
	}
	if v == jsonNull {
		return c.Return(lua.LString("userdata: (nil)"))
	}
	return c.Return(c.ToStringMeta(v))
}

func tonumber(c Call) int {
	base := c.integerOr(2, 10)
	if base == 10 {
		if n, ok := ToNumber(c.value(1)); ok {
			return c.Return(lua.LNumber(n))
		}
		return c.Return(lua.LNil)
	}
	digits := strings.ToLower(strings.Trim(c.str(1), spaces))
	if base < 2 || base > 36 {
		return c.badArgument(2, "base out of range")
	}
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(digits, "+"), base, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return c.Return(lua.LNil)
	}
	return c.Return(lua.LNumber(n))
}

func unpack(c Call) int {
	t := c.table()
	first, last := c.integerOr(2, 1), c.integerOr(3, t.Len())
	if last-first >= maxResults {
		return c.Fail("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		c.Push(t.RawGet(lua.LNumber(i)))
	}
	return max(last-first+1, 0)
}

func rawset(c Call) int {
	c.Put(c.writableTable(), c.value(2), c.value(3))
	return c.Return(c.Get(1))
}

func setmetatable(c Call) int {
	t, meta := c.writableTable(), c.Get(2)
	if c.GetTop() < 2 || meta != lua.LNil && meta.Type() != lua.LTTable {
		return c.badArgument(2, "nil or table expected")
	}
	if c.GetMetaField(t, "__metatable") != lua.LNil {
		return c.Fail("cannot change a protected metatable")
	}
	t.Metatable = meta
	return c.Return(t)
}

func loadstring(c Call) int {
	const costOfByte = 64
	source := c.str(1)
	c.Charge(functionCost + costOfByte*min(len(source), MaxSource))
	chunk, err := Compile("[string]", source)
	if err != nil {
		return c.Return(lua.LNil, lua.LString(err.Error()))
	}
	return c.Return(c.vm.instantiate(chunk))
}

// collectgarbage leaves that to Go. It counts what the run has allocated.
func collectgarbage(c Call) int {
	if c.Get(1) == lua.LString("count") {
		return c.Return(lua.LNumber(c.vm.memory) / 1024)
	}
	return c.Return(lua.LNumber(0))
}

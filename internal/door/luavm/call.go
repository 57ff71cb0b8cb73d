package luavm

import (
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// What things cost, in bytes, beyond the strings in them.
const (
	tableCost    = 512
	itemCost     = 32  // in a sequence
	fieldCost    = 160 // under any other key
	functionCost = 256
	threadCost   = 1 << 20 // it may come to have a deep stack
)

const readOnly = "Attempt to modify a readonly table"

// A Call is a call of a Go function from Lua. Its methods that fail do not return: they
// have a result so that a function can end in one.
type Call struct {
	*lua.LState
	vm   *VM
	name string
}

// Return pushes a function's results.
func (c Call) Return(values ...lua.LValue) int {
	for _, v := range values {
		c.Push(v)
	}
	return len(values)
}

// Raise raises a value as it is.
func (c Call) Raise(value lua.LValue) int {
	c.Error(value, 0)
	return 0
}

// Fail raises a message that starts with the caller's place.
func (c Call) Fail(format string, args ...any) int {
	return c.Raise(lua.LString(c.place(1) + fmt.Sprintf(format, args...)))
}

// Abort ends the run with an error that no script can catch.
func (c Call) Abort(err error) int {
	c.vm.Stop(err)
	return c.Raise(lua.LNil)
}

func (c Call) place(level int) string {
	if where := c.Where(level); where != "" && !strings.HasPrefix(where, "[G]") {
		return where + " "
	}
	return ""
}

// Line returns where the innermost Lua function is, or 0.
func (c Call) Line() int {
	for level := 0; ; level++ {
		frame, ok := c.GetStack(level)
		if !ok {
			return 0
		}
		if _, err := c.GetInfo("l", frame, lua.LNil); err == nil && frame.CurrentLine > 0 {
			return frame.CurrentLine
		}
	}
}

// Charge accounts for memory that is about to be allocated, and for a step of work.
func (c Call) Charge(bytes int) {
	if c.vm.memory += bytes; c.vm.memory > MaxMemory {
		c.vm.Stop(ErrMemory)
	}
	if !c.vm.step() {
		c.Raise(lua.LNil)
	}
}

// Table returns an empty table with room for a sequence, for which it has charged.
func (c Call) Table(items int) *lua.LTable {
	if items > MaxSequence {
		c.tooLong()
	}
	c.Charge(tableCost + items*itemCost)
	return c.CreateTable(items, 1)
}

func (c Call) tooLong() { c.Fail("a table may be %d items long at most", MaxSequence) }

// Text returns a copy of some bytes.
func (c Call) Text(b []byte) lua.LString {
	c.Charge(len(b))
	return lua.LString(b)
}

// Put is rawset for a table that may be written.
func (c Call) Put(t *lua.LTable, key, value lua.LValue) {
	if n, _ := key.(lua.LNumber); math.IsNaN(float64(n)) {
		c.Fail("table index is NaN")
	}
	if key == lua.LNil {
		c.Fail("table index is nil")
	}
	if t.RawGet(key) == lua.LNil {
		if value == lua.LNil {
			return
		}
		c.chargeKey(t, key)
	}
	t.RawSet(key, value)
}

func (c Call) chargeKey(t *lua.LTable, key lua.LValue) {
	switch i := indexOf(key); {
	case i == 1 || i > 1 && t.RawGetInt(i-1) != lua.LNil:
		if c.Charge(itemCost); i > MaxSequence {
			c.tooLong()
		}
	case i > 1 && i <= MaxSequence:
		c.Charge(itemCost * max(i-t.Len(), 1))
	default:
		c.Charge(fieldCost)
	}
}

// indexOf returns a key as a place in a sequence or just after the longest, or else 0.
func indexOf(key lua.LValue) int {
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n <= MaxSequence+1 && n == lua.LNumber(int(n)) {
		return int(n)
	}
	return 0
}

func (c Call) badArgument(i int, format string, args ...any) int {
	return c.Fail("bad argument #%d to '%s' (%s)", i, c.name, fmt.Sprintf(format, args...))
}

func (c Call) wrongType(i int, want lua.LValueType) {
	got := "no value"
	if i <= c.GetTop() {
		got = c.Get(i).Type().String()
	}
	c.badArgument(i, "%v expected, got %s", want, got)
}

func (c Call) value(i int) lua.LValue {
	if i > c.GetTop() {
		c.badArgument(i, "value expected")
	}
	return c.Get(i)
}

func (c Call) str(i int) string {
	s, ok := ToString(c.Get(i))
	if !ok {
		c.wrongType(i, lua.LTString)
	}
	return s
}

func (c Call) number(i int) float64 {
	c.Charge(0) // thousands of arguments may each be a long string
	n, ok := ToNumber(c.Get(i))
	if !ok {
		c.wrongType(i, lua.LTNumber)
	}
	return n
}

// integer clamps an argument, so that sums of them cannot overflow.
func (c Call) integer(i int) int { return int(max(-1<<30, min(ToInteger(c.number(i)), 1<<30))) }

func (c Call) integerOr(i, otherwise int) int {
	if c.Get(i) == lua.LNil {
		return otherwise
	}
	return c.integer(i)
}

// table returns the first argument.
func (c Call) table() *lua.LTable {
	t, ok := c.Get(1).(*lua.LTable)
	if !ok {
		c.wrongType(1, lua.LTTable)
	}
	return t
}

func (c Call) writableTable() *lua.LTable {
	t := c.table()
	if c.vm.frozen[t] {
		c.Raise(lua.LString(readOnly))
	}
	return t
}

func (c Call) function(i int) *lua.LFunction {
	f, ok := c.Get(i).(*lua.LFunction)
	if !ok {
		c.wrongType(i, lua.LTFunction)
	}
	return f
}

// apply returns the first result of a function.
func (c Call) apply(f lua.LValue, args ...lua.LValue) lua.LValue {
	c.Push(f)
	c.Call(c.Return(args...), 1)
	result := c.Get(-1)
	c.Pop(1)
	return result
}

// A builder makes a string, and charges for it as it grows.
type builder struct {
	call Call
	text strings.Builder
}

func (b *builder) add(s string) {
	b.call.Charge(len(s))
	b.text.WriteString(s)
}

func (b *builder) addBytes(bytes ...byte) {
	b.call.Charge(len(bytes))
	b.text.Write(bytes)
}

func (b *builder) result() lua.LString { return lua.LString(b.text.String()) }

package luavm

import (
	"sort"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openTable() {
	vm.Define("table", vm.Library(Functions{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort,
		"maxn": tableMaxn, "foreach": tableForeach, "foreachi": tableForeachi,
		"getn": func(c Call) int { return c.Return(lua.LNumber(c.table().Len())) },
	}))
}

// Pairs yields a table's keys and values, in the order of next.
func Pairs(t *lua.LTable) func(yield func(key, value lua.LValue) bool) {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := t.Next(lua.LNil); key != lua.LNil && yield(key, value); {
			key, value = t.Next(key)
		}
	}
}

func tableConcat(c Call) int {
	t, separator, b := c.table(), "", builder{call: c}
	if c.Get(2) != lua.LNil {
		separator = c.str(2)
	}
	for i, last := c.integerOr(3, 1), c.integerOr(4, t.Len()); i <= last; i++ {
		item := t.RawGet(lua.LNumber(i))
		s, ok := ToString(item)
		if !ok {
			return c.Fail("invalid value (%v) at index %d in table for 'concat'", item.Type(), i)
		}
		if b.add(s); i < last {
			b.add(separator)
		}
	}
	return c.Return(b.result())
}

func tableInsert(c Call) int {
	t, args := c.writableTable(), c.GetTop()
	if args != 2 && args != 3 {
		return c.Fail("wrong number of arguments to 'insert'")
	}
	end := t.Len() + 1
	at := end
	if args == 3 {
		at = c.integer(2)
	}
	if at >= 1 && at < end {
		c.chargeKey(t, lua.LNumber(end))
		t.Insert(at, c.Get(args))
	} else {
		c.Put(t, lua.LNumber(at), c.Get(args))
	}
	return 0
}

func tableRemove(c Call) int {
	t := c.writableTable()
	length := t.Len()
	if at := c.integerOr(2, length); at >= 1 && at <= length {
		return c.Return(t.Remove(at))
	}
	return 0
}

func tableSort(c Call) int {
	t, less := c.writableTable(), c.LessThan
	if c.Get(2) != lua.LNil {
		f := c.function(2)
		less = func(a, b lua.LValue) bool { return lua.LVAsBool(c.apply(f, a, b)) }
	}
	c.Charge(t.Len() * itemCost / 2)
	items := make([]lua.LValue, t.Len())
	for i := range items {
		items[i] = t.RawGetInt(i + 1)
	}
	sort.Slice(items, func(i, j int) bool {
		c.Charge(0)
		return less(items[i], items[j])
	})
	for i, item := range items {
		t.RawSetInt(i+1, item)
	}
	return 0
}

func tableMaxn(c Call) int {
	var most lua.LNumber
	for key := range Pairs(c.table()) {
		if n, ok := key.(lua.LNumber); ok {
			most = max(most, n)
		}
	}
	return c.Return(most)
}

func tableForeach(c Call) int {
	t, f := c.table(), c.function(2)
	for key, value := range Pairs(t) {
		if c.Charge(0); c.visit(f, key, value) {
			return 1
		}
	}
	return 0
}

func tableForeachi(c Call) int {
	t, f := c.table(), c.function(2)
	for i := range t.Len() {
		if c.Charge(0); c.visit(f, lua.LNumber(i+1), t.RawGetInt(i+1)) {
			return 1
		}
	}
	return 0
}

// visit pushes what f returns, if anything.
func (c Call) visit(f *lua.LFunction, key, value lua.LValue) (pushed bool) {
	result := c.apply(f, key, value)
	if result != lua.LNil {
		c.Push(result)
	}
	return result != lua.LNil
}

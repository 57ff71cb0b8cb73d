package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func stringFind(c Call) int {
	m := newMatcher(c)
	from := m.startArgument()
	if lua.LVAsBool(c.Get(4)) || !strings.ContainsAny(m.pattern, "^$*+?.([%-") {
		i := strings.Index(m.subject[from:], m.pattern)
		if i < 0 {
			return c.Return(lua.LNil)
		}
		return c.Return(lua.LNumber(from+i+1), lua.LNumber(from+i+len(m.pattern)))
	}
	start, end := m.search(from, m.takeAnchor())
	if end < 0 {
		return c.Return(lua.LNil)
	}
	if c.Return(lua.LNumber(start+1), lua.LNumber(end)); len(m.captures) == 0 {
		return 2
	}
	return 2 + c.Return(m.results(start, end)...)
}

func stringMatch(c Call) int {
	m := newMatcher(c)
	start, end := m.search(m.startArgument(), m.takeAnchor())
	if end < 0 {
		return c.Return(lua.LNil)
	}
	return c.Return(m.results(start, end)...)
}

func (m *matcher) startArgument() int {
	return min(max(position(m.call.integerOr(3, 1), m.subject)-1, 0), len(m.subject))
}

func stringGmatch(c Call) int {
	m, from := newMatcher(c), 0
	c.Charge(functionCost)
	return c.Return(c.vm.function(c.name, func(c Call) int {
		m.call = c
		start, end := m.search(from, false)
		if end < 0 {
			return 0
		}
		from = max(end, start+1)
		return c.Return(m.results(start, end)...)
	}))
}

func stringGsub(c Call) int {
	m, b := newMatcher(c), builder{call: c}
	if t := c.Get(3).Type(); t != lua.LTString && t != lua.LTNumber && t != lua.LTTable && t != lua.LTFunction {
		return c.badArgument(3, "string/function/table expected")
	}
	anchored, most := m.takeAnchor(), c.integerOr(4, len(m.subject)+1)
	if anchored {
		most = min(most, 1)
	}
	copied, count := 0, 0
	for from := 0; count < most; count++ {
		start, end := m.search(from, anchored)
		if end < 0 {
			break
		}
		b.add(m.subject[copied:start])
		m.replace(&b, start, end)
		copied, from = end, max(end, start+1)
	}
	b.add(m.subject[copied:])
	return c.Return(b.result(), lua.LNumber(count))
}

func (m *matcher) replace(b *builder, start, end int) {
	c := m.call
	var value lua.LValue
	switch with := c.Get(3).(type) {
	case *lua.LFunction:
		value = c.apply(with, m.results(start, end)...)
	case *lua.LTable:
		value = c.GetTable(with, m.result(0, start, end))
	default:
		m.expand(b, c.str(3), start, end)
		return
	}
	switch s, ok := ToString(value); {
	case ok:
		b.add(s)
	case lua.LVIsFalse(value):
		b.add(m.subject[start:end])
	default:
		c.Fail("invalid replacement value (a %v)", value.Type())
	}
}

func (m *matcher) expand(b *builder, template string, start, end int) {
	for {
		text, rest, _ := strings.Cut(template, "%")
		switch b.add(text); {
		case rest == "":
			return
		case rest[0] == '0':
			b.add(m.subject[start:end])
		case isDigit(rest[0]):
			s, _ := ToString(m.result(int(rest[0]-'1'), start, end))
			b.add(s)
		default:
			b.add(rest[:1])
		}
		template = rest[1:]
	}
}

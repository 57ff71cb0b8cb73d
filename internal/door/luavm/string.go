package luavm

import (
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (vm *VM) openString() {
	library := vm.Library(Functions{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "format": stringFormat,
		"find": stringFind, "match": stringMatch, "gmatch": stringGmatch, "gfind": stringGmatch, "gsub": stringGsub,
		"len":     func(c Call) int { return c.Return(lua.LNumber(len(c.str(1)))) },
		"sub":     func(c Call) int { return c.Return(lua.LString(substring(c.str(1), c.integer(2), c.integerOr(3, -1)))) },
		"reverse": editing(slices.Reverse[[]byte]),
		"lower":   editing(shifting('A', 'a')),
		"upper":   editing(shifting('a', 'A')),
	})
	vm.Define("string", library)
	meta := vm.Library(stringArithmetic())
	meta.RawSetString("__index", library)
	vm.state.SetMetatable(lua.LString(""), vm.freeze(meta))
}

// position counts from the end if it is negative.
func position(i int, s string) int {
	if i < 0 {
		return max(len(s)+i+1, 0)
	}
	return i
}

func substring(s string, first, last int) string {
	if first, last = max(position(first, s), 1), min(position(last, s), len(s)); first > last {
		return ""
	}
	return s[first-1 : last]
}

func editing(edit func([]byte)) func(Call) int {
	return func(c Call) int {
		b := []byte(c.str(1))
		edit(b)
		return c.Return(c.Text(b))
	}
}

// shifting changes the case of ASCII letters alone.
func shifting(from, to byte) func([]byte) {
	return func(b []byte) {
		for i := range b {
			if b[i]-from < 26 {
				b[i] += to - from
			}
		}
	}
}

func stringByte(c Call) int {
	first := c.integerOr(2, 1)
	s := substring(c.str(1), first, c.integerOr(3, first))
	if len(s) >= maxResults {
		return c.Fail("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		c.Push(lua.LNumber(s[i]))
	}
	return len(s)
}

func stringChar(c Call) int {
	b := make([]byte, c.GetTop())
	for i := range b {
		n := c.integer(i + 1)
		if b[i] = byte(n); int(b[i]) != n {
			return c.badArgument(i+1, "invalid value")
		}
	}
	return c.Return(c.Text(b))
}

func stringRep(c Call) int {
	s, times := c.str(1), max(c.integer(2), 0)
	c.Charge(int(min(int64(len(s))*int64(times), MaxMemory+1)))
	return c.Return(lua.LString(strings.Repeat(s, times)))
}

func stringFormat(c Call) int {
	format, b := c.str(1), builder{call: c}
	for arg := 1; ; {
		text, rest, found := strings.Cut(format, "%")
		if b.add(text); !found {
			return c.Return(b.result())
		}
		if strings.HasPrefix(rest, "%") {
			b.add("%")
			format = rest[1:]
			continue
		}
		if arg++; arg > c.GetTop() {
			return c.badArgument(arg, "no value")
		}
		var d directive
		d, format = c.parseDirective(rest)
		b.add(c.formatArgument(d, arg))
	}
}

// A directive is what follows a % in a format.
type directive struct {
	flags            string
	width, precision int // the latter is -1 if there is none
	verb             string
}

func (c Call) parseDirective(format string) (d directive, rest string) {
	rest = strings.TrimLeft(format, "-+ #0")
	if d.flags, d.precision = format[:len(format)-len(rest)], -1; len(d.flags) > 5 {
		c.Fail("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits, rest = digits+1, rest[1:] {
			if n = 10*n + int(rest[0]-'0'); digits == 2 {
				c.Fail("invalid format (width or precision too long)")
			}
		}
		return n
	}
	if d.width = number(); strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	d.verb = rest[:min(len(rest), 1)]
	return d, rest[len(d.verb):]
}

func isDigit(b byte) bool { return b-'0' < 10 }

func (c Call) formatArgument(d directive, arg int) string {
	switch d.verb {
	case "d", "i":
		return fmt.Sprintf(d.inGo("d"), ToInteger(c.number(arg)))
	case "u", "o", "x", "X":
		d.flags = strings.NewReplacer("+", "", " ", "").Replace(d.flags)
		return fmt.Sprintf(d.inGo(strings.ReplaceAll(d.verb, "u", "d")), toUnsigned(c.number(arg)))
	case "e", "E", "f", "g", "G":
		n := c.number(arg)
		if name := NonFinite(n); name != "" {
			return d.pad(name)
		}
		if d.precision < 0 {
			d.precision = 6
		}
		return fmt.Sprintf(d.inGo(d.verb), n)
	case "c":
		return d.pad(string([]byte{byte(c.integer(arg))}))
	case "s":
		s := c.str(arg)
		if d.precision >= 0 {
			s = s[:min(len(s), d.precision)]
		}
		return d.pad(s)
	case "q":
		c.Charge(4 * len(c.str(arg)))
		return `"` + quoter.Replace(c.str(arg)) + `"`
	default:
		c.Fail("invalid option '%%%s' to 'format'", d.verb)
		return ""
	}
}

var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func (d directive) inGo(verb string) string {
	format := "%" + d.flags
	if d.width > 0 {
		format += fmt.Sprint(d.width)
	}
	if d.precision >= 0 {
		format += fmt.Sprint(".", d.precision)
	}
	return format + verb
}

// pad counts bytes, where package fmt would count runes.
func (d directive) pad(s string) string {
	padding := strings.Repeat(" ", max(d.width-len(s), 0))
	if strings.Contains(d.flags, "-") {
		return s + padding
	}
	return padding + s
}

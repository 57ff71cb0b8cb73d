package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 1000
	noMatch         = -1
)

// A matcher matches one of Lua's patterns by backtracking. Unlike gopher-lua's, it can be
// stopped, and its depth does not grow with the subject.
type matcher struct {
	call             Call
	subject, pattern string
	captures         []capture
	depth            int
}

type capture struct{ start, end int }

// What stands for the end of a capture that has none yet, and of one that takes a position.
const (
	stillOpen    = -1
	positionOnly = -2
)

func newMatcher(c Call) *matcher { return &matcher{call: c, subject: c.str(1), pattern: c.str(2)} }

func (m *matcher) takeAnchor() (anchored bool) {
	m.pattern, anchored = strings.CutPrefix(m.pattern, "^")
	return anchored
}

// search returns the first match from a position on. Its end is noMatch if there is none.
func (m *matcher) search(from int, anchored bool) (start, end int) {
	for start = from; start <= len(m.subject); start++ {
		m.captures, m.depth = m.captures[:0], 0
		if end = m.match(start, m.pattern); end != noMatch || anchored {
			return start, end
		}
	}
	return 0, noMatch
}

// result returns a capture, or for the first of none the whole match.
func (m *matcher) result(i, start, end int) lua.LValue {
	switch {
	case i == 0 && len(m.captures) == 0:
	case i >= len(m.captures):
		m.call.Fail("invalid capture index")
	case m.captures[i].end == stillOpen:
		m.call.Fail("unfinished capture")
	case m.captures[i].end == positionOnly:
		return lua.LNumber(m.captures[i].start + 1)
	default:
		start, end = m.captures[i].start, m.captures[i].end
	}
	return lua.LString(m.subject[start:end])
}

func (m *matcher) results(start, end int) []lua.LValue {
	values := make([]lua.LValue, max(len(m.captures), 1))
	for i := range values {
		values[i] = m.result(i, start, end)
	}
	return values
}

// match returns where the subject's match of p ends, if one starts at i.
func (m *matcher) match(i int, p string) int {
	if m.depth++; m.depth > maxPatternDepth {
		m.call.Fail("pattern too complex")
	}
	i = m.matchItems(i, p)
	m.depth--
	return i
}

func (m *matcher) matchItems(i int, p string) int {
	for m.call.Charge(0); p != "" && i != noMatch; {
		switch {
		case p[0] == '(':
			return m.openCapture(i, p[1:])
		case p[0] == ')':
			return m.closeCapture(i, p[1:])
		case p == "$":
			if i < len(m.subject) {
				return noMatch
			}
			return i
		case strings.HasPrefix(p, "%b"):
			i, p = m.balanced(i, p[2:])
		case strings.HasPrefix(p, "%f"):
			i, p = m.frontier(i, p[2:])
		case len(p) > 1 && p[0] == '%' && isDigit(p[1]):
			i, p = m.again(i, int(p[1])-'1'), p[2:]
		default:
			class, rest := m.cutClass(p)
			if rest != "" && strings.IndexByte("?*+-", rest[0]) >= 0 {
				return m.repeat(i, class, rest[0], rest[1:])
			}
			if !m.has(i, class) {
				return noMatch
			}
			i, p = i+1, rest
		}
	}
	return i
}

func (m *matcher) repeat(i int, class string, how byte, rest string) int {
	if how == '-' {
		for ; ; i++ {
			if end := m.match(i, rest); end != noMatch || !m.has(i, class) {
				return end
			}
		}
	}
	least, most := i, i
	if how == '+' {
		least++
	}
	for m.has(most, class) && (how != '?' || most == i) {
		most++
	}
	for ; most >= least; most-- {
		if end := m.match(most, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) openCapture(i int, p string) int {
	if len(m.captures) == maxCaptures {
		m.call.Fail("too many captures")
	}
	c := capture{i, stillOpen}
	if strings.HasPrefix(p, ")") {
		c.end, p = positionOnly, p[1:]
	}
	m.captures = append(m.captures, c)
	if i = m.match(i, p); i == noMatch {
		m.captures = m.captures[:len(m.captures)-1]
	}
	return i
}

func (m *matcher) closeCapture(i int, p string) int {
	for n := len(m.captures) - 1; n >= 0; n-- {
		if m.captures[n].end == stillOpen {
			m.captures[n].end = i
			if i = m.match(i, p); i == noMatch {
				m.captures[n].end = stillOpen
			}
			return i
		}
	}
	return m.call.Fail("invalid pattern capture")
}

// again matches what capture n has.
func (m *matcher) again(i, n int) int {
	if n < 0 || n >= len(m.captures) || m.captures[n].end == stillOpen {
		m.call.Fail("invalid capture index")
	}
	m.call.Charge(0)
	if c := m.captures[n]; c.end >= 0 && strings.HasPrefix(m.subject[i:], m.subject[c.start:c.end]) {
		return i + c.end - c.start
	}
	return noMatch
}

func (m *matcher) balanced(i int, p string) (end int, rest string) {
	if len(p) < 2 {
		m.call.Fail("unbalanced pattern")
	}
	if !strings.HasPrefix(m.subject[i:], p[:1]) {
		return noMatch, ""
	}
	for open := 1; i+1 < len(m.subject); {
		switch i++; m.subject[i] {
		case p[1]:
			if open--; open == 0 {
				return i + 1, p[2:]
			}
		case p[0]:
			open++
		}
	}
	return noMatch, ""
}

func (m *matcher) frontier(i int, p string) (end int, rest string) {
	if !strings.HasPrefix(p, "[") {
		m.call.Fail("missing '[' after '%%f' in pattern")
	}
	set, rest := m.cutClass(p)
	var before, after byte
	if i > 0 {
		before = m.subject[i-1]
	}
	if i < len(m.subject) {
		after = m.subject[i]
	}
	if inSet(before, set) || !inSet(after, set) {
		return noMatch, ""
	}
	return i, rest
}

// cutClass takes from a pattern what stands for one byte.
func (m *matcher) cutClass(p string) (class, rest string) {
	end := 1
	switch p[0] {
	case '%':
		if end++; len(p) < end {
			m.call.Fail("malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(p, "[^") {
			end++
		}
		for first := end; end < len(p) && (p[end] != ']' || end == first); end++ {
			if p[end] == '%' {
				end++
			}
		}
		if end++; len(p) < end {
			m.call.Fail("malformed pattern (missing ']')")
		}
	}
	return p[:end], p[end:]
}

// has reports whether the subject has a byte of a class at i.
func (m *matcher) has(i int, class string) bool {
	if i >= len(m.subject) {
		return false
	}
	switch b := m.subject[i]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(b, class[1])
	case '[':
		m.call.Charge(0)
		return inSet(b, class)
	default:
		return b == class[0]
	}
}

func inSet(b byte, set string) bool {
	set, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	found := false
	for set != "" && !found {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inClass(b, set[1]), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= b && b <= set[2], set[3:]
		default:
			found, set = set[0] == b, set[1:]
		}
	}
	return found != negated
}

func inClass(b, class byte) (in bool) {
	const lowerCase = 'a' - 'A'
	isLetter := func(b byte) bool { return (b|lowerCase)-'a' < 26 }
	if !isLetter(class) {
		return b == class
	}
	switch class | lowerCase {
	case 'a':
		in = isLetter(b)
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = isDigit(b)
	case 'l':
		in = b-'a' < 26
	case 'p':
		in = b > ' ' && b < 0x7f && !isLetter(b) && !isDigit(b)
	case 's':
		in = strings.IndexByte(spaces, b) >= 0
	case 'u':
		in = b-'A' < 26
	case 'w':
		in = isLetter(b) || isDigit(b)
	case 'x':
		in = isDigit(b) || (b|lowerCase)-'a' < 6
	case 'z':
		in = b == 0
	default:
		return b == class
	}
	return in == (class&lowerCase != 0)
}

package luavm

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	lua "github.com/yuin/gopher-lua"
)

// A jsonDecoder accepts what cjson does, which is more than JSON, and fails in its words.
// Package encoding/json would also replace the bytes of a string that are not UTF-8.
type jsonDecoder struct {
	call     Call
	settings *jsonSettings
	text     string
	next     int

	// The current token: its name in errors, where it starts, and its value if it has one.
	kind  string
	start int
	value lua.LValue
}

const (
	tokenEnd         = "T_END"
	tokenString      = "T_STRING"
	tokenObjectBegin = "T_OBJ_BEGIN"
	tokenObjectEnd   = "T_OBJ_END"
	tokenArrayBegin  = "T_ARR_BEGIN"
	tokenArrayEnd    = "T_ARR_END"
	tokenColon       = "T_COLON"
	tokenComma       = "T_COMMA"
)

var (
	punctuation = [256]string{'{': tokenObjectBegin, '}': tokenObjectEnd, '[': tokenArrayBegin, ']': tokenArrayEnd, ':': tokenColon, ',': tokenComma}
	literals    = [...]struct {
		text, kind string
		value      lua.LValue
	}{{"true", "T_BOOLEAN", lua.LTrue}, {"false", "T_BOOLEAN", lua.LFalse}, {"null", "T_NULL", jsonNull}}

	unusualNumber = regexp.MustCompile(`^(\+|-?(?i:0[0-9x]|inf|nan))`)
)

func decodeJSON(c Call, settings *jsonSettings, text string) lua.LValue {
	d := jsonDecoder{call: c, settings: settings, text: text}
	d.advance()
	value := d.element(0)
	d.expect(tokenEnd, "the end")
	return value
}

func (d *jsonDecoder) expect(kind, description string) {
	if d.kind != kind {
		d.call.Fail("Expected %s but found %s at character %d", description, d.kind, d.start+1)
	}
}

// element reads the value that starts with the current token, and the token after it.
func (d *jsonDecoder) element(depth int) lua.LValue {
	value := d.value
	switch {
	case value != nil:
	case d.kind == tokenArrayBegin:
		value = d.container(depth+1, tokenArrayEnd, "comma or array end")
	case d.kind == tokenObjectBegin:
		value = d.container(depth+1, tokenObjectEnd, "comma or object end")
	default:
		d.expect("", "value")
	}
	d.advance()
	return value
}

func (d *jsonDecoder) container(depth int, end, afterItem string) *lua.LTable {
	if depth > d.settings.decodeDepth {
		d.call.Fail("Found too many nested data structures (%d) at character %d", depth, d.next)
	}
	t := d.call.Table(0)
	if d.advance(); d.kind == end {
		return t
	}
	for i := 1; ; i++ {
		var key lua.LValue = lua.LNumber(i)
		if end == tokenObjectEnd {
			d.expect(tokenString, "object key string")
			key = d.value
			d.advance()
			d.expect(tokenColon, "colon")
			d.advance()
		}
		if d.call.Put(t, key, d.element(depth)); d.kind == end {
			return t
		}
		d.expect(tokenComma, afterItem)
		d.advance()
	}
}

func (d *jsonDecoder) advance() {
	rest := strings.TrimLeft(d.text[d.next:], " \t\n\r")
	d.start, d.value = len(d.text)-len(rest), nil
	switch d.next = d.start; {
	case rest == "":
		d.kind = tokenEnd
	case punctuation[rest[0]] != "":
		d.kind, d.next = punctuation[rest[0]], d.next+1
	case rest[0] == '"':
		d.readString()
	default:
		for _, l := range literals {
			if strings.HasPrefix(rest, l.text) {
				d.kind, d.value, d.next = l.kind, l.value, d.next+len(l.text)
				return
			}
		}
		d.readNumber(rest)
	}
}

func (d *jsonDecoder) readNumber(rest string) {
	if end := strings.IndexAny(rest, ",]}: \t\n\r"); end >= 0 {
		rest = rest[:end]
	}
	switch n, ok := parseNumber(rest); {
	case ok && rest[0] != '.' && (d.settings.decodeInvalid != 0 || !unusualNumber.MatchString(rest)):
		d.kind, d.value, d.next = "T_NUMBER", lua.LNumber(n), d.next+len(rest)
	case rest[0] == '-' || isDigit(rest[0]):
		d.kind = "invalid number"
	default:
		d.kind = "invalid token"
	}
}

func (d *jsonDecoder) readString() {
	b := builder{call: d.call}
	for d.next++; ; {
		rest := d.text[d.next:]
		plain := strings.IndexAny(rest, "\"\\\x00")
		if plain < 0 {
			plain = len(rest)
		}
		b.add(rest[:plain])
		d.next, rest = d.next+plain, rest[plain:]
		if strings.HasPrefix(rest, `"`) {
			d.kind, d.value, d.next = tokenString, b.result(), d.next+1
			return
		}
		meaning, length, problem := unescape(rest)
		if problem != "" {
			d.kind, d.start = problem, d.next
			return
		}
		b.add(meaning)
		d.next += length
	}
}

func unescape(s string) (meaning string, length int, problem string) {
	if !strings.HasPrefix(s, `\`) {
		return "", 0, "unexpected end of string"
	}
	if i := strings.IndexAny(escapeLetters, s[1:min(len(s), 2)]); i >= 0 {
		return escapedBytes[i : i+1], 2, ""
	}
	if !strings.HasPrefix(s, `\u`) {
		return "", 0, "invalid escape code"
	}
	r, length := codeUnit(s), 6
	if utf16.IsSurrogate(r) {
		if r, length = utf16.DecodeRune(r, codeUnit(s[6:])), 12; r == unicode.ReplacementChar {
			r = -1
		}
	}
	if r < 0 {
		return "", 0, "invalid unicode escape code"
	}
	return string(r), length, ""
}

// codeUnit reads a \u and four digits, or returns -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && strings.HasPrefix(s, `\u`) {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}

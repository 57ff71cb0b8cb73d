package luavm

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// ToString converts a string or a number, as Lua does.
func ToString(v lua.LValue) (s string, ok bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return formatNumber(float64(v), 14), true
	default:
		return "", false
	}
}

// formatNumber is C's %g.
func formatNumber(n float64, digits int) string {
	if name := NonFinite(n); name != "" {
		return name
	}
	return strconv.FormatFloat(n, 'g', digits, 64)
}

// NonFinite returns what C calls an infinity or a NaN, or "" for any other number.
func NonFinite(n float64) string {
	var name string
	switch {
	case math.IsNaN(n):
		name = "nan"
	case math.IsInf(n, 0):
		name = "inf"
	default:
		return ""
	}
	if math.Signbit(n) {
		return "-" + name
	}
	return name
}

// ToNumber converts a number or a string, as Lua does.
func ToNumber(v lua.LValue) (n float64, ok bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return parseNumber(strings.Trim(string(v), spaces))
	default:
		return 0, false
	}
}

const spaces = " \t\n\v\f\r"

// parseNumber is C's strtod, for a whole string.
func parseNumber(s string) (n float64, ok bool) {
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(s, "_")
}

// ToInteger drops the fraction. What is out of range gives the least integer, as on x86.
func ToInteger(n float64) int64 {
	if n >= -1<<63 && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// toUnsigned is ToInteger with the upper half of the unsigned numbers too.
func toUnsigned(n float64) uint64 {
	if n >= 1<<63 && n < 1<<64 {
		return uint64(n)
	}
	return uint64(ToInteger(n))
}

// Package double reads and writes 64-bit floating-point numbers as Valkey does for the
// scores of sorted sets.
package double

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// Parse reads a decimal number or an infinity. It refuses NaN, and any number that would
// overflow or be rounded to zero.
func Parse(text []byte) (x float64, ok bool) {
	x, ok = ParseRounding(text)
	digits := text
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		digits = text[:i]
	}
	lost := (x == 0 || math.IsInf(x, 0)) && bytes.ContainsAny(digits, "123456789")
	return x, ok && !lost
}

// ParseRounding is Parse, but takes what is too large for an infinity and what is too small for zero.
func ParseRounding(text []byte) (x float64, ok bool) {
	if bytes.ContainsAny(text, "xX_") { // Go's own forms
		return 0, false
	}
	x, err := strconv.ParseFloat(string(text), 64)
	return x, (err == nil || errors.Is(err, strconv.ErrRange)) && !math.IsNaN(x)
}

// MaxSize is the most bytes that Append appends.
const MaxSize = 32

// Append appends the fewest digits that are read back as x, with an exponent where Valkey
// has one. In rare cases Valkey prints other digits for the same number.
func Append(dst []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(dst, "nan"...)
	case math.Signbit(x):
		return Append(append(dst, '-'), -x)
	case math.IsInf(x, 1):
		return append(dst, "inf"...)
	case x <= 1<<62 && x == math.Trunc(x):
		return strconv.AppendInt(dst, int64(x), 10)
	}
	var buf [MaxSize]byte
	mantissa, written, _ := bytes.Cut(strconv.AppendFloat(buf[:0], x, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(written))
	lastDigit := exponent - max(len(mantissa)-len("1."), 0) // its power of ten
	if -7 < lastDigit && lastDigit < 8 || lastDigit < 0 && -4 < exponent && exponent < 4 {
		return strconv.AppendFloat(dst, x, 'f', -1, 64)
	}
	dst = append(append(dst, mantissa...), 'e', written[0])
	return append(dst, bytes.TrimLeft(written[1:], "0")...)
}

// Package longdouble does the arithmetic of INCRBYFLOAT as Valkey does it on
// x86-64, in the x87's 80-bit format. It uses no hardware floating point, so
// replicas on any processor reach the same digits.
package longdouble

import (
	"bytes"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const (
	precision   = 64     // bits of mantissa
	maxExponent = 16384  // finite numbers are below two to this power
	minExponent = -16445 // two to this power is the least number above zero
	decimals    = 17     // digits printed after the point

	maxTextSize = 5*1024 - 1
	// No mantissa of maxTextSize digits can bring a written exponent beyond
	// this back into range, so its power is never computed.
	maxWrittenExponent = 50_000
)

// The forms that C's strtold reads. Numbers capture their digits and exponent.
var (
	decimal     = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?$`)
	hexadecimal = regexp.MustCompile(`^[+-]?0[xX]([[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)(?:[pP]([+-]?\d+))?$`)
	infinity    = regexp.MustCompile(`^[+-]?(?i:inf|infinity)$`)
)

// Parse reads a number or an infinity. It refuses NaN, and any number that
// would overflow or be rounded to zero.
func Parse(text []byte) (x *big.Float, ok bool) {
	if len(text) > maxTextSize {
		return nil, false
	}
	x = new(big.Float).SetPrec(precision)
	parts := decimal.FindSubmatch(text)
	if parts == nil {
		parts = hexadecimal.FindSubmatch(text)
	}
	if parts == nil {
		return x.SetInf(bytes.HasPrefix(text, []byte("-"))), infinity.Match(text)
	}
	digits, exponent := parts[1], parts[2]
	if len(bytes.Trim(digits, "0.")) == 0 {
		return x, true
	}
	if len(exponent) > 0 {
		if e, err := strconv.Atoi(string(exponent)); err != nil || e < -maxWrittenExponent || e > maxWrittenExponent {
			return nil, false
		}
	}
	// Going through a fraction rounds once; big.Float's own parser may round twice.
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, false
	}
	e := x.SetRat(exact).MantExp(nil)
	roundsToZero := e < minExponent || e == minExponent && x.MinPrec() == 1
	return x, e <= maxExponent && !roundsToZero
}

// Sum returns x+y in decimal, without an exponent or trailing zeros. It fails
// if the sum is not finite.
func Sum(x, y *big.Float) (text string, ok bool) {
	if x.IsInf() || y.IsInf() {
		return "", false
	}
	sum := new(big.Float).SetPrec(precision).Add(x, y)
	if sum.MantExp(nil) > maxExponent {
		return "", false
	}
	text = strings.TrimSuffix(strings.TrimRight(sum.Text('f', decimals), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	return text, true
}

package longdouble

import (
	"strings"
	"testing"
)

// The expectations are what Valkey 9.1 answers to INCRBYFLOAT on x86-64.
func TestSum(t *testing.T) {
	const notFinite = ""
	for _, test := range [][3]string{
		{"10.5", "0.1", "10.6"},
		{"10.6", "5.0e3", "5010.60000000000000009"},
		{"0", "1e30", "1000000000000000000024696061952"},
		{"0", "-1e-30", "0"},
		{"0x10", "0x1p-1", "16.5"},
		{"0x.8", "2e-4951", "0.5"},
		{".5", "5.", "5.5"},
		{"010", "+1e+2", "110"},
		{"1", "0e99999999999999999999", "1"},
		{"18446744073709551616", "1", "18446744073709551616"},
		{"1e4932", "1e4932", notFinite},
		{"inf", "-Infinity", notFinite},
	} {
		x, okX := Parse([]byte(test[0]))
		y, okY := Parse([]byte(test[1]))
		if !okX || !okY {
			t.Errorf("cannot read %q", test[:2])
		} else if got, ok := Sum(x, y); got != test[2] || ok != (got != notFinite) {
			t.Errorf("%s + %s = %q, %t; want %q", test[0], test[1], got, ok, test[2])
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{
		"", " 1", "1 ", "1\n", "1\x00", ".", "nan", "1_0", "1e", "1p2", "0b1", "0x", "1/2",
		"1e5000", "1e-4951", "0x1p-16446", "1e99999999999999999999", strings.Repeat("0", maxTextSize+1),
	} {
		if x, ok := Parse([]byte(text)); ok {
			t.Errorf("read %.40q as %v", text, x)
		}
	}
}

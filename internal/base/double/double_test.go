package double

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The expected texts are Valkey 9.1's.
func TestParseAndAppend(t *testing.T) {
	for text, want := range map[string]string{
		"-0": "-0", "0e9": "0", "+1": "1", ".5": "0.5", "5.": "5", "-Infinity": "-inf", "+inf": "inf",
		"4e18": "4000000000000000000", "5e18": "5e+18", "123456789012345678901": "123456789012345680000", "1.5e22": "1.5e+22",
		"0.00001": "0.00001", "1e-7": "1e-7", "0.000001234": "1.234e-6", "0.00012345678": "1.2345678e-4", "0.0012345678": "0.0012345678",
		"1234.56789012345": "1234.56789012345", "12345.6789012345": "1.23456789012345e+4", "-1234567.125": "-1234567.125", "4e-324": "5e-324",
	} {
		if x, ok := Parse([]byte(text)); !ok || string(Append(nil, x)) != want {
			t.Errorf("%s gave %s, %v; want %s", text, Append(nil, x), ok, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, rounds := range map[string]bool{
		"": false, " 1": false, "1 ": false, "nan": false, "0x1p3": false, "1_0": false, "1e": false, "+-1": false,
		"1e400": true, "-1e-400": true,
	} {
		_, strictly := Parse([]byte(text))
		if _, rounding := ParseRounding([]byte(text)); strictly || rounding != rounds {
			t.Errorf("%q: Parse %v, ParseRounding %v", text, strictly, rounding)
		}
	}
}

func TestEveryNumberIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		for _, x := range [...]float64{math.Float64frombits(random.Uint64()), random.NormFloat64() * math.Pow10(random.IntN(40)-15)} {
			text := Append(nil, x)
			if back, ok := Parse(text); !math.IsNaN(x) && (!ok || back != x || len(text) > MaxSize) {
				t.Fatalf("%v was written as %s", x, text)
			}
		}
	}
}

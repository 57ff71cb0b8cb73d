package clock

import (
	"math"
	"testing"
	"time"
)

func TestAgree(t *testing.T) {
	const tolerance = 10
	for _, c := range []struct {
		name     string
		own      time.Duration
		others   []time.Duration
		majority int
		want     time.Duration
		ok       bool
	}{
		{"a lone node trusts itself", 500, nil, 1, 500, true},
		{"a good clock is preferred", 4, []time.Duration{0, 2}, 2, 4, true},
		{"a wrong peer is outvoted", 4, []time.Duration{0, 9000}, 2, 4, true},
		{"a wrong own clock is outvoted", 9000, []time.Duration{0, 2}, 2, 0, true},
		{"two clocks apart are no majority", 0, []time.Duration{11}, 2, 0, false},
		{"too few clocks", 0, []time.Duration{1}, 3, 0, false},
		{"two wrong of five that agree", 9000, []time.Duration{9001, 0, 1, 2}, 3, 1, true},
		{"clocks centuries apart", math.MaxInt64, []time.Duration{math.MinInt64}, 2, 0, false},
	} {
		got, ok := agree(append(c.others, c.own), c.own, c.majority, tolerance)
		if got != c.want || ok != c.ok {
			t.Errorf("%s: got %d, %v; want %d, %v", c.name, got, ok, c.want, c.ok)
		}
	}
}

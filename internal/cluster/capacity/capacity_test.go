package capacity

import (
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestHalfOfTheTighterLimit(t *testing.T) {
	none := func() (uint64, error) { return 0, memlimit.ErrNoLimit }
	for name, c := range map[string]struct {
		machine, container memlimit.Provider
		want               int64
	}{
		"no container":             {memlimit.Limit(8 << 30), none, 4 << 30},
		"a small container":        {memlimit.Limit(8 << 30), memlimit.Limit(1 << 30), 512 << 20},
		"more than the machine":    {memlimit.Limit(8 << 30), memlimit.Limit(64 << 30), 4 << 30},
		"a system that won't tell": {none, none, 0},
	} {
		if got := halfOfLeast(c.machine, c.container); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

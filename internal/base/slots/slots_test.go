package slots

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
)

func TestASetAgreesWithABitmap(t *testing.T) {
	const size = 24
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		var want [size]bool
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			start := rapid.IntRange(0, size).Draw(t, "start")
			r, add := Range{start, rapid.IntRange(start, size).Draw(t, "end")}, rapid.Bool().Draw(t, "add")
			if covered := !slices.Contains(want[r.Start:r.End], false); set.Covers(r) != covered {
				t.Fatalf("%v covers %v: want %v", set, r, covered)
			}
			if add {
				set = set.With(r)
			} else {
				set = set.Without(r)
			}
			for slot := range size {
				if want[slot] = want[slot] && !r.Has(slot) || add && r.Has(slot); set.Has(slot) != want[slot] {
					t.Fatalf("%v is wrong about slot %d", set, slot)
				}
			}
			in := codec.NewReader(set.Append(nil))
			if decoded := ReadSet(&in); in.Finish() != nil || !slices.Equal(decoded, set) {
				t.Fatalf("%v decodes as %v", set, decoded)
			}
		}
	})
}

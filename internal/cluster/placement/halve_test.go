package placement

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/slots"
)

func TestAHalfHasHalfTheSlotsAndAboutHalfTheBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var owned slots.Set
		for _, start := range rapid.SliceOfN(rapid.IntRange(0, 200), 1, 5).Draw(t, "starts") {
			owned = owned.With(slots.Range{Start: start, End: start + rapid.IntRange(1, 60).Draw(t, "length")})
		}
		sizes := rapid.MapOf(rapid.IntRange(0, 260), rapid.Int64Range(0, 1000)).Draw(t, "sizes")
		half := Halve(owned, func(slot int) int64 { return sizes[slot] })
		var total, inside, heaviest int64
		for slot, size := range sizes {
			if owned.Has(slot) {
				if total, heaviest = total+size, max(heaviest, size); half.Slots.Has(slot) {
					inside += size
				}
			}
		}
		if got := owned.Within(half.Slots).Len(); got != owned.Len()/2 || half.Bytes != inside || half.Total != total {
			t.Fatalf("%+v has %d of %d slots, and %d of %d bytes", half, got, owned.Len(), inside, total)
		}
		if gap := max(total-2*inside, 2*inside-total); gap > max(total/10, heaviest) {
			t.Fatalf("the parts differ by %d of %d bytes, and the heaviest slot has %d", gap, total, heaviest)
		}
	})
}

func TestEvenDataIsHalvedInOneRange(t *testing.T) {
	half := Halve(slots.Set{slots.All}, func(slot int) int64 { return int64(100 + slot%7) })
	if want := (slots.Range{Start: slots.Count / 2, End: slots.Count}); half.Slots != want {
		t.Errorf("got %v, want %v", half.Slots, want)
	}
}

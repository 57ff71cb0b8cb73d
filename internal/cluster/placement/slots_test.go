package placement

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/slots"
)

func drawOwned(t *rapid.T) []slots.Set {
	owned := make([]slots.Set, rapid.IntRange(2, 40).Draw(t, "shards"))
	for start := 0; start < slots.Count; {
		r := slots.Range{Start: start, End: min(slots.Count, start+rapid.IntRange(1, 6000).Draw(t, "length"))}
		i := rapid.IntRange(0, len(owned)-1).Draw(t, "owner")
		owned[i], start = owned[i].With(r), r.End
	}
	return owned
}

func transfer(t *rapid.T, owned []slots.Set, transfers []Transfer) (after []slots.Set, moved int) {
	after = slices.Clone(owned)
	for _, x := range transfers {
		if !owned[x.From].Covers(x.Slots) || !after[x.From].Covers(x.Slots) || x.From == x.To {
			t.Fatalf("%+v is not its sender's to give", x)
		}
		after[x.From], after[x.To] = after[x.From].Without(x.Slots), after[x.To].With(x.Slots)
		moved += x.Slots.Len()
	}
	return after, moved
}

func ranges(owned []slots.Set) int { return len(slices.Concat(owned...)) }

func checkEven(t *rapid.T, owned []slots.Set) {
	if counts := lengths(owned); slices.Max(counts)-slices.Min(counts) > 1 {
		t.Fatalf("the shards have %v slots", counts)
	}
}

func TestEvenMovesTheFewestSlotsInFewRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owned := drawOwned(t)
		after, moved := transfer(t, owned, Even(owned))
		checkEven(t, after)
		// Every shard must come down to the larger share, and up to the smaller.
		above, below, share := 0, 0, slots.Count/len(owned)
		for _, n := range lengths(owned) {
			above, below = above+max(0, n-share-1), below+max(0, share-n)
		}
		if moved != max(above, below) {
			t.Fatalf("moved %d slots, where %d would do", moved, max(above, below))
		}
		if ranges(after) > ranges(owned)+len(owned) || len(Even(after)) > 0 {
			t.Fatalf("%v became %v, and then %v", owned, after, Even(after))
		}
	})
}

func TestGrowingAndShrinkingMoveOnlyWhatTheyMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owned := drawOwned(t)
		owned, _ = transfer(t, owned, Even(owned))
		added := rapid.IntRange(1, 980).Draw(t, "added")
		grown, moved := transfer(t, slices.Concat(owned, make([]slots.Set, added)), Grow(owned, added))
		checkEven(t, grown)
		if given := slices.Concat(grown[len(owned):]...).Len(); moved != given {
			t.Fatalf("moved %d slots to give %d", moved, given)
		}
		gone := rapid.IntRange(0, len(grown)-1).Draw(t, "gone")
		shrunk, moved := transfer(t, grown, Empty(grown, gone))
		if moved != grown[gone].Len() || len(shrunk[gone]) > 0 {
			t.Fatalf("moved %d slots to empty %v", moved, grown[gone])
		}
		checkEven(t, slices.Delete(shrunk, gone, gone+1))
	})
}

func TestBySizeEvensBytesAsFarAsSlotsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owned := drawOwned(t)
		sizes := rapid.MapOfN(rapid.IntRange(0, slots.Count-1), rapid.Int64Range(1, 1<<32), 1, 50).Draw(t, "large slots")
		var total int64
		usual := rapid.SampledFrom([]int64{0, 1, 1 << 20}).Draw(t, "usual size")
		for slot := range slots.Count {
			sizes[slot] += usual
			total += sizes[slot]
		}
		after, _ := transfer(t, owned, BySize(owned, sizes))
		owners, loads := ownersOf(after), make([]int64, len(owned))
		for slot, i := range owners {
			loads[i] += sizes[slot]
		}
		lightest := slices.Min(loads)
		for slot, i := range owners {
			if gap := loads[i] - lightest; gap > total/int64(len(owned))/10 && sizes[slot] > 0 && sizes[slot] < gap {
				t.Fatalf("slot %d, of %d bytes, could narrow %v", slot, sizes[slot], loads)
			}
		}
		if again := BySize(after, sizes); len(again) > 0 {
			t.Fatalf("a second run moves %v", again)
		}
	})
}

func TestBySizeMovesOnlyTheSurplusOfAHeavyShard(t *testing.T) {
	sizes := map[int]int64{}
	for slot := range 1000 {
		sizes[slot] = 100
	}
	got := BySize([]slots.Set{{{Start: 0, End: 800}}, {{Start: 800, End: slots.Count}}}, sizes)
	if want := []Transfer{{0, 1, slots.Range{Start: 500, End: 800}}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

package placement

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Transfer gives slots from one shard to another. Shards are indexes into the list
// of sets that the caller gave, which together must hold every slot once.
type Transfer struct {
	From, To int
	Slots    slots.Range
}

// Even leaves every shard within one slot of the others, moving as few as possible.
func Even(owned []slots.Set) []Transfer {
	counts := lengths(owned)
	targets := make([]int, len(owned))
	for rank, i := range descending(counts) {
		targets[i] = slots.Count / len(owned)
		if rank < slots.Count%len(owned) {
			targets[i]++
		}
	}
	return reach(owned, targets)
}

// Grow gives new shards, numbered after the old, their even share, out of the largest.
func Grow(owned []slots.Set, added int) []Transfer {
	share := slots.Count / (len(owned) + added)
	given := max(added*share, slots.Count-len(owned)*(share+1))
	targets := lengths(owned)
	level(targets, given, slices.Max, -1)
	for i := range added {
		targets = append(targets, (given+i)/added)
	}
	return reach(slices.Concat(owned, make([]slots.Set, added)), targets)
}

// Empty gives all the slots of one shard to the smallest of the others.
func Empty(owned []slots.Set, shard int) []Transfer {
	targets := slices.Delete(lengths(owned), shard, shard+1)
	level(targets, owned[shard].Len(), slices.Min, +1)
	return reach(owned, slices.Insert(targets, shard, 0))
}

// level adds step to the most extreme count, that many times.
func level(counts []int, times int, extreme func([]int) int, step int) {
	for times > 0 {
		edge := extreme(counts)
		for i := range counts {
			if counts[i] == edge && times > 0 {
				counts[i] += step
				times--
			}
		}
	}
}

func lengths(owned []slots.Set) []int {
	counts := make([]int, len(owned))
	for i, set := range owned {
		counts[i] = set.Len()
	}
	return counts
}

// descending returns the indexes of values, that of the greatest first.
func descending[T cmp.Ordered](values []T) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), a-b) })
	return order
}

// reach brings each shard to its target count. Slots go only from shards with too many
// to shards with too few, in a way that leaves few ranges.
func reach(owned []slots.Set, targets []int) []Transfer {
	before := ownersOf(owned)
	after, surplus := slices.Clone(before), lengths(owned)
	for i := range surplus {
		surplus[i] -= targets[i]
	}
	give := func(slot, to int) {
		if from := after[slot]; surplus[from] > 0 && surplus[to] < 0 {
			after[slot] = to
			surplus[from]--
			surplus[to]++
		}
	}
	// Shifting a border between two shards makes no new range.
	for slot := 1; slot < slots.Count; slot++ {
		give(slot, after[slot-1])
	}
	for slot := slots.Count - 2; slot >= 0; slot-- {
		give(slot, after[slot+1])
	}
	// The rest comes out of each donor's shortest ranges, which may then go whole.
	to := 0
	for _, set := range owned {
		shortestFirst := slices.SortedStableFunc(slices.Values(set), func(a, b slots.Range) int { return a.Len() - b.Len() })
		for _, r := range shortestFirst {
			for slot := r.End - 1; slot >= r.Start; slot-- {
				for to < len(owned)-1 && surplus[to] >= 0 {
					to++
				}
				give(slot, to)
			}
		}
	}
	return difference(before, after)
}

func ownersOf(owned []slots.Set) []int {
	owners := make([]int, slots.Count)
	for i, set := range owned {
		for _, r := range set {
			for slot := r.Start; slot < r.End; slot++ {
				owners[slot] = i
			}
		}
	}
	return owners
}

// difference returns, in the order of slots, the transfers from one list of owners to
// another. So no slot moves twice, and the transfers may run in any order.
func difference(before, after []int) (transfers []Transfer) {
	for slot, from := range before {
		to, last := after[slot], len(transfers)-1
		switch {
		case from == to:
		case last >= 0 && transfers[last].Slots.End == slot && transfers[last].From == from && transfers[last].To == to:
			transfers[last].Slots.End++
		default:
			transfers = append(transfers, Transfer{from, to, slots.Range{Start: slot, End: slot + 1}})
		}
	}
	return transfers
}

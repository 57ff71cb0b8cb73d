package placement

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// maxSlotBytes keeps the sum of all slots within an int64.
const maxSlotBytes = 1 << 48

// BySize evens out the shards' bytes. Afterwards each shard is within a tenth of a fair
// share of the lightest, or has no slot that would narrow the gap between the two.
// With no bytes at all it is Even.
func BySize(owned []slots.Set, slotBytes map[int]int64) []Transfer {
	before := ownersOf(owned)
	weights, loads := make([]int64, slots.Count), make([]int64, len(owned))
	for slot := range weights {
		weights[slot] = min(max(slotBytes[slot], 0), maxSlotBytes)
		loads[before[slot]] += weights[slot]
	}
	if slices.Max(loads) == 0 {
		return Even(owned)
	}
	fair := fairShare(weights, len(owned))
	tolerance := fair / 10
	owned = slices.Clone(owned)
	// Every transfer narrows a gap, so the sum of the loads' squares falls and this ends.
	for moved := true; moved; {
		moved = false
		order := descending(loads)
		to := order[len(order)-1]
		for _, from := range order {
			gap := loads[from] - loads[to]
			if gap <= tolerance {
				break
			}
			wanted := max(min(loads[from]-fair, fair-loads[to]), tolerance/2)
			if run, bytes := cut(owned[from], weights, wanted, gap); bytes > 0 {
				owned[from], owned[to] = owned[from].Without(run), owned[to].With(run)
				loads[from], loads[to] = loads[from]-bytes, loads[to]+bytes
				moved = true
				break
			}
		}
	}
	return difference(before, ownersOf(owned))
}

// fairShare is the mean load, once each slot that is heavier has a shard to itself.
func fairShare(weights []int64, shards int) int64 {
	var total int64
	for _, w := range weights {
		total += w
	}
	for _, w := range slices.Backward(slices.Sorted(slices.Values(weights))) {
		if shards == 1 || w <= total/int64(shards) {
			break
		}
		total, shards = total-w, shards-1
	}
	return total / int64(shards)
}

// cut returns the last run of slots in set that weighs something, but less than limit.
// The run is as long as it can be without passing wanted, and has at least one slot.
func cut(set slots.Set, weights []int64, wanted, limit int64) (slots.Range, int64) {
	for _, r := range slices.Backward(set) {
		run, bytes := slots.Range{Start: r.End, End: r.End}, int64(0)
		for slot := r.End - 1; slot >= r.Start; slot-- {
			sum := bytes + weights[slot]
			if bytes > 0 && (sum > wanted || sum >= limit) {
				break
			}
			if sum >= limit {
				run = slots.Range{Start: slot, End: slot}
			} else {
				run.Start, bytes = slot, sum
			}
		}
		if bytes > 0 {
			return run, bytes
		}
	}
	return slots.Range{}, 0
}

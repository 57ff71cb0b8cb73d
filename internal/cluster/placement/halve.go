package placement

import (
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// Halve finds half of a shard's slots that hold about half of its bytes. Both matter: a
// shard's share of a quota follows its slots, so a cut by bytes alone could leave one part
// with far more than its share.
//
// It slides a window over the slots, from their upper half to their lower. Those two hold
// the bytes between them, so on the way the window comes within one slot's bytes of half.
// It stops early at a window that is near enough, since the upper half makes fewest ranges.
func Halve(owned slots.Set, bytesOf func(slot int) int64) (half layout.Half) {
	var order []int
	// before[i] is the bytes of the first i slots.
	before := []int64{0}
	for _, r := range owned {
		for slot := r.Start; slot < r.End; slot++ {
			before = append(before, before[len(order)]+min(max(bytesOf(slot), 0), maxSlotBytes))
			order = append(order, slot)
		}
	}
	total, width := before[len(order)], len(order)/2
	half.Total = total
	if width == 0 {
		return half
	}
	narrowest := total + 1
	for end := len(order); end >= width && narrowest > total/10; end-- {
		bytes := before[end] - before[end-width]
		if gap := max(total-2*bytes, 2*bytes-total); gap < narrowest {
			narrowest, half.Bytes = gap, bytes
			half.Slots = slots.Range{Start: order[end-width], End: order[end-1] + 1}
		}
	}
	return half
}

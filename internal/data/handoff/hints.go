package handoff

import (
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// hints say where a shard last sent the slots that it served once and does no longer.
type hints []hint

type hint struct {
	to    uint32
	slots slots.Set
}

func (h hints) with(r slots.Range, to uint32) hints {
	i := slices.IndexFunc(h, func(old hint) bool { return old.to == to })
	if i < 0 {
		return append(h, hint{to, slots.Set{r}})
	}
	h[i].slots = h[i].slots.With(r)
	return h
}

func (h hints) without(r slots.Range) hints {
	for i := range h {
		h[i].slots = h[i].slots.Without(r)
	}
	return slices.DeleteFunc(h, func(old hint) bool { return len(old.slots) == 0 })
}

// find returns the widest range around an unserved slot for which the hint is the
// same, and that hint, or 0 for none.
func (h hints) find(slot int, served slots.Set) (around slots.Range, to uint32) {
	around = gapAround(slot, served)
	for _, candidate := range h {
		if r, ok := candidate.slots.Find(slot); ok {
			return r, candidate.to
		}
		around = around.Overlap(gapAround(slot, candidate.slots))
	}
	return around, 0
}

func gapAround(slot int, set slots.Set) slots.Range {
	gap := slots.All
	for _, r := range set {
		if r.Start > slot {
			gap.End = r.Start
			break
		}
		gap.Start = r.End
	}
	return gap
}

func (h hints) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(h)))
	for _, each := range h {
		dst = each.slots.Append(binary.AppendUvarint(dst, uint64(each.to)))
	}
	return dst
}

func readHints(in *codec.Reader) (h hints) {
	for range in.Count() {
		h = append(h, hint{readShardID(in), slots.ReadSet(in)})
	}
	return h
}

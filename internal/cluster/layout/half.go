package layout

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Half is where a shard would be split.
type Half struct {
	// Slots spans half of those that the shard serves. It is empty if there is only one.
	Slots slots.Range
	// Bytes is what they hold, of the Total that the shard had at the time.
	Bytes, Total int64
}

func (h Half) append(dst []byte) []byte {
	return codec.AppendUvarints(h.Slots.Append(dst), uint64(h.Bytes), uint64(h.Total))
}

func readHalf(in *codec.Reader) Half {
	return Half{slots.ReadRange(in), int64(in.Uvarint()), int64(in.Uvarint())}
}

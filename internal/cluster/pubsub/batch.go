package pubsub

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// The first byte of an item says what it is. The numbers are transmitted: add kinds at the end.
const (
	messageItem  = iota + 1 // answered by a count
	questionItem            // answered by a Census
	noticeItem              // answered by nothing
)

// A batch is the body of a wire.Broadcast, with items, or of a wire.BroadcastAck, with an
// answer to each.
type batch struct {
	// A batch is for one boot of a node, so that a copy cannot reach a subscriber again
	// after a restart. Any other boot only answers with its own number.
	fromBoot, toBoot uint64
	seq              uint64
	// lost says that items have been dropped since the last batch that was answered.
	lost  bool
	items wire.List
}

func (b batch) encode() []byte {
	dst := codec.AppendUvarints(make([]byte, 0, 32+len(b.items)), b.fromBoot, b.toBoot, b.seq)
	return append(codec.AppendBool(dst, b.lost), b.items...)
}

func decodeBatch(body []byte) (batch, error) {
	in := codec.NewReader(body)
	return batch{in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Bool(), in.Rest()}, in.Err()
}

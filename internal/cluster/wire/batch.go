package wire

import (
	"encoding/binary"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A BatchID names a batch for ever. A router's session with a group is its node
// and boot number, and lasts until that node's next boot reaches the group.
type BatchID struct {
	Node NodeID
	Boot uint64
	Seq  uint64
}

func (id BatchID) append(dst []byte) []byte {
	return codec.AppendUvarints(dst, uint64(id.Node), id.Boot, id.Seq)
}

func readBatchID(r *codec.Reader) BatchID {
	return BatchID{Node: NodeID(r.Uvarint()), Boot: r.Uvarint(), Seq: r.Uvarint()}
}

// A Batch is a router's operations on their way into a group's log, where they
// are stored in this same encoding.
type Batch struct {
	BatchID
	// Floor says that the router wants no result for any lower Seq.
	Floor uint64
	Ops   List
}

// Size is an upper bound on the encoded size.
func (b Batch) Size() int { return 5*binary.MaxVarintLen64 + len(b.Ops) }

// Append encodes the batch.
func (b Batch) Append(dst []byte) []byte {
	return codec.AppendBytes(binary.AppendUvarint(b.append(dst), b.Floor), b.Ops)
}

// ReadBatch decodes a batch.
func ReadBatch(r *codec.Reader) Batch {
	return Batch{BatchID: readBatchID(r), Floor: r.Uvarint(), Ops: r.Bytes()}
}

// A Result is what the log made of a batch: the replies to its first operations.
// The operations that have no reply did not run and never will, so the router
// may send them again in a new batch.
type Result struct {
	BatchID
	Replies List
}

// Size is an upper bound on the encoded size.
func (res Result) Size() int { return 4*binary.MaxVarintLen64 + len(res.Replies) }

// Append encodes the result.
func (res Result) Append(dst []byte) []byte {
	return codec.AppendBytes(res.append(dst), res.Replies)
}

// ReadResult decodes a result.
func ReadResult(r *codec.Reader) Result {
	return Result{BatchID: readBatchID(r), Replies: r.Bytes()}
}

// A List is byte strings, each as codec.AppendBytes writes it.
type List []byte

// All yields the items, up to the first malformed one.
func (l List) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for r := codec.NewReader(l); r.Len() > 0; {
			item := r.Bytes()
			if r.Err() != nil || !yield(item) {
				return
			}
		}
	}
}

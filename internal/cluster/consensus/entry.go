package consensus

import (
	"encoding/binary"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// The first byte of a normal entry says what it is.
const (
	stampedEntry = iota + 1
	targetEntry
	settledEntry
)

// An entry is what a leader logs: all the batches that were waiting, or none
// when it only moves the time on.
type entry struct {
	stamp int64 // Unix milliseconds
	seed  uint64
	// check is the leader's state when it proposed, for followers to compare.
	check   checkpoint
	batches []wire.Batch
}

// A checkpoint is the hash of a replica's state at an index.
type checkpoint struct {
	index, hash uint64
}

func (e entry) encode() []byte {
	size := 1 + 4*binary.MaxVarintLen64
	for _, b := range e.batches {
		size += b.Size()
	}
	data := binary.AppendVarint(append(make([]byte, 0, size), stampedEntry), e.stamp)
	data = binary.BigEndian.AppendUint64(data, e.seed)
	data = binary.BigEndian.AppendUint64(binary.AppendUvarint(data, e.check.index), e.check.hash)
	for _, b := range e.batches {
		data = b.Append(data)
	}
	return data
}

func decodeEntry(data []byte) (entry, error) {
	r := codec.NewReader(data)
	if kind := r.Byte(); kind != stampedEntry {
		return entry{}, fmt.Errorf("entry kind %d is unknown to this release", kind)
	}
	e := entry{stamp: r.Varint(), seed: r.Uint64(), check: checkpoint{index: r.Uvarint(), hash: r.Uint64()}}
	for r.Len() > 0 {
		e.batches = append(e.batches, wire.ReadBatch(&r))
	}
	return e, r.Err()
}

package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
)

var errOrder = errors.New("the keys of a snapshot's rows do not strictly ascend")

// A Block is a run of rows in ascending key order, each a key and a value behind
// their lengths. It is the unit in which a snapshot is sent between nodes.
type Block []byte

// Blocks packs rows into fresh blocks of at most size bytes; a larger row gets
// a block of its own. It is done with a row's slices when its yield returns. It
// ends with an error if the keys do not strictly ascend.
func Blocks(rows iter.Seq2[[]byte, []byte], size int) iter.Seq2[Block, error] {
	return func(yield func(Block, error) bool) {
		var block Block // the first grows by need, since most snapshots are small
		var lastKey []byte
		for key, value := range rows {
			if len(block) > 0 && bytes.Compare(key, lastKey) <= 0 {
				yield(nil, errOrder)
				return
			}
			rowSize := len(key) + len(value) + 2*binary.MaxVarintLen32
			if len(block) > 0 && len(block)+rowSize > size {
				if !yield(block, nil) {
					return
				}
				block = make(Block, 0, max(size, rowSize))
			}
			block = codec.AppendBytes(block, key)
			lastKey = block[len(block)-len(key):]
			block = codec.AppendBytes(block, value)
		}
		if len(block) > 0 {
			yield(block, nil)
		}
	}
}

// Rows visits the rows, as slices of b, until visit returns an error. It fails
// on reaching a row that is malformed or out of order.
func (b Block) Rows(visit func(key, value []byte) error) error {
	var lastKey []byte
	for r := codec.NewReader(b); r.Len() > 0; {
		first := r.Len() == len(b)
		key, value := r.Bytes(), r.Bytes()
		if err := r.Err(); err != nil {
			return fmt.Errorf("snapshot block: %w", err)
		}
		if !first && bytes.Compare(key, lastKey) <= 0 {
			return errOrder
		}
		if err := visit(key, value); err != nil {
			return err
		}
		lastKey = key
	}
	return nil
}

package snapshot

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/vfs"
)

const formatVersion = 1

// The keys of a file. A block's number, from 0, is added to the last two.
const (
	// headerKey holds the version, the ID, the count of blocks and the metadata.
	// Every version keeps it sealed, and opening with the version.
	headerKey uint64 = iota << 56
	// indexKeys hold each block's checksum and first key. They lie together, so
	// a binary search finds the one block that can hold a row.
	indexKeys
	blockKeys
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key uint64, value []byte) uint32 {
	seed := crc32.Checksum(binary.BigEndian.AppendUint64(nil, key), castagnoli)
	return crc32.Update(seed, castagnoli, value)
}

// seal appends a checksum that binds a value to its key.
func seal(key uint64, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, checksum(key, value))
}

func unseal(key uint64, sealed []byte) (value []byte, ok bool) {
	end := len(sealed) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return sealed[:end], binary.BigEndian.Uint32(sealed[end:]) == checksum(key, sealed[:end])
}

type header struct {
	id     ID
	blocks uint64
	meta   []byte
}

func (h header) encode() []byte {
	value := codec.AppendUvarints(nil, formatVersion, h.id.Replica, h.id.Index, h.blocks)
	return seal(headerKey, codec.AppendBytes(value, h.meta))
}

func decodeHeader(sealed []byte) (header, error) {
	value, ok := unseal(headerKey, sealed)
	if !ok {
		return header{}, fmt.Errorf("%w: the header is missing or fails its checksum", vfs.ErrDamaged)
	}
	r := codec.NewReader(value)
	if version := r.Uvarint(); version != formatVersion {
		return header{}, fmt.Errorf("it has format version %d, and this build reads only %d", version, formatVersion)
	}
	h := header{id: ID{Replica: r.Uvarint(), Index: r.Uvarint()}, blocks: r.Uvarint(), meta: r.Bytes()}
	if r.Finish() != nil {
		return header{}, fmt.Errorf("%w: the header is malformed", vfs.ErrDamaged)
	}
	return h, nil
}

func indexEntry(number uint64, block Block) []byte {
	value := binary.BigEndian.AppendUint32(nil, checksum(blockKeys+number, block))
	return seal(indexKeys+number, append(value, block.firstKey()...))
}

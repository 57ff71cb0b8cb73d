package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const formatVersion = 1

// The keys of a file. An extent's number, from 0, is added to the last two.
const (
	// headerKey holds the header. Every version keeps it sealed, and opening with the version.
	headerKey uint64 = iota << 56
	// extentKeys hold the rows, in blocks. A block is the least that can be read and checked.
	extentKeys
	// indexKeys hold a blockInfo for each block of the extent, sealed.
	indexKeys
)

// These sizes are in blocks of the engine's size. A larger block is alone in its extent.
const (
	extentBlocks = 16
	readBlocks   = 4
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

// unseal reads a value that was sealed.
func unseal(file FileReader, key uint64, what string) ([]byte, error) {
	if end := file.Size(key) - crc32.Size; end >= 0 {
		sealed, err := file.Read(key, 0, end+crc32.Size)
		if err != nil {
			return nil, err
		}
		defer file.Recycle(sealed)
		if binary.BigEndian.Uint32(sealed[end:]) == checksum(key, sealed[:end]) {
			return bytes.Clone(sealed[:end]), nil
		}
	}
	return nil, fmt.Errorf("%w: %s is missing or fails its checksum", vfs.ErrDamaged, what)
}

type header struct {
	id      ID
	extents uint64
	bytes   int64 // of all blocks
	lastKey []byte
	meta    []byte
}

func (h header) encode() []byte {
	value := codec.AppendUvarints(nil, formatVersion, h.id.Replica, h.id.After, h.id.Index, h.extents, uint64(h.bytes))
	return codec.AppendBytes(codec.AppendBytes(value, h.lastKey), h.meta)
}

func decodeHeader(value []byte) (header, error) {
	r := codec.NewReader(value)
	if version := r.Uvarint(); version != formatVersion {
		return header{}, fmt.Errorf("it has format version %d, and this build reads only %d", version, formatVersion)
	}
	h := header{
		id:      ID{Replica: r.Uvarint(), After: r.Uvarint(), Index: r.Uvarint()},
		extents: r.Uvarint(),
		bytes:   int64(r.Uvarint()),
		lastKey: r.Bytes(),
		meta:    r.Bytes(),
	}
	if r.Finish() != nil {
		return header{}, fmt.Errorf("%w: the header is malformed", vfs.ErrDamaged)
	}
	return h, nil
}

// A blockInfo is what the index says of a block.
type blockInfo struct {
	// floor is above every key of the blocks before, and above none of this one.
	floor    []byte
	size     int
	checksum uint32
}

func (b blockInfo) append(dst []byte) []byte {
	dst = codec.AppendUvarints(codec.AppendBytes(dst, b.floor), uint64(b.size))
	return binary.BigEndian.AppendUint32(dst, b.checksum)
}

func readBlockInfo(r *codec.Reader) blockInfo {
	b := blockInfo{floor: r.Bytes(), size: int(r.Uvarint())}
	if sum := r.Take(crc32.Size); len(sum) == crc32.Size {
		b.checksum = binary.BigEndian.Uint32(sum)
	}
	return b
}

// A row is a key with its value, or a tombstone, which hides the key in older files.
type row struct {
	key, value []byte
	tombstone  bool
}

// append stores a value's length plus one, which leaves 0 for a tombstone.
func (w row) append(dst []byte) []byte {
	dst = codec.AppendBytes(dst, w.key)
	if w.tombstone {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(w.value))+1), w.value...)
}

func (w row) maxSize() int { return len(w.key) + len(w.value) + 2*binary.MaxVarintLen32 }

func readRow(r *codec.Reader) row {
	key, length := r.Bytes(), r.Uvarint()
	if length == 0 {
		return row{key: key, tombstone: true}
	}
	return row{key: key, value: r.Take(int(length - 1))}
}

// Package rows is an ordered map of byte strings with what a replicated state
// machine needs beyond a map: views that cost O(1), a running hash, and undo.
//
// A row never changes once it is stored, so its key and value stay valid for as
// long as a caller holds them, and must not be modified. Nothing here is safe
// for concurrent use, reading included, except the iterator that Freeze returns.
//
// A tree can be given a budget of memory (see Tree.Tier), and answers just as before.
// It then leaves its least used rows on a Disk, and keeps in their place gaps: the first
// key, last key and count of a short run. So counts and the hash need no disk, and a key
// between two entries is known to be absent. No key within a gap has changed since the
// disk was written: changes stay in memory, from Put through Cut until Saved.
//
// An operation that meets a gap does one of three things. Within Try it is abandoned, to
// be tried again after a Fetch. Otherwise it waits for one (see Tree.SetWait). On a frozen
// tree it reads the disk itself, and keeps nothing.
package rows

import (
	"encoding/binary"
	"unsafe"
)

// headerSize covers the lengths of key and value that open a row's allocation.
const headerSize = 8

// A Row is a key and its value. The zero Row stands for no row.
//
// It is three words, since the tree's nodes are the only memory a row costs
// beyond its bytes. Two repeat the start of the key, so that most comparisons
// touch nothing but the node.
type Row struct {
	hi, lo uint64
	header *[headerSize]byte // key and value follow, in the same allocation
}

// build lays a row out in buf, which must be empty, and returns the grown buf.
func build(buf, key []byte, value ...[]byte) (Row, []byte) {
	buf = binary.LittleEndian.AppendUint32(buf, uint32(len(key)))
	buf = binary.LittleEndian.AppendUint32(buf, uint32(totalLen(value)))
	buf = append(buf, key...)
	for _, part := range value {
		buf = append(buf, part...)
	}
	var start [16]byte
	copy(start[:], key)
	return Row{
		hi:     binary.BigEndian.Uint64(start[:8]),
		lo:     binary.BigEndian.Uint64(start[8:]),
		header: (*[headerSize]byte)(buf),
	}, buf
}

func totalLen(parts [][]byte) (n int) {
	for _, part := range parts {
		n += len(part)
	}
	return n
}

// Exists reports whether r is a row rather than the absence of one.
func (r Row) Exists() bool { return r.header != nil }

// Key returns the row's key.
func (r Row) Key() []byte {
	end := r.keyEnd()
	return r.bytes()[headerSize:end:end]
}

// Value returns the row's value.
func (r Row) Value() []byte { return r.bytes()[r.keyEnd():] }

func (r Row) keyEnd() int { return headerSize + int(binary.LittleEndian.Uint32(r.header[:4])) }

// bytes returns the whole allocation, whose length build put in the header.
func (r Row) bytes() []byte {
	return unsafe.Slice(&r.header[0], r.keyEnd()+int(binary.LittleEndian.Uint32(r.header[4:])))
}

package keyspace

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A row's key is its slot (2 bytes), its table (1), and then:
//
//	table       rest of the key                     value
//	deletion                                        version of the slot's last deletion
//	flush       namespace, or nothing for all       last hidden version, where to resume reclaiming
//	garbage     collection (8)
//	key         length (1), namespace, hash (4), name   a Record
//	collection  collection (8), 0, hash (4), name   an element's deadline and value
//	collection  collection (8), 1, deadline (8), name
//	collection  collection (8), 2, place (12)       a list's element
//	collection  collection (8), 3, score (8), name
//	lock        as for a key                        a Lock
//	decision    node and stamp of an Attempt        a Decision
//	decision    the same, number (4)                a part of its Rest
//	fence                                           the last stamp that may not begin
//	deadline    deadline (8), then as for a key
//
// The wide lock is a lock row with no key, in the slot after the last.
//
// Numbers in keys are big-endian, and in values varints. Keys and elements are
// ordered by hash so that a number can name a position among them.
//
// The numbers below are stored. Flushes come before keys so that Restore knows
// whether a key is hidden when it arrives.
const (
	tableDeletion = iota
	tableFlush
	tableGarbage
	tableKey
	tableCollection
	tableLock
	tableDecision
	tableFence
	tableDeadline
)

// The parts of a collection.
const (
	partElements = iota
	partExpiries
	partItems
	partScores
)

const (
	slotSize             = 2
	tablePrefixSize      = slotSize + 1
	collectionPrefixSize = tablePrefixSize + 8
	partPrefixSize       = collectionPrefixSize + 1
	hashSize             = 4
	deadlineSize         = 8
)

// A Key is a name in a namespace of 1 to 255 bytes.
type Key struct {
	Namespace, Name []byte
	slot            int
}

// NewKey returns a key that refers to the two slices without copying them.
func NewKey(namespace, name []byte) Key { return Key{namespace, name, Slot(name)} }

// KeyInSlot is NewKey for a caller that has the name's Slot already.
func KeyInSlot(namespace, name []byte, slot int) Key { return Key{namespace, name, slot} }

// Slot returns where the key's row is: its name's Slot, or that of one of its buckets.
func (k Key) Slot() int { return k.slot }

// ID tells keys apart.
func (k Key) ID() string { return string(k.Append(make([]byte, 0, 64))) }

// Append appends what ReadKey reads.
func (k Key) Append(dst []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(binary.AppendUvarint(dst, uint64(k.slot)), k.Namespace), k.Name)
}

// ReadKey returns a key that refers to the reader's bytes.
func ReadKey(in *codec.Reader) Key {
	k := Key{slot: readSlot(in), Namespace: in.Bytes(), Name: in.Bytes()}
	if len(k.Namespace) == 0 || len(k.Namespace) > math.MaxUint8 {
		in.Fail()
	}
	return k
}

func readSlot(in *codec.Reader) int {
	slot := in.Uvarint()
	if slot >= slots.Count {
		in.Fail()
		return 0
	}
	return int(slot)
}

func hashOf(name []byte) uint32 { return uint32(xxhash.Sum64(name)) }

func slotOf(rowKey []byte) int { return int(binary.BigEndian.Uint16(rowKey)) }

func tableOf(rowKey []byte) byte { return rowKey[tablePrefixSize-1] }

func appendSlot(dst []byte, slot int) []byte { return append(dst, byte(slot>>8), byte(slot)) }

func appendTable(dst []byte, slot int, table byte) []byte {
	return append(appendSlot(dst, slot), table)
}

// appendNamespace appends the prefix of a slot's key rows in one namespace, or
// in all if namespace is empty.
func appendNamespace(dst []byte, slot int, namespace []byte) []byte {
	dst = appendTable(dst, slot, tableKey)
	if len(namespace) == 0 {
		return dst
	}
	return append(append(dst, byte(len(namespace))), namespace...)
}

func appendHashed(dst, name []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, hashOf(name)), name...)
}

// keyRow returns the key of k's row, which is valid until the next call.
func (s *Store) keyRow(k Key) []byte {
	s.rowKey = appendHashed(appendNamespace(s.rowKey[:0], k.slot, k.Namespace), k.Name)
	return s.rowKey
}

// parseKeyRow is the inverse of keyRow.
func parseKeyRow(rowKey []byte) (k Key, hash uint32) {
	return parseName(slotOf(rowKey), rowKey[tablePrefixSize:])
}

func parseName(slot int, rest []byte) (k Key, hash uint32) {
	r := codec.NewReader(rest)
	k.slot = slot
	k.Namespace = r.Take(int(r.Byte()))
	if b := r.Take(hashSize); b != nil {
		hash = binary.BigEndian.Uint32(b)
	}
	k.Name = r.Rest()
	return k, hash
}

func appendCollection(dst []byte, slot int, id uint64) []byte {
	return binary.BigEndian.AppendUint64(appendTable(dst, slot, tableCollection), id)
}

// isElement reports whether a row is an element's own, and not an index of it.
func isElement(rowKey []byte) bool {
	return len(rowKey) >= partPrefixSize+hashSize && tableOf(rowKey) == tableCollection &&
		(partOf(rowKey) == partElements || partOf(rowKey) == partItems)
}

func partOf(rowKey []byte) byte { return rowKey[collectionPrefixSize] }

// elementName takes a row for which isElement holds.
func elementName(rowKey []byte) []byte {
	if partOf(rowKey) == partItems {
		return rowKey[partPrefixSize:]
	}
	return rowKey[partPrefixSize+hashSize:]
}

func appendDeadline(dst []byte, deadline int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(deadline))
}

func deadlineAt(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

package keyspace

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// Type is what a key holds. The numbers are stored: add types at the end.
type Type byte

// A key of type None does not exist.
const (
	None Type = iota
	Atom
	Dict
	Set
	List
	SortedSet

	lastType = SortedSet
)

// Never is the deadline of what does not expire. All others are Unix
// milliseconds, and are due from that instant on.
const Never = 0

// What a key and an element cost beyond their own bytes, roughly as in memory.
// Sizes decide replies, so these are part of the format. Deadlines are free:
// a full store must still let its user give data a TTL.
const (
	keyOverhead     = 64
	elementOverhead = 64
)

// A Record is what a key's own row holds.
type Record struct {
	Type     Type
	Deadline int64
	Value    []byte // of an atom

	version uint64
	// The rest describes a collection.
	id          uint64 // names its rows; never reused, so old rows cannot show through
	count       int
	bytes       int64 // the logical size of its elements
	firstExpiry int64 // the earliest deadline of any element
	spread      spreading
	extent      extent // of a list
}

// Exists reports whether there is a key.
func (r *Record) Exists() bool { return r.Type != None }

func (r *Record) size(k Key) int64 {
	return int64(keyOverhead+len(k.Namespace)+len(k.Name)+len(r.Value)) + r.bytes
}

// ownDeadline returns when a store may remove the key by itself, which it may not
// do to a bucket.
func (r *Record) ownDeadline() int64 {
	if r.spread.buckets > 0 {
		return Never
	}
	return r.Deadline
}

// firstDeadline returns when the key or one of its elements next expires.
func (r *Record) firstDeadline() int64 {
	if earlier(r.firstExpiry, r.ownDeadline()) {
		return r.firstExpiry
	}
	return r.ownDeadline()
}

// vanished reports whether a collection has lost its key with its last element.
func (r *Record) vanished() bool { return r.count <= 0 && r.spread.buckets == 0 }

func earlier(deadline, other int64) bool {
	return deadline != Never && (other == Never || deadline < other)
}

func due(deadline, now int64) bool { return deadline != Never && deadline <= now }

// maxHeadSize is the most that appendHead appends: a type and eleven varints.
const maxHeadSize = 1 + 11*10

// appendHead appends all of the record but an atom's value, which follows it.
func (r *Record) appendHead(dst []byte) []byte {
	dst = codec.AppendUvarints(append(dst, byte(r.Type)), r.version, uint64(r.Deadline))
	if r.Type == Atom {
		return dst
	}
	switch dst = codec.AppendUvarints(dst, r.id, uint64(r.count), uint64(r.bytes)); r.Type {
	case List:
		return binary.AppendVarint(binary.AppendVarint(dst, r.extent.low), r.extent.high)
	case SortedSet:
		return dst
	default:
		return r.spread.appendTo(binary.AppendUvarint(dst, uint64(r.firstExpiry)))
	}
}

func readRecord(in *codec.Reader) Record {
	r := Record{Type: Type(in.Byte()), version: in.Uvarint(), Deadline: int64(in.Uvarint())}
	switch r.Type {
	case Atom:
		r.Value = in.Rest()
	case Dict, Set:
		r.id, r.count, r.bytes, r.firstExpiry = in.Uvarint(), int(in.Uvarint()), int64(in.Uvarint()), int64(in.Uvarint())
		r.spread = readSpreading(in)
	case List, SortedSet:
		if r.id, r.count, r.bytes = in.Uvarint(), int(in.Uvarint()), int64(in.Uvarint()); r.Type == List {
			r.extent = extent{in.Varint(), in.Varint()}
		}
	default:
		in.Fail()
	}
	return r
}

func recordOf(row rows.Row) Record {
	if !row.Exists() {
		return Record{}
	}
	in := codec.NewReader(row.Value())
	return readRecord(&in)
}

package keyspace

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// An Edit is what a transaction does to one key or bucket, or a part of that. With
// only its Key set, it does nothing.
type Edit struct {
	Key Key
	// Part counts the parts before this one, and More says that another follows.
	Part uint64
	More bool
	// Growth is what it adds to the store's Size. It is not encoded.
	Growth int64

	kind editKind
	// record has nothing that follows from the elements. Its version, unless 0, is
	// the one to store, since the transaction may have told its caller. The changes
	// of a patched bucket are those to add.
	record  Record
	puts    []Element
	deletes [][]byte
	// events are for the key's store to note, in order with its others. They do not repeat the key.
	events []keyevent.Event
}

type editKind byte

// The numbers are stored: add kinds at the end.
const (
	keep editKind = iota
	remove
	replace
	patch

	// withEvents is added to an encoded kind that they follow.
	withEvents editKind = 0x80
)

// Writes reports whether the edit does anything.
func (e Edit) Writes() bool { return e.kind != keep }

// Payload returns about how many bytes Append appends.
func (e Edit) Payload() int {
	size := len(e.Key.Namespace) + len(e.Key.Name) + len(e.record.Value)
	for _, put := range e.puts {
		size += len(put.Name) + len(put.Value) + 3
	}
	for _, name := range e.deletes {
		size += len(name) + 1
	}
	for _, event := range e.events {
		size += event.Size()
	}
	return size
}

// Size is Payload with a cost for each row, as a measure of the work.
func (e Edit) Size() int { return e.Payload() + itemCost*(1+len(e.puts)+len(e.deletes)) }

// Append appends what ReadEdit reads.
func (e Edit) Append(dst []byte) []byte {
	if dst = e.Key.Append(dst); len(e.events) == 0 {
		dst = append(dst, byte(e.kind))
	} else {
		dst = codec.AppendList(append(dst, byte(e.kind|withEvents)), e.events, keyevent.Event.Append)
	}
	if e.kind < replace {
		return dst
	}
	dst = e.record.appendWhole(codec.AppendBool(binary.AppendUvarint(dst, e.Part), e.More))
	return codec.AppendList(appendElements(dst, e.puts), e.deletes, func(name, dst []byte) []byte { return codec.AppendBytes(dst, name) })
}

// ReadEdit is the inverse of Append.
func ReadEdit(in *codec.Reader) Edit {
	e := Edit{Key: ReadKey(in), kind: editKind(in.Byte())}
	if e.kind&withEvents != 0 {
		e.kind, e.events = e.kind&^withEvents, codec.ReadList(in, keyevent.Read)
	}
	if e.kind < replace {
		return e
	}
	e.Part, e.More, e.record = in.Uvarint(), in.Bool(), readWholeRecord(in)
	e.puts, e.deletes = readElements(in), codec.ReadList(in, (*codec.Reader).Bytes)
	if e.kind > patch || !e.record.Exists() || !e.record.belongsAt(e.Key) || !e.record.Type.fits(e.puts) {
		in.Fail()
	}
	return e
}

// split cuts an edit into parts of about size bytes. Puts go first, so that no part
// but the last can leave a collection empty.
func (e Edit) split(parts []Edit, size int) []Edit {
	for {
		first, room, puts, deletes := e, size, 0, 0
		for ; puts < len(e.puts) && room > 0; puts++ {
			room -= e.puts[puts].cost()
		}
		for ; deletes < len(e.deletes) && room > 0; deletes++ {
			room -= itemCost + len(e.deletes[deletes])
		}
		first.puts, e.puts = e.puts[:puts], e.puts[puts:]
		first.deletes, e.deletes = e.deletes[:deletes], e.deletes[deletes:]
		first.More = len(e.puts)+len(e.deletes) > 0
		if parts = append(parts, first); !first.More {
			return parts
		}
		e.kind, e.Part, e.Growth, e.record.spread.changes, e.events = patch, e.Part+1, 0, 0, nil
	}
}

// Apply makes an edit, to a key that has not changed since it was fetched but for
// the earlier parts. The store has inherited the transaction's last version.
func (s *Store) Apply(e *Edit) {
	for _, event := range e.events {
		s.Events.Notify(event.Class, event.Name, e.Key)
	}
	switch e.kind {
	case keep:
		return
	case remove:
		s.Delete(e.Key)
		return
	}
	r := e.record
	if r.Type != Atom {
		if r = s.applyToElements(e); r.vanished() {
			s.Delete(e.Key)
			return
		}
	}
	if r.version == 0 {
		r.version = s.nextVersion()
	}
	s.put(e.Key, r)
}

func (s *Store) applyToElements(e *Edit) Record {
	c := Collection{view: &View{Store: s}, key: e.Key, record: e.record}
	if e.kind == patch {
		old := recordOf(s.rows.Get(s.keyRow(e.Key)))
		c.record.id, c.record.count, c.record.bytes, c.record.firstExpiry = old.id, old.count, old.bytes, old.firstExpiry
		c.record.spread.changes += old.spread.changes
	}
	for _, put := range e.puts {
		c.Put(put)
	}
	for _, name := range e.deletes {
		c.Delete(name)
	}
	if c.expiriesChanged {
		c.record.firstExpiry = c.findFirstExpiry()
	}
	return c.record
}

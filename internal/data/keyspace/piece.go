package keyspace

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Want asks for the record of a key or a bucket, and some of what it holds.
type Want struct {
	Key Key
	// Again says that an earlier Want has been answered, and so has fixed the
	// instant that the key is read at.
	Again bool

	value bool // of an atom
	names [][]byte
	ranks []int
	from  Position // of count neighbouring elements
	count int
	order orderWant
}

// The flags of an encoded Want, which logs hold.
const (
	wantsValue = 1 << iota
	wantsOrder
)

// Size returns about how many bytes Append appends.
func (w Want) Size() int {
	size := itemCost + len(w.Key.Namespace) + len(w.Key.Name) + 4*len(w.ranks) + w.order.size()
	for _, name := range w.names {
		size += len(name) + 1
	}
	return size
}

// Append appends what ReadWant reads.
func (w Want) Append(dst []byte) []byte {
	var flags byte
	if w.value {
		flags |= wantsValue
	}
	if w.order.size() > 0 {
		flags |= wantsOrder
	}
	dst = append(codec.AppendBool(w.Key.Append(dst), w.Again), flags)
	dst = codec.AppendList(dst, w.names, func(name []byte, dst []byte) []byte { return codec.AppendBytes(dst, name) })
	if dst = codec.AppendUvarints(appendRanks(dst, w.ranks), uint64(w.from), uint64(w.count)); flags&wantsOrder != 0 {
		dst = w.order.appendTo(dst)
	}
	return dst
}

// ReadWant is the inverse of Append.
func ReadWant(in *codec.Reader) Want {
	key, again, flags := ReadKey(in), in.Bool(), in.Byte()
	w := Want{
		Key: key, Again: again, value: flags&wantsValue != 0,
		names: codec.ReadList(in, (*codec.Reader).Bytes), ranks: codec.ReadList(in, readNumber),
		from: Position(in.Uvarint()), count: readNumber(in),
	}
	if flags&^(wantsValue|wantsOrder) != 0 {
		in.Fail()
	}
	if flags&wantsOrder != 0 {
		w.order = readOrderWant(in)
	}
	return w
}

// everyElement is the count of a Want that leaves none out.
const everyElement = 1<<31 - 1

func readNumber(in *codec.Reader) int { return int(min(in.Uvarint(), everyElement)) }

// A Piece answers a Want, or as much of it as a reply had room for.
type Piece struct {
	// Room is the store's RoomIn the key's namespace.
	Room int64

	at      int64
	record  Record
	version uint64 // of the record, or of an absent key
	size    int64

	names  int       // how many have been looked for
	found  []Element // of those
	ranked []Element
	walked []Element
	to     Position // where the walk stopped
	order  orderPiece
}

// itemCost is what a key or an element counts for beyond its bytes, so that a
// bound on bytes also bounds the work.
const itemCost = 32

func (e Element) cost() int { return itemCost + len(e.Name) + len(e.Value) }

// Fetch answers w as of the view's instant, at which nothing of the key may be due.
// It takes from room, and once that is used up it gives only what ensures progress.
func (v *View) Fetch(w *Want, room *int) Piece {
	p := Piece{Room: v.RoomIn(w.Key.Namespace), at: v.At, record: v.Get(w.Key), to: w.from}
	if p.version = p.record.version; p.record.Exists() {
		p.size = p.record.size(w.Key)
	} else {
		p.version = v.lastDeletion(w.Key.slot)
	}
	if !w.value {
		p.record.Value = nil
	}
	defer func() { *room -= itemCost + len(p.record.Value) }()

	c := Collection{view: v, key: w.Key, record: p.record}
	take := func(list *[]Element, e Element) {
		*list = append(*list, e)
		*room -= e.cost()
	}
	for ; p.names < len(w.names) && *room > 0; p.names++ {
		if e, ok := c.Get(w.names[p.names]); ok {
			take(&p.found, e)
		}
	}
	if len(w.ranks) > 0 {
		at := c.Indexed()
		for _, rank := range w.ranks {
			if *room <= 0 || rank >= c.Len() {
				break
			}
			take(&p.ranked, at(rank))
		}
	}
	if w.count > 0 && *room > 0 {
		p.to = endOfElements
		var last Position
		for position, e := range c.Elements(w.from) {
			if (*room <= 0 || len(p.walked) >= w.count) && position != last {
				p.to = position
				break
			}
			take(&p.walked, e)
			last = position
		}
	}
	if p.record.Type.ordered() {
		c.fetchOrder(w, &p, room)
	}
	return p
}

// Append appends what ReadPiece reads.
func (p Piece) Append(dst []byte) []byte {
	dst = codec.AppendUvarints(p.record.appendWhole(dst), uint64(p.at), p.version, uint64(p.size), uint64(p.names), uint64(p.to))
	dst = binary.AppendVarint(appendElements(appendElements(appendElements(dst, p.found), p.ranked), p.walked), p.Room)
	if p.record.Type.ordered() {
		dst = p.order.appendTo(dst)
	}
	return dst
}

// ReadPiece is the inverse of Append.
func ReadPiece(in *codec.Reader) Piece {
	p := Piece{
		record: readWholeRecord(in), at: int64(in.Uvarint()), version: in.Uvarint(), size: int64(in.Uvarint()),
		names: readNumber(in), to: Position(in.Uvarint()),
		found: readElements(in), ranked: readElements(in), walked: readElements(in), Room: in.Varint(),
	}
	if p.record.Type.ordered() {
		p.order = readOrderPiece(in)
	}
	return p
}

// appendWhole appends a record, which may be of no key, with its length.
func (r *Record) appendWhole(dst []byte) []byte {
	start := len(dst)
	if r.Exists() {
		dst = append(r.appendHead(dst), r.Value...)
	}
	return codec.Frame(dst, start)
}

func readWholeRecord(in *codec.Reader) (r Record) {
	if whole := codec.NewReader(in.Bytes()); whole.Len() > 0 {
		if r = readRecord(&whole); whole.Finish() != nil {
			in.Fail()
		}
	}
	return r
}

func appendElements(dst []byte, elements []Element) []byte {
	return codec.AppendList(dst, elements, func(e Element, dst []byte) []byte {
		return binary.AppendUvarint(codec.AppendBytes(codec.AppendBytes(dst, e.Name), e.Value), uint64(e.Deadline))
	})
}

func readElements(in *codec.Reader) []Element {
	return codec.ReadList(in, func(in *codec.Reader) Element { return Element{in.Bytes(), in.Bytes(), int64(in.Uvarint())} })
}

// A Listed is a key of which only the name and the type are known.
type Listed struct {
	Key  Key
	Type Type
}

// Append appends what ReadListed reads.
func (l Listed) Append(dst []byte) []byte { return append(l.Key.Append(dst), byte(l.Type)) }

// ReadListed is the inverse of Append.
func ReadListed(in *codec.Reader) Listed {
	l := Listed{ReadKey(in), Type(in.Byte())}
	if l.Type == None || l.Type > lastType {
		in.Fail()
	}
	return l
}

// List returns a scope's keys in some namespaces, where an empty name stands for all.
// It fails if they number more than limit.
func (v *View) List(scope slots.Set, namespaces [][]byte, limit int) (all []Listed, ok bool) {
	asked := map[string]bool{}
	for _, name := range namespaces {
		asked[string(name)] = true
	}
	for _, name := range v.usage.namespaces() {
		if !asked[name] && !asked[""] {
			continue
		}
		namespace := []byte(name)
		if limit -= int(v.balance(scope, name).keys); limit < 0 {
			return nil, false
		}
		for position, entry := range v.Keys(scope, namespace, 0) {
			if entry.Type != None {
				all = append(all, Listed{Key{namespace, entry.Name, position.Slot()}, entry.Type})
			}
		}
	}
	return all, true
}

package keyspace

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/glob"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Selection says which keys a dump holds. The zero value is all.
type Selection struct {
	Namespace []byte // or empty for all
	// Pattern is a glob, or with Exact a name in Namespace.
	Pattern []byte
	Exact   bool
}

func (sel Selection) has(k Key) bool {
	switch {
	case IsReserved(k.Namespace):
		return false
	case sel.Exact:
		return bytes.Equal(k.Name, sel.Pattern)
	default:
		return len(sel.Pattern) == 0 || glob.Match(sel.Pattern, k.Name)
	}
}

// prefix is shared by the rows of a slot's selected keys.
func (sel Selection) prefix(slot int) []byte {
	prefix := appendNamespace(nil, slot, sel.Namespace)
	if sel.Exact && len(sel.Namespace) > 0 {
		return appendHashed(prefix, sel.Pattern)
	}
	return prefix
}

// A Bookmark is where a page of a selection begins.
type Bookmark struct {
	Selection
	row  []byte // not above the next key's; empty at the start
	from Position
}

// Append appends what ReadBookmark reads.
func (b Bookmark) Append(dst []byte) []byte {
	dst = codec.AppendBool(codec.AppendBytes(codec.AppendBytes(dst, b.Namespace), b.Pattern), b.Exact)
	return binary.AppendUvarint(codec.AppendBytes(dst, b.row), uint64(b.from))
}

// ReadBookmark is the inverse of Append.
func ReadBookmark(in *codec.Reader) Bookmark {
	return Bookmark{Selection{in.Bytes(), in.Bytes(), in.Bool()}, in.Bytes(), Position(in.Uvarint())}
}

// An Excerpt is an atom, or some elements of a collection or of one of its buckets.
type Excerpt struct {
	Namespace, Name []byte
	Type            Type
	Deadline        int64
	Buckets         int
	Value           []byte
	Elements        []Element
	// More says that the next excerpt goes on with the same collection.
	More bool
}

// Append appends what ReadExcerpt reads.
func (e Excerpt) Append(dst []byte) []byte {
	dst = append(codec.AppendBytes(codec.AppendBytes(dst, e.Namespace), e.Name), byte(e.Type))
	dst = codec.AppendBytes(codec.AppendUvarints(dst, uint64(e.Deadline), uint64(e.Buckets)), e.Value)
	return codec.AppendBool(appendElements(dst, e.Elements), e.More)
}

// ReadExcerpt is the inverse of Append.
func ReadExcerpt(in *codec.Reader) Excerpt {
	return Excerpt{in.Bytes(), in.Bytes(), Type(in.Byte()), int64(in.Uvarint()), readNumber(in), in.Bytes(), readElements(in), in.Bool()}
}

// A Page is a part of what a pin holds.
type Page struct {
	Excerpts []Excerpt
	// Next is of use unless Last is set.
	Next Bookmark
	Last bool
}

// Page reads about room bytes of a pin, leaving out what is due at an instant. It fails
// if the store has no such pin.
func (s *Store) Page(owner Claim, at int64, from Bookmark, room int) (page Page, ok bool) {
	p := s.pinOf(owner)
	if p == nil {
		return Page{}, false
	}
	r := pager{View: View{Store: p.frozen, At: at}, room: max(room, 1), next: from}
	last := r.walk(p.scope)
	return Page{r.excerpts, r.next, last}, true
}

// passedShare is how many bytes a page may pass over for each that it has room for.
const passedShare = 64

type pager struct {
	View
	room     int
	excerpts []Excerpt
	next     Bookmark
}

// walk reports whether it has come to the end.
func (r *pager) walk(scope slots.Set) bool {
	first := 0
	if len(r.next.row) >= slotSize {
		first = slotOf(r.next.row)
	}
	for slot := range r.occupied(scope, r.next.Namespace, first) {
		prefix := r.next.prefix(slot)
		if bytes.Compare(r.next.row, prefix) < 0 {
			r.next.row, r.next.from = prefix, 0
		}
		if r.room <= 0 {
			return false
		}
		for row := range r.rows.Range(prefix, r.next.row) {
			if r.next.row = row.Key(); r.room <= 0 {
				return false
			}
			k, _ := parseKeyRow(row.Key())
			if r.room -= itemCost + len(k.Name) + len(row.Value())/passedShare; r.next.has(k) && !r.take(k, recordOf(row)) {
				return false
			}
			r.next.from = 0
		}
		r.room -= itemCost
	}
	return true
}

// take adds a key from the bookmark's position on, and reports whether it had room for all.
func (r *pager) take(k Key, record Record) bool {
	if r.reveal(k, &record); !record.Exists() || due(record.Deadline, r.At) {
		return true
	}
	e := Excerpt{Namespace: k.Namespace, Name: k.Name, Type: record.Type, Deadline: record.Deadline, Buckets: record.Buckets(), Value: record.Value}
	r.room -= len(e.Value)
	c, last := Collection{view: &r.View, key: k, record: record}, Position(0)
	for position, element := range c.Elements(r.next.from) {
		if e.More = r.room <= 0 && len(e.Elements) > 0 && position != last; e.More {
			r.next.from = position
			break
		}
		e.Elements, last = append(e.Elements, element), position
		r.room -= element.cost()
	}
	// The first bucket stands for a spread key that is empty.
	if len(e.Elements) > 0 || record.spread.index == 0 {
		r.excerpts = append(r.excerpts, e)
	}
	return !e.More
}

// occupied yields, from one on, the slots of a scope that have key rows in a
// namespace, or in any if namespace is empty. A pin has no ledger to ask.
func (s *Store) occupied(scope slots.Set, namespace []byte, from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		var prefix []byte
		slot := from
		for _, r := range scope {
			for slot = max(slot, r.Start); slot < r.End; {
				prefix = appendNamespace(prefix[:0], slot, namespace)
				rowKey := s.rows.SeekKey(prefix)
				if rowKey == nil || bytes.HasPrefix(rowKey, prefix) && !yield(slot) {
					return
				}
				slot = max(slot+1, slotOf(rowKey))
			}
		}
	}
}

package dump

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
)

// Type is what a key holds. Later versions will add types.
type Type byte

// The numbers are stored: add types at the end.
const (
	Atom Type = iota + 1
	Dict
	Set
	List
	SortedSet
)

var typeNames = map[Type]string{Atom: "atom", Dict: "dict", Set: "set", List: "list", SortedSet: "sorted-set"}

// String returns "atom", "dict", "set", "list" or "sorted-set".
func (t Type) String() string {
	if name, known := typeNames[t]; known {
		return name
	}
	return fmt.Sprintf("type %d", byte(t))
}

// An Entry is a key, or a part of a collection that is large or spread. The parts of an
// ordinary key follow each other; those of a spread key may have other keys between them.
type Entry struct {
	Namespace, Key string
	Type           Type
	// Deadline is the key's, in Unix milliseconds, or 0 for none.
	Deadline int64
	// Buckets is 0 unless the key is spread.
	Buckets int
	// Value is an atom's, and Elements are a collection's. Only those of a list are in
	// order, within each entry and from one to the next.
	Value    []byte
	Elements []Element
	// Continued says that an earlier entry had the same key. A Writer ignores it.
	Continued bool
}

// An Element is a dict's Name and Value, a set's Name, a list's Value, or a sorted set's
// Name and Score.
type Element struct {
	Name  string
	Value []byte
	Score float64
	// Deadline is the element's own, in Unix milliseconds, or 0 for none. Only dicts and
	// sets have such deadlines, and only they can be spread.
	Deadline int64
}

type keyName struct{ namespace, key string }

func (e *Entry) name() keyName { return keyName{e.Namespace, e.Key} }

func (k keyName) selection() Selection {
	return Selection{Namespace: k.namespace, Pattern: k.key, Exact: true}
}

// String is short, whatever the key.
func (k keyName) String() string {
	return fmt.Sprintf("key %.100q in namespace %q", k.key, k.namespace)
}

// An entry ends with the element that brings its weight to fullEntry. So it can be
// restored by one request, and a reader can refuse what would decode to far more.
const (
	fullEntry       = 256 << 10
	elementOverhead = 16
	maxElements     = fullEntry / elementOverhead
)

// weigh returns about what an element adds to a request. Its deadline may take a command
// of its own, which names the key again.
func (e *Entry) weigh(element Element) int {
	weight := elementOverhead + len(element.Name) + len(element.Value)
	if element.Deadline != 0 {
		weight += len(e.Key)
	}
	return weight
}

func (e *Entry) weight() int {
	weight := len(e.Value)
	for _, element := range e.Elements {
		weight += e.weigh(element)
	}
	return weight
}

// check says why no store can have held the entry.
func (e *Entry) check() error {
	switch {
	case typeNames[e.Type] == "":
		return fmt.Errorf("%v is unknown", e.Type)
	case !withinLimits(e.Key, e.Value, e.Deadline):
		return errors.New("its name, value or deadline is out of range")
	case e.Buckets < 0 || e.Buckets > request.MaxBuckets:
		return fmt.Errorf("it has %d buckets", e.Buckets)
	case e.Type == Atom && e.Buckets+len(e.Elements) > 0:
		return errors.New("an atom has neither elements nor buckets")
	case e.Type.ordered() && e.Buckets > 0:
		return fmt.Errorf("a %v has no buckets", e.Type)
	case e.Type != Atom && len(e.Value) > 0:
		return errors.New("only an atom has a value")
	case e.Type != Atom && e.Buckets+len(e.Elements) == 0:
		return errors.New("only a spread collection can be empty")
	}
	for _, element := range e.Elements {
		if !withinLimits(element.Name, element.Value, element.Deadline) || !e.Type.admits(element) {
			return fmt.Errorf("the name, value, score or deadline of element %.100q is out of range", element.Name)
		}
	}
	return checkNamespace(e.Namespace)
}

func (t Type) ordered() bool { return t == List || t == SortedSet }

// admits reports whether an element has only what those of the type have.
func (t Type) admits(e Element) bool {
	return (e.Name == "" || t != List) && (len(e.Value) == 0 || t == Dict || t == List) &&
		(e.Score == 0 || t == SortedSet && !math.IsNaN(e.Score)) && (e.Deadline == 0 || !t.ordered())
}

func withinLimits(name string, value []byte, deadline int64) bool {
	return len(name) <= request.MaxKeySize && len(value) <= request.MaxValueSize && deadline >= 0
}

// appendHead appends all that comes before the elements. Every type has the same layout,
// and any of its fields may be empty, so a new type needs only a number.
func (e *Entry) appendHead(dst []byte, elements int) []byte {
	dst = codec.AppendBytes(codec.AppendBytes(append(dst, byte(e.Type)), e.Namespace), e.Key)
	dst = codec.AppendBytes(codec.AppendUvarints(dst, uint64(e.Deadline), uint64(e.Buckets)), e.Value)
	return binary.AppendUvarint(dst, uint64(elements))
}

// append stores a score in the place of a value.
func (e Element) append(dst []byte, of Type) []byte {
	if of == SortedSet {
		e.Value = binary.BigEndian.AppendUint64(nil, math.Float64bits(e.Score))
	}
	return binary.AppendUvarint(codec.AppendBytes(codec.AppendBytes(dst, e.Name), e.Value), uint64(e.Deadline))
}

func readEntry(in *codec.Reader) Entry {
	e := Entry{Type: Type(in.Byte()), Namespace: in.Text(), Key: in.Text(), Deadline: int64(in.Uvarint())}
	e.Buckets, e.Value = int(min(in.Uvarint(), request.MaxBuckets+1)), readValue(in)
	count := in.Count()
	if count > 0 {
		e.Elements = make([]Element, 0, min(count, maxElements))
	}
	for weight := 0; len(e.Elements) < count && in.Err() == nil; {
		if weight >= fullEntry {
			in.Fail()
		}
		element := readElement(in, e.Type)
		e.Elements, weight = append(e.Elements, element), weight+e.weigh(element)
	}
	return e
}

func readElement(in *codec.Reader, of Type) Element {
	e := Element{Name: in.Text(), Value: readValue(in), Deadline: int64(in.Uvarint())}
	switch {
	case of != SortedSet:
	case len(e.Value) == 8:
		e.Score, e.Value = math.Float64frombits(binary.BigEndian.Uint64(e.Value)), nil
	default:
		in.Fail()
	}
	return e
}

// readValue copies, so that an entry that is kept does not keep its whole frame.
func readValue(in *codec.Reader) []byte { return append([]byte(nil), in.Bytes()...) }

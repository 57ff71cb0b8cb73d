// Package record is a key with all that it holds, as an import carries it from one store to another.
package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	// MaxSize bounds [Key.Size], since an import holds a key whole while it carries it.
	MaxSize = 2 << 30
	// overhead is about what a key or an element takes besides its bytes.
	overhead = 64
)

// A Type is what TYPE answers.
type Type string

// The types that Patchouli has. A key of any other cannot be carried.
const (
	None      Type = "none"
	Atom      Type = "string"
	Dict      Type = "hash"
	Set       Type = "set"
	List      Type = "list"
	SortedSet Type = "zset"
)

// An Element is a field, a member or an item of a list.
type Element struct {
	Name     string // empty in a list
	Value    string // of a field or an item
	Score    float64
	Deadline int64 // in Unix milliseconds, or 0 for none
}

// Size is about the memory that the element takes.
func (e Element) Size() int { return overhead + len(e.Name) + len(e.Value) }

// A Key is made by [New], filled by SetValue or Add, and completed by Seal.
type Key struct {
	Name     string
	Type     Type
	Value    string
	Elements []Element // a list's in its order, and any other's by name
	Buckets  int       // of a spread dict or set
	Deadline int64     // in Unix milliseconds, or 0 for none
	// Leeway is how many milliseconds Deadline may be off, if it was worked out from a TTL.
	Leeway int64
	// Obstacle, unless empty, says why the key cannot be carried. It then has no content.
	Obstacle string

	contentSize int64
}

// New returns a key with no content yet.
func New(name string, t Type) *Key {
	k := &Key{Name: name, Type: t}
	switch {
	case t == None:
	case !slices.Contains([]Type{Atom, Dict, Set, List, SortedSet}, t):
		k.Obstruct(fmt.Sprintf("Patchouli lacks its type, %s", t))
	case len(name) > request.MaxKeySize:
		k.Obstruct(fmt.Sprintf("its name is longer than %d KiB", request.MaxKeySize>>10))
	}
	return k
}

// Size is about the memory that the key takes.
func (k *Key) Size() int64 { return int64(overhead+len(k.Name)) + k.contentSize }

// Obstruct marks the key as one that cannot be carried. The first reason stands.
func (k *Key) Obstruct(reason string) {
	if k.Obstacle == "" {
		*k = Key{Name: k.Name, Type: k.Type, Deadline: k.Deadline, Obstacle: reason}
	}
}

// Admits reports whether the key can be carried with a value of that length, and obstructs it if not.
func (k *Key) Admits(length int64) bool {
	if length > request.MaxValueSize {
		k.Obstruct(fmt.Sprintf("it has a value longer than %d MiB", request.MaxValueSize>>20))
	}
	return k.Obstacle == ""
}

// SetValue gives an atom its value.
func (k *Key) SetValue(value string) {
	if k.Admits(int64(len(value))) {
		k.Value, k.contentSize = value, int64(len(value))
	}
}

// Add gives a collection one more element.
func (k *Key) Add(e Element) {
	switch {
	case !k.Admits(int64(len(e.Value))):
	case len(e.Name) > request.MaxKeySize:
		k.Obstruct(fmt.Sprintf("it has a field or member longer than %d KiB", request.MaxKeySize>>10))
	case k.Size()+int64(e.Size()) > MaxSize:
		k.Obstruct(fmt.Sprintf("it is larger than %d GiB", MaxSize>>30))
	default:
		k.Elements = append(k.Elements, e)
		k.contentSize += int64(e.Size())
	}
}

// Seal puts the elements in order, and drops the repeats that a scan may have brought.
func (k *Key) Seal() {
	if k.Type != List {
		slices.SortFunc(k.Elements, func(a, b Element) int { return strings.Compare(a.Name, b.Name) })
		k.Elements = slices.CompactFunc(k.Elements, func(a, b Element) bool { return a.Name == b.Name })
	}
}

// GoneBy reports whether the key will not exist at that time, in Unix milliseconds.
func (k *Key) GoneBy(time int64) bool {
	switch {
	case k.Type == None || due(k.Deadline, time):
		return true
	case k.Type == Atom || k.Buckets > 0 || k.Obstacle != "":
		return false
	default:
		return len(skipDue(k.Elements, time)) == 0
	}
}

// SameFrom reports whether two keys hold the same, apart from what expires by that time.
func (k *Key) SameFrom(time int64, other *Key) bool {
	leeway := max(k.Leeway, other.Leeway)
	switch {
	case k.GoneBy(time) && other.GoneBy(time+leeway), k.GoneBy(time+leeway) && other.GoneBy(time):
		return true
	case k.Type != other.Type, k.Value != other.Value, k.Buckets != other.Buckets, k.Obstacle != other.Obstacle:
		return false
	case max(k.Deadline, other.Deadline)-min(k.Deadline, other.Deadline) > leeway:
		return false
	}
	a, b := skipDue(k.Elements, time), skipDue(other.Elements, time)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = skipDue(a[1:], time), skipDue(b[1:], time)
	}
	return len(a) == 0 && len(b) == 0
}

func skipDue(elements []Element, time int64) []Element {
	for len(elements) > 0 && due(elements[0].Deadline, time) {
		elements = elements[1:]
	}
	return elements
}

func due(deadline, time int64) bool { return deadline != 0 && deadline <= time }

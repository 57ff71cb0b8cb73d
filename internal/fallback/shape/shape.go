package shape

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Shape is a graph of types, whose root is the first. Its JSON is a stored format.
type Shape []node

type kind string

const (
	kindBool      kind = "bool"
	kindInt       kind = "int"
	kindUint      kind = "uint"
	kindFloat     kind = "float"
	kindString    kind = "string"
	kindBytes     kind = "bytes"
	kindByteArray kind = "byte array"
	kindTime      kind = "time"
	kindOpaque    kind = "opaque"
	kindPointer   kind = "pointer"
	kindSlice     kind = "slice"
	kindArray     kind = "array"
	kindMap       kind = "map"
	kindStruct    kind = "struct"
	kindInterface kind = "interface"
)

// A node is one type. It refers to others by their place in the Shape.
type node struct {
	Kind    kind     `json:"kind"`
	Bits    int      `json:"bits,omitempty"`    // of a number
	Len     int      `json:"len,omitempty"`     // of an array
	Format  string   `json:"format,omitempty"`  // of an opaque type
	Key     int      `json:"key,omitempty"`     // of a map
	Elem    int      `json:"elem,omitempty"`    // of a pointer, slice, array or map
	Members []member `json:"members,omitempty"` // a struct's fields or an interface's variants, by name
}

type member struct {
	Name string `json:"name"`
	Type int    `json:"type"`
}

// find returns the place of the named member.
func (n *node) find(name string) (int, bool) {
	return slices.BinarySearchFunc(n.Members, name, func(m member, name string) int { return strings.Compare(m.Name, name) })
}

// matches reports whether two nodes' own bytes mean the same, whatever they refer to.
func (n *node) matches(other *node) bool {
	return n.Kind == other.Kind && n.Len == other.Len && n.Format == other.Format
}

func (n *node) String() string {
	switch n.Kind {
	case kindInt, kindUint, kindFloat:
		return fmt.Sprint(n.Kind, n.Bits)
	case kindArray, kindByteArray:
		return fmt.Sprintf("%s of %d", n.Kind, n.Len)
	case kindOpaque:
		return n.Format
	default:
		return string(n.Kind)
	}
}

// Validate checks a shape that was read from a store, which must pass before any other use.
// A kind that only a later version knows is valid, and matches nothing.
func (s Shape) Validate() error {
	if len(s) == 0 {
		return errors.New("the shape is empty")
	}
	outside := func(place int) bool { return place < 0 || place >= len(s) }
	for i, n := range s {
		bad := outside(n.Key) || outside(n.Elem) || n.Len < 0
		for j, m := range n.Members {
			bad = bad || outside(m.Type) || j > 0 && n.Members[j-1].Name >= m.Name
		}
		if bad {
			return fmt.Errorf("type %d of the shape is malformed", i)
		}
	}
	return nil
}

// A Refusal lists all that is wrong with a function's types. Each problem begins with its field.
type Refusal struct {
	Problems []string
}

func (r *Refusal) Error() string { return strings.Join(r.Problems, "; ") }

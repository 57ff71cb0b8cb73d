// Package shape turns Go values into bytes and back, and decides which types can read each other's.
//
// A [Shape] describes a type without Go: kinds, field names and variant names. A value's bytes hold
// no names or kinds, so they are read by their writer's shape, and fitted into the reader's type by name.
// Two versions of a program thus need agree on nothing before they write. A key is only ever compared,
// so its bytes depend on no shape.
//
// Every value takes at least one byte, which bounds the work of decoding by its input.
// docs/fallback-types.md has the formats.
package shape

// The limits of one key or value. What is encoded within them is decoded within them.
const (
	// MaxKey and MaxValue bound the encoded bytes.
	MaxKey   = 4 << 10
	MaxValue = 4 << 20
	// MaxMemory bounds what a decoded value's slices, maps, pointers and interfaces hold.
	MaxMemory = 64 << 20
	// MaxDepth bounds nesting. It is also what ends a cycle.
	MaxDepth = 1000
)

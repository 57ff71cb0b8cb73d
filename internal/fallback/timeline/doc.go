// Package timeline keeps one key's time-stamped items in a store, with the intervals that they cover.
//
// A timeline is a dict of segments that do not overlap. A field's name describes a segment, its
// value holds the items, and its TTL is the retention. Coverage and items are thus one thing, and
// nothing can expire, evict or delete one without the other. A save replaces what is older within
// its interval, by compare and set on the whole dict.
//
// The package knows items only as bytes, so any version can cut and join any other's segments.
// It starts no goroutine and reads no clock. docs/fallback-series.md has the format.
package timeline

import "fmt"

const (
	// MaxAnswer bounds the bytes of one save's items.
	MaxAnswer = 8 << 20
	// Past these, a timeline drops the segments that are nearest to expiry.
	maxBytes    = 32 << 20
	maxSegments = 1024
	// segmentSize is where a save starts another segment, so that a narrow query reads little.
	segmentSize = 64 << 10
	// Past joinAbove segments, a save joins up to maxJoins pairs. A window that slides leaves a sliver each time.
	joinAbove, maxJoins = 128, 8
	// The parts of a joined segment were saved within this fraction of their retention.
	joinFraction = 64
)

// ErrTooLarge refuses an answer that is past MaxAnswer.
var ErrTooLarge = fmt.Errorf("the items take more than %d MiB", MaxAnswer>>20)

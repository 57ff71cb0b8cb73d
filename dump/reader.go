package dump

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A Reader reads a dump once, from start to end. It is not safe for concurrent use.
//
// An entry has passed its checksum when it is yielded, but only the end shows that the
// dump is whole. Errors match [ErrDamaged] or [ErrTooNew], or are the input's own.
type Reader struct {
	header  Header
	frames  *frameReader
	entries codec.Reader // the rest of the latest frame
	ledger  ledger
	ended   bool
	err     error
}

// NewReader reads a dump's header.
func NewReader(r io.Reader) (*Reader, error) {
	frames, err := newFrameReader(r)
	if err != nil {
		return nil, err
	}
	kind, payload, err := frames.read()
	if err != nil {
		return nil, err
	}
	in := codec.NewReader(payload)
	its := in.Uvarint()
	if kind == headerFrame && its > version {
		return nil, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrTooNew, its, version)
	}
	h := readHeader(&in)
	if kind != headerFrame || its == 0 || in.Finish() != nil || h.check() != nil {
		return nil, frames.damage("its header is malformed")
	}
	return &Reader{header: h, frames: frames}, nil
}

// Entries iterates over the unread entries, which belong to the caller. An error ends it.
func (r *Reader) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for r.err == nil && !r.ended {
			var e Entry
			if r.entries.Len() == 0 {
				r.err = r.nextFrame()
			} else if e, r.err = r.nextEntry(); r.err == nil && !yield(e, nil) {
				return
			}
		}
		if r.err != nil {
			yield(Entry{}, r.err)
		}
	}
}

func (r *Reader) nextFrame() error {
	switch kind, payload, err := r.frames.read(); {
	case err != nil:
		return err
	case kind == entriesFrame:
		r.entries = codec.NewReader(payload)
		return nil
	case kind != trailerFrame:
		return r.frames.damage("a frame of kind %d is out of place", kind)
	case !bytes.Equal(payload, r.ledger.trailer()):
		return r.frames.damage("its trailer does not count the %d keys and %d elements before it", r.ledger.keys, r.ledger.elements)
	default:
		r.ended = true
		return r.frames.end()
	}
}

func (r *Reader) nextEntry() (e Entry, err error) {
	if e = readEntry(&r.entries); r.entries.Err() != nil || e.Type == 0 {
		return e, r.frames.damage("an entry is malformed")
	}
	if typeNames[e.Type] == "" {
		return e, fmt.Errorf("%w: %v has %v", ErrTooNew, e.name(), e.Type)
	}
	if e.Continued, err = r.ledger.enter(&e); err != nil {
		return e, r.frames.damage("%v", err)
	}
	return e, nil
}

// Summary returns the header, and counts what has been read so far.
func (r *Reader) Summary() Summary {
	return Summary{Header: r.header, Keys: r.ledger.keys, Elements: r.ledger.elements, Size: r.frames.size}
}

// Verify reads a dump to its end, and fails as a [Reader] does unless it is whole.
func Verify(r io.Reader) (Summary, error) {
	reader, err := NewReader(r)
	if err != nil {
		return Summary{}, err
	}
	for _, err := range reader.Entries() {
		if err != nil {
			return Summary{}, err
		}
	}
	return reader.Summary(), nil
}

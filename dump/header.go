package dump

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// version changes only if an older reader would misread a dump. A new type needs none.
const version = 1

// A Header says what a dump holds.
type Header struct {
	// At is the instant, by the store's time, to the millisecond.
	At        time.Time
	Selection Selection
}

// A Summary describes a whole dump.
type Summary struct {
	Header
	// Keys counts each key once, and Elements all their fields, members and list elements.
	Keys, Elements int64
	// Size is in bytes.
	Size int64
}

func (h Header) check() error {
	// File names sort by their times only while the years have four digits.
	if year := h.At.UTC().Year(); year < 1970 || year > 9999 {
		return errors.New("the instant is out of range")
	}
	return h.Selection.Check()
}

func (h Header) append(dst []byte) []byte {
	s := h.Selection
	dst = binary.AppendUvarint(dst, uint64(h.At.UnixMilli()))
	return codec.AppendBool(codec.AppendBytes(codec.AppendBytes(dst, s.Namespace), s.Pattern), s.Exact)
}

func readHeader(in *codec.Reader) Header {
	return Header{time.UnixMilli(int64(in.Uvarint())).UTC(), Selection{in.Text(), in.Text(), in.Bool()}}
}

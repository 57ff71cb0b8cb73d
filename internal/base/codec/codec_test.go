package codec

import (
	"bytes"
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"
)

func TestRoundTripAndTruncation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unsigned, signed := rapid.Uint64().Draw(t, "unsigned"), rapid.Int64().Draw(t, "signed")
		flag, blob := rapid.Bool().Draw(t, "flag"), rapid.SliceOf(rapid.Byte()).Draw(t, "blob")
		encoded := AppendBytes(AppendBool(binary.AppendVarint(AppendUvarints(nil, unsigned), signed), flag), blob)
		decodes := func(b []byte) (same bool, err error) {
			r := NewReader(b)
			u, s, f, data := r.Uvarint(), r.Varint(), r.Bool(), r.Bytes()
			return u == unsigned && s == signed && f == flag && bytes.Equal(data, blob), r.Finish()
		}
		if same, err := decodes(encoded); !same || err != nil {
			t.Fatalf("round trip: same %v, error %v", same, err)
		}
		if _, err := decodes(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("truncated input was accepted")
		}
		if _, err := decodes(append(encoded, 0)); err == nil {
			t.Fatal("trailing input was accepted")
		}
	})
}

func TestFrameEqualsAppendBytes(t *testing.T) {
	for _, size := range []int{0, 1, 127, 128, 16383, 16384} {
		field := bytes.Repeat([]byte("abc"), size)[:size]
		got := Frame(append([]byte("head"), field...), len("head"))
		if !bytes.Equal(got, AppendBytes([]byte("head"), field)) {
			t.Errorf("a field of %d bytes is framed differently", size)
		}
	}
}

func TestCountIsBoundedByInput(t *testing.T) {
	r := NewReader(AppendUvarints(nil, 1<<40, 0))
	if n := r.Count(); n != 0 || r.Err() == nil {
		t.Fatalf("Count = %d, error %v", n, r.Err())
	}
}

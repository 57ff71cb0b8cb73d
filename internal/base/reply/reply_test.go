package reply

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func encode(dst []byte, v Value) []byte {
	switch v.Kind {
	case Status:
		return AppendStatus(dst, string(v.Bytes))
	case Error:
		return AppendError(dst, string(v.Bytes))
	case Int:
		return AppendInt(dst, v.Int)
	case Bulk:
		return AppendBulk(dst, v.Bytes)
	case Verbatim:
		return AppendVerbatim(dst, string(v.Bytes))
	case Null:
		return AppendNull(dst)
	case NullArray:
		return AppendNullArray(dst)
	default:
		dst = AppendHeader(dst, v.Kind, int(v.Int))
		for _, item := range v.Items {
			dst = encode(dst, item)
		}
		return dst
	}
}

func drawValue(t *rapid.T, depth int) Value {
	last := Pairs
	if depth == 0 {
		last = NullArray
	}
	v := Value{Token: Token{
		Kind:  Kind(rapid.ByteRange(byte(Status), byte(last)).Draw(t, "kind")),
		Int:   rapid.Int64().Draw(t, "int"),
		Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"),
	}}
	if v.Kind >= Array {
		v.Int &= 3
	}
	for range v.Children() {
		v.Items = append(v.Items, drawValue(t, depth-1))
	}
	return v
}

func TestRoundTripAndTruncation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encoded := encode(nil, drawValue(t, 3))
		decoded, err := Decode(encoded)
		if err != nil || !bytes.Equal(encode(nil, decoded), encoded) {
			t.Fatalf("decoded %+v, error %v", decoded, err)
		}
		if _, err := Decode(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a truncated reply was accepted")
		}
	})
}

func TestDepthIsBounded(t *testing.T) {
	nested := func(depth int) []byte {
		return AppendNull(bytes.Repeat(AppendHeader(nil, Array, 1), depth-1))
	}
	if _, err := Decode(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Decode(nested(MaxDepth + 1)); err == nil {
		t.Error("past the limit: accepted")
	}
}

// Package reply encodes the answers of commands, independently of any client
// protocol.
//
// A reply is a sequence of tokens in prefix order: a scalar, or a header that
// says how many replies follow. Groups keep replies for retries, so the
// encoding is part of the stored format.
package reply

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/double"
)

// Kind is the type of a reply. The kinds are those that RESP2 or RESP3 tell apart.
type Kind byte

// The numbers are stored: add kinds at the end.
const (
	Status    Kind = iota + 1 // a short word such as OK
	Error                     // text whose first word is the error's code
	Int                       // a signed 64-bit integer
	Bulk                      // any bytes
	Verbatim                  // text meant for a person
	Null                      // no value
	NullArray                 // no array
	Array                     // n replies
	Set                       // n distinct replies
	Map                       // n keys, each followed by its value
	Pairs                     // n pairs: flat in RESP2, an array of two each in RESP3
	Double                    // a floating-point number as text, which is a Bulk in RESP2
	Bool                      // 1 or 0, which is an Int in RESP2
	BigNumber                 // digits, which are a Bulk in RESP2
)

// AppendOK appends the status OK.
func AppendOK(dst []byte) []byte { return AppendStatus(dst, "OK") }

// AppendStatus appends a status word.
func AppendStatus(dst []byte, word string) []byte {
	return codec.AppendBytes(append(dst, byte(Status)), word)
}

// AppendError appends an error. The message starts with its code, such as ERR.
func AppendError(dst []byte, message string) []byte {
	return codec.AppendBytes(append(dst, byte(Error)), message)
}

// AppendInt appends an integer.
func AppendInt(dst []byte, n int64) []byte {
	return binary.AppendVarint(append(dst, byte(Int)), n)
}

// AppendBulk appends a binary-safe string.
func AppendBulk[T ~string | ~[]byte](dst []byte, b T) []byte {
	return codec.AppendBytes(append(dst, byte(Bulk)), b)
}

// AppendVerbatim appends text meant for a person.
func AppendVerbatim(dst []byte, text string) []byte {
	return codec.AppendBytes(append(dst, byte(Verbatim)), text)
}

// AppendDouble appends a floating-point number.
func AppendDouble(dst []byte, x float64) []byte {
	var text [double.MaxSize]byte
	return codec.AppendBytes(append(dst, byte(Double)), double.Append(text[:0], x))
}

// AppendBool appends a truth value.
func AppendBool(dst []byte, b bool) []byte {
	var n int64
	if b {
		n = 1
	}
	return binary.AppendVarint(append(dst, byte(Bool)), n)
}

// AppendBigNumber appends an integer of any size.
func AppendBigNumber(dst []byte, digits string) []byte {
	return codec.AppendBytes(append(dst, byte(BigNumber)), digits)
}

// AppendNull appends the absence of a value.
func AppendNull(dst []byte) []byte { return append(dst, byte(Null)) }

// AppendNullArray appends the absence of an array.
func AppendNullArray(dst []byte) []byte { return append(dst, byte(NullArray)) }

// IsNull reports whether an encoded reply is Null or NullArray.
func IsNull(encoded []byte) bool {
	return len(encoded) > 0 && (Kind(encoded[0]) == Null || Kind(encoded[0]) == NullArray)
}

// AppendHeader opens an Array, Set, Map or Pairs of n items. The caller appends
// the n replies, or 2n for a Map or Pairs.
func AppendHeader(dst []byte, kind Kind, n int) []byte {
	return binary.AppendUvarint(append(dst, byte(kind)), uint64(n))
}

// A Token is a scalar or the header of an aggregate.
type Token struct {
	Kind  Kind
	Int   int64  // the integer, or the n of a header
	Bytes []byte // of a kind that is text; aliases the input
}

// Children returns how many replies follow the token as its content.
func (t Token) Children() int {
	switch t.Kind {
	case Array, Set:
		return int(t.Int)
	case Map, Pairs:
		return 2 * int(t.Int)
	default:
		return 0
	}
}

// Next reads one token.
func Next(r *codec.Reader) Token {
	t := Token{Kind: Kind(r.Byte())}
	switch t.Kind {
	case Status, Error, Bulk, Verbatim, Double, BigNumber:
		t.Bytes = r.Bytes()
	case Int, Bool:
		t.Int = r.Varint()
	case Array, Set, Map, Pairs:
		t.Int = int64(r.Count())
	case Null, NullArray:
	default:
		r.Fail()
	}
	return t
}

// MaxDepth is the deepest nesting that Decode accepts.
const MaxDepth = 32

// A Value is a whole decoded reply.
type Value struct {
	Token
	Items []Value // of an aggregate; keys and values alternate in a Map or Pairs
}

// Decode decodes exactly one reply. The result aliases b.
func Decode(b []byte) (Value, error) {
	r := codec.NewReader(b)
	v := decode(&r, MaxDepth)
	return v, r.Finish()
}

func decode(r *codec.Reader, depth int) Value {
	if depth == 0 {
		r.Fail()
	}
	v := Value{Token: Next(r)}
	if n := v.Children(); n > 0 {
		v.Items = make([]Value, n)
		for i := range v.Items {
			v.Items[i] = decode(r, depth-1)
		}
	}
	return v
}

package shape

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

var errValueTooLong = fmt.Errorf("the value takes more than %d MiB", MaxValue>>20)

// Append appends the bytes of v, which must be of the type.
func (t *Type) Append(dst []byte, v reflect.Value, budget *Budget) ([]byte, error) {
	e := encoder{Type: t, budget: budget, out: dst, limit: len(dst) + MaxValue}
	if err := e.boxed(0, v, 0); err != nil {
		return nil, within(t.root, err)
	}
	return e.out, nil
}

type encoder struct {
	*Type
	budget *Budget
	out    []byte
	limit  int
}

func (e *encoder) value(place int, v reflect.Value, depth int) (err error) {
	if depth++; depth > MaxDepth {
		return errTooDeep
	}
	switch n, b := &e.shape[place], &e.bindings[place]; n.Kind {
	case kindBool:
		e.out = codec.AppendBool(e.out, v.Bool())
	case kindInt:
		e.out = binary.AppendVarint(e.out, v.Int())
	case kindUint:
		e.out = binary.AppendUvarint(e.out, v.Uint())
	case kindFloat:
		e.out = appendFloat(e.out, v.Float())
	case kindString:
		e.out = codec.AppendBytes(e.out, v.String())
	case kindBytes:
		if e.length(v) {
			e.out = append(e.out, v.Bytes()...)
		}
	case kindByteArray:
		e.out = appendByteArray(e.out, v)
	case kindTime:
		at := timeOf(v)
		_, offset := at.Zone()
		e.out = binary.AppendVarint(appendInstant(e.out, at), int64(offset))
	case kindOpaque:
		err = e.opaque(b.codec, v)
	case kindPointer:
		if e.out = codec.AppendBool(e.out, !v.IsNil()); !v.IsNil() {
			err = e.boxed(n.Elem, v.Elem(), depth)
		}
	case kindSlice:
		if err = e.budget.spend(v.Len(), b.goType.Elem()); err == nil && e.length(v) {
			err = e.elements(n.Elem, v, depth)
		}
	case kindArray:
		e.out = binary.AppendUvarint(e.out, uint64(n.Len))
		err = e.elements(n.Elem, v, depth)
	case kindMap:
		if err = e.budget.spendOnMap(v.Len(), b.goType); err == nil && e.length(v) {
			err = e.entries(n, v, depth)
		}
	case kindStruct:
		err = e.fields(n, b, v, depth)
	case kindInterface:
		err = e.variant(n, b, v, depth)
	}
	if err == nil && len(e.out) > e.limit {
		return errValueTooLong
	}
	return err
}

// length writes 0 for nil, or else one more than the length, and reports whether v is not nil.
func (e *encoder) length(v reflect.Value) bool {
	if v.IsNil() {
		e.out = append(e.out, 0)
		return false
	}
	e.out = binary.AppendUvarint(e.out, uint64(v.Len())+1)
	return true
}

func (e *encoder) opaque(c *Codec, v reflect.Value) error {
	if bypassesCodec(v) {
		e.out = append(e.out, 0)
		return nil
	}
	b, err := c.encode(v)
	if err != nil && v.IsZero() { // an enumeration that is not set may have no name
		e.out = append(e.out, 0)
		return nil
	}
	e.out = append(binary.AppendUvarint(e.out, uint64(len(b))+1), b...)
	return err
}

// boxed writes a value that its reader will have to allocate.
func (e *encoder) boxed(place int, v reflect.Value, depth int) error {
	if err := e.budget.spend(1, v.Type()); err != nil {
		return err
	}
	return e.value(place, v, depth)
}

func (e *encoder) elements(place int, v reflect.Value, depth int) error {
	for i := range v.Len() {
		if err := e.value(place, v.Index(i), depth); err != nil {
			return within(indexStep(i), err)
		}
	}
	return nil
}

func (e *encoder) entries(n *node, v reflect.Value, depth int) error {
	return appendEntries(&e.out, v,
		func(key reflect.Value) error { return e.value(n.Key, key, depth) },
		func(elem reflect.Value) error { return e.value(n.Elem, elem, depth) })
}

func (e *encoder) fields(n *node, b *binding, v reflect.Value, depth int) error {
	if len(n.Members) == 0 {
		e.out = append(e.out, 0)
	}
	for i, m := range n.Members {
		if err := e.value(m.Type, v.FieldByIndex(b.fields[i].index), depth); err != nil {
			return within("."+b.fields[i].goName, err)
		}
	}
	return nil
}

func (e *encoder) variant(n *node, b *binding, v reflect.Value, depth int) error {
	if v.IsNil() {
		e.out = append(e.out, 0)
		return nil
	}
	i, err := b.variantOf(v)
	if err != nil {
		return err
	}
	e.out = binary.AppendUvarint(e.out, uint64(i)+1)
	if err := e.boxed(n.Members[i].Type, v.Elem(), depth); err != nil {
		return within(variantStep(n.Members[i].Name), err)
	}
	return nil
}

// appendEntries has a map's keys and elements appended to out, and sorts them by the keys' bytes.
func appendEntries(out *[]byte, v reflect.Value, appendKey, appendElem func(reflect.Value) error) error {
	type entry struct{ start, keyEnd, end int }
	base, entries := len(*out), make([]entry, 0, v.Len())
	for key, elem := range v.Seq2() {
		start := len(*out) - base
		if err := appendKey(key); err != nil {
			return within("[key]", err)
		}
		keyEnd := len(*out) - base
		if err := appendElem(elem); err != nil {
			return within("[]", err)
		}
		entries = append(entries, entry{start, keyEnd, len(*out) - base})
	}
	if len(entries) < 2 {
		return nil
	}
	unsorted := bytes.Clone((*out)[base:])
	byKey := func(x, y entry) int { return bytes.Compare(unsorted[x.start:x.keyEnd], unsorted[y.start:y.keyEnd]) }
	slices.SortFunc(entries, byKey)
	*out = (*out)[:base]
	for i, x := range entries {
		if i > 0 && byKey(entries[i-1], x) == 0 {
			return errSameKeys
		}
		*out = append(*out, unsorted[x.start:x.end]...)
	}
	return nil
}

// appendFloat puts the exponent in the low bytes of a varint, which makes round numbers short.
func appendFloat(dst []byte, f float64) []byte {
	return binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(f)))
}

func appendByteArray(dst []byte, v reflect.Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(v.Len()))
	if v.CanAddr() {
		return append(dst, v.Bytes()...)
	}
	for i := range v.Len() {
		dst = append(dst, byte(v.Index(i).Uint()))
	}
	return dst
}

func timeOf(v reflect.Value) time.Time {
	if v.Type() != timeType {
		v = v.Convert(timeType)
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}

func appendInstant(dst []byte, t time.Time) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, t.Unix()), uint64(t.Nanosecond()))
}

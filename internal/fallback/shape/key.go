package shape

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/patchouli/patchouli/internal/base/codec"
)

var (
	errKeyTooLong = fmt.Errorf("the key takes more than %d KiB", MaxKey>>10)
	errNaN        = errors.New("NaN equals nothing, so it cannot be in a key")
)

// Key returns the bytes of v, which must be of the type. Equal keys have the same bytes, and others do
// not. Nothing that is compatible changes them: fields go by name, and are left out while they are zero.
// Each part begins with a letter for its kind, so that keys of different types differ too.
func (t *Type) Key(v reflect.Value) ([]byte, error) {
	e := keyEncoder{Type: t, out: make([]byte, 0, 64)}
	if err := e.part(0, v, 0); err != nil {
		return nil, within(t.root, err)
	}
	return e.out, nil
}

type keyEncoder struct {
	*Type
	out []byte
}

// part writes a value even if it is zero.
func (e *keyEncoder) part(place int, v reflect.Value, depth int) error {
	start := len(e.out)
	err := e.unlessZero(place, v, depth)
	if len(e.out) == start {
		e.out = append(e.out, '0')
	}
	if err == nil && len(e.out) > MaxKey {
		return errKeyTooLong
	}
	return err
}

// unlessZero writes nothing for a value that equals the zero of its type.
func (e *keyEncoder) unlessZero(place int, v reflect.Value, depth int) error {
	if depth++; depth > MaxDepth {
		return errTooDeep
	}
	if v.IsZero() {
		return nil
	}
	switch n, b := &e.shape[place], &e.bindings[place]; n.Kind {
	case kindBool:
		e.out = append(e.out, 'y')
	case kindInt:
		e.out = binary.AppendVarint(append(e.out, 'i'), v.Int())
	case kindUint:
		e.out = binary.AppendUvarint(append(e.out, 'u'), v.Uint())
	case kindFloat:
		if math.IsNaN(v.Float()) {
			return errNaN
		}
		e.out = appendFloat(append(e.out, 'f'), v.Float())
	case kindString:
		e.out = codec.AppendBytes(append(e.out, 's'), v.String())
	case kindBytes:
		e.out = codec.AppendBytes(append(e.out, 'b'), v.Bytes())
	case kindByteArray:
		e.out = appendByteArray(append(e.out, 'b'), v)
	case kindTime:
		if at := timeOf(v); !at.IsZero() {
			e.out = appendInstant(append(e.out, 't'), at)
		}
	case kindOpaque:
		encoded, err := b.codec.encode(v)
		e.out = codec.AppendBytes(append(e.out, 'o'), encoded)
		return err
	case kindPointer:
		e.out = append(e.out, 'p')
		return e.part(n.Elem, v.Elem(), depth)
	case kindSlice, kindArray:
		return e.elements(n, v, depth)
	case kindMap:
		e.out = binary.AppendUvarint(append(e.out, 'm'), uint64(v.Len()))
		return appendEntries(&e.out, v,
			func(key reflect.Value) error { return e.part(n.Key, key, depth) },
			func(elem reflect.Value) error { return e.part(n.Elem, elem, depth) })
	case kindStruct:
		return e.fields(n, b, v, depth)
	case kindInterface:
		i, err := b.variantOf(v)
		if err != nil {
			return err
		}
		e.out = codec.AppendBytes(append(e.out, 'v'), n.Members[i].Name)
		return within(variantStep(n.Members[i].Name), e.part(n.Members[i].Type, v.Elem(), depth))
	}
	return nil
}

func (e *keyEncoder) elements(n *node, v reflect.Value, depth int) error {
	start := len(e.out)
	e.out = binary.AppendUvarint(append(e.out, 'l'), uint64(v.Len()))
	allZero := true
	for i := range v.Len() {
		at := len(e.out)
		if err := e.part(n.Elem, v.Index(i), depth); err != nil {
			return within(indexStep(i), err)
		}
		allZero = allZero && e.out[at] == '0'
	}
	if allZero && n.Kind == kindArray {
		e.out = e.out[:start]
	}
	return nil
}

func (e *keyEncoder) fields(n *node, b *binding, v reflect.Value, depth int) error {
	start := len(e.out)
	e.out = append(e.out, 'r')
	for i, m := range n.Members {
		before := len(e.out)
		e.out = codec.AppendBytes(e.out, m.Name)
		named := len(e.out)
		if err := e.unlessZero(m.Type, v.FieldByIndex(b.fields[i].index), depth); err != nil {
			return within("."+b.fields[i].goName, err)
		}
		if len(e.out) == named {
			e.out = e.out[:before]
		}
	}
	if len(e.out) == start+1 {
		e.out = e.out[:start]
	} else {
		e.out = append(e.out, 0) // no name is empty
	}
	return nil
}

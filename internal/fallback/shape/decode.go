package shape

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

var errRequired = errors.New("it is required, and the value was saved without it")

// Decode reads what a type of the writer's shape has appended into v, an addressable zero of this
// type. Fields that only the writer has are passed over, and those that it lacks stay zero. Whatever
// else does not fit is an error, after which v is not to be used. v shares no memory with data.
func (t *Type) Decode(data []byte, writer Shape, v reflect.Value, budget *Budget) error {
	d := decoder{Type: t, writer: writer, budget: budget, in: codec.NewReader(data)}
	err := budget.spend(1, v.Type())
	if err == nil {
		err = d.value(0, 0, v, 0)
	}
	if err == nil {
		err = d.in.Finish()
	}
	return within(t.root, err)
}

type decoder struct {
	*Type
	writer Shape
	budget *Budget
	in     codec.Reader
}

// value reads the writer's node from into the reader's node to.
func (d *decoder) value(from, to int, v reflect.Value, depth int) (err error) {
	if depth++; depth > MaxDepth {
		return errTooDeep
	}
	w, n, b := &d.writer[from], &d.shape[to], &d.bindings[to]
	if !w.matches(n) {
		return fmt.Errorf("it was saved as %v, and is now %v", w, n)
	}
	switch n.Kind {
	case kindBool:
		v.SetBool(d.in.Bool())
	case kindInt, kindUint, kindFloat:
		err = d.number(n.Kind, v)
	case kindString:
		v.SetString(d.in.Text())
	case kindBytes:
		if size, ok := d.length(); ok {
			v.SetBytes(append([]byte{}, d.in.Take(size)...))
		}
	case kindByteArray:
		copy(v.Bytes(), d.in.Take(d.arrayLength(n)))
	case kindTime:
		v.Set(reflect.ValueOf(d.time()).Convert(b.goType))
	case kindOpaque:
		if size, ok := d.length(); ok {
			err = b.codec.decode(d.in.Take(size), v)
		}
	case kindPointer:
		if d.in.Bool() {
			err = d.pointee(w, n, v, depth)
		}
	case kindSlice:
		if size, ok := d.length(); ok {
			err = d.slice(w, n, v, size, depth)
		}
	case kindArray:
		d.arrayLength(n)
		err = d.elements(w, n, v, depth)
	case kindMap:
		if size, ok := d.length(); ok {
			err = d.entries(w, n, v, size, depth)
		}
	case kindStruct:
		err = d.fields(w, n, b, v, depth)
	case kindInterface:
		err = d.variant(w, n, b, v, depth)
	}
	if err != nil {
		return err
	}
	return d.in.Err()
}

func (d *decoder) number(k kind, v reflect.Value) error {
	switch k {
	case kindInt:
		x := d.in.Varint()
		if v.SetInt(x); v.Int() != x {
			return fmt.Errorf("%d does not fit in %v", x, v.Type())
		}
	case kindUint:
		x := d.in.Uvarint()
		if v.SetUint(x); v.Uint() != x {
			return fmt.Errorf("%d does not fit in %v", x, v.Type())
		}
	default:
		x := math.Float64frombits(bits.ReverseBytes64(d.in.Uvarint()))
		if v.SetFloat(x); v.Float() != x && !math.IsNaN(x) {
			return fmt.Errorf("%g does not fit in %v", x, v.Type())
		}
	}
	return nil
}

// length reads the length of what may be nil. It never exceeds the unread input.
func (d *decoder) length() (size int, present bool) {
	n := d.in.Uvarint()
	if n > uint64(d.in.Len())+1 {
		d.in.Fail()
		return 0, false
	}
	return int(n) - 1, n > 0
}

func (d *decoder) arrayLength(n *node) int {
	if d.in.Count() != n.Len {
		d.in.Fail()
		return 0
	}
	return n.Len
}

func (d *decoder) time() time.Time {
	seconds, nanoseconds, offset := d.in.Varint(), d.in.Uvarint(), d.in.Varint()
	if nanoseconds >= 1e9 || offset != int64(int32(offset)) {
		d.in.Fail()
	}
	t := time.Unix(seconds, int64(nanoseconds))
	switch _, local := t.Zone(); int(offset) {
	case 0:
		return t.UTC()
	case local:
		return t
	default:
		return t.In(time.FixedZone("", int(offset)))
	}
}

func (d *decoder) pointee(w, n *node, v reflect.Value, depth int) error {
	if err := d.budget.spend(1, v.Type().Elem()); err != nil {
		return err
	}
	v.Set(reflect.New(v.Type().Elem()))
	return d.value(w.Elem, n.Elem, v.Elem(), depth)
}

func (d *decoder) slice(w, n *node, v reflect.Value, size, depth int) error {
	if err := d.budget.spend(size, v.Type().Elem()); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), size, size))
	return d.elements(w, n, v, depth)
}

func (d *decoder) elements(w, n *node, v reflect.Value, depth int) error {
	for i := range v.Len() {
		if err := d.value(w.Elem, n.Elem, v.Index(i), depth); err != nil {
			return within(indexStep(i), err)
		}
	}
	return nil
}

func (d *decoder) entries(w, n *node, v reflect.Value, size, depth int) error {
	t := v.Type()
	if err := d.budget.spendOnMap(size, t); err != nil {
		return err
	}
	v.Set(reflect.MakeMap(t))
	for i := range size {
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err := d.value(w.Key, n.Key, key, depth); err != nil {
			return within("[key]", err)
		}
		if !key.Comparable() {
			return within("[key]", errors.New("it holds a variant that cannot be a key of a map"))
		}
		if err := d.value(w.Elem, n.Elem, elem, depth); err != nil {
			return within("[]", err)
		}
		if v.SetMapIndex(key, elem); v.Len() != i+1 {
			return errSameKeys
		}
	}
	return nil
}

// fields goes through both lists of fields at once, since both are in order of name.
func (d *decoder) fields(w, n *node, b *binding, v reflect.Value, depth int) error {
	if len(w.Members) == 0 {
		d.in.Byte()
	}
	written := w.Members
	for i, m := range n.Members {
		for len(written) > 0 && written[0].Name < m.Name {
			if err := d.skip(written[0].Type, depth); err != nil {
				return err
			}
			written = written[1:]
		}
		switch f := &b.fields[i]; {
		case len(written) > 0 && written[0].Name == m.Name:
			if err := d.value(written[0].Type, m.Type, v.FieldByIndex(f.index), depth); err != nil {
				return within("."+f.goName, err)
			}
			written = written[1:]
		case f.required:
			return within("."+f.goName, errRequired)
		}
	}
	return d.skipAll(written, depth)
}

// chosen reads which variant follows. It is nil for none.
func (d *decoder) chosen(w *node) *member {
	switch i := d.in.Uvarint(); {
	case i > uint64(len(w.Members)):
		d.in.Fail()
	case i > 0:
		return &w.Members[i-1]
	}
	return nil
}

func (d *decoder) variant(w, n *node, b *binding, v reflect.Value, depth int) error {
	m := d.chosen(w)
	if m == nil {
		return nil
	}
	i, known := n.find(m.Name)
	if !known {
		return fmt.Errorf("it holds the variant %q, which this version does not know", m.Name)
	}
	if err := d.budget.spend(1, b.variants[i]); err != nil {
		return err
	}
	held := reflect.New(b.variants[i]).Elem()
	if err := d.value(m.Type, n.Members[i].Type, held, depth); err != nil {
		return within(variantStep(m.Name), err)
	}
	v.Set(held)
	return nil
}

// skip passes over a value that the reader has no field for.
func (d *decoder) skip(from, depth int) (err error) {
	if depth++; depth > MaxDepth {
		return errTooDeep
	}
	switch w := &d.writer[from]; w.Kind {
	case kindBool, kindInt, kindUint, kindFloat:
		d.in.Uvarint()
	case kindString, kindByteArray:
		d.in.Bytes()
	case kindBytes, kindOpaque:
		if size, ok := d.length(); ok {
			d.in.Take(size)
		}
	case kindTime:
		d.time()
	case kindPointer:
		if d.in.Bool() {
			err = d.skip(w.Elem, depth)
		}
	case kindSlice:
		size, _ := d.length()
		err = d.skipRepeated(size, depth, w.Elem)
	case kindArray:
		err = d.skipRepeated(d.arrayLength(w), depth, w.Elem)
	case kindMap:
		size, _ := d.length()
		err = d.skipRepeated(size, depth, w.Key, w.Elem)
	case kindStruct:
		if len(w.Members) == 0 {
			d.in.Byte()
		}
		err = d.skipAll(w.Members, depth)
	case kindInterface:
		if m := d.chosen(w); m != nil {
			err = d.skip(m.Type, depth)
		}
	default:
		err = fmt.Errorf("it holds a field of the kind %q, which this version does not know", w.Kind)
	}
	if err != nil {
		return err
	}
	return d.in.Err()
}

func (d *decoder) skipAll(fields []member, depth int) error {
	for _, m := range fields {
		if err := d.skip(m.Type, depth); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) skipRepeated(times, depth int, places ...int) error {
	for range times {
		for _, place := range places {
			if err := d.skip(place, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

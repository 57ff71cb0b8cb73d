package shape

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
)

// A marshalling is a pair of methods by which a type can encode itself.
type marshalling struct {
	name             string
	encoder, decoder reflect.Type
	encode           func(reflect.Value) ([]byte, error)
	decode           func([]byte, reflect.Value) error
}

func marshallingOf[E, D any](name string, encode func(E) ([]byte, error), decode func(D, []byte) error) marshalling {
	return marshalling{
		name: name, encoder: reflect.TypeFor[E](), decoder: reflect.TypeFor[D](),
		encode: func(v reflect.Value) ([]byte, error) { return encode(v.Addr().Interface().(E)) },
		decode: func(b []byte, v reflect.Value) error { return decode(v.Addr().Interface().(D), b) },
	}
}

var (
	// Gob comes before text, since the text of a big.Float lacks its precision.
	marshallings = []marshalling{
		marshallingOf("binary", encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
		marshallingOf("gob", gob.GobEncoder.GobEncode, gob.GobDecoder.GobDecode),
		marshallingOf("text", encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText),
	}
	// JSON is a last resort: it is often written for another audience, and leaves things out.
	jsonMarshalling = marshallingOf("JSON", json.Marshaler.MarshalJSON, json.Unmarshaler.UnmarshalJSON)
)

// ownCodec returns the codec made of t's own methods, or nil.
func ownCodec(t reflect.Type) *Codec {
	for _, m := range marshallings {
		if m.servesAllOf(t) {
			return m.codec(t)
		}
	}
	if hasHiddenField(t) && jsonMarshalling.servesAllOf(t) {
		return jsonMarshalling.codec(t)
	}
	return nil
}

// servesAllOf reports whether t has the methods, and cannot have got them from an embedded
// field. Those would leave out the other fields, and reflection cannot tell them from t's own.
func (m marshalling) servesAllOf(t reflect.Type) bool {
	if p := reflect.PointerTo(t); !p.Implements(m.encoder) || !p.Implements(m.decoder) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(m.encoder) || reflect.PointerTo(f.Type).Implements(m.encoder)) {
				return false
			}
		}
	}
	return true
}

// whereabouts matches what a type argument's name says of where it is declared, which may change.
var whereabouts = regexp.MustCompile(`[\w%~+./-]+\.|·\d+`)

func (m marshalling) codec(t reflect.Type) *Codec {
	c := &Codec{Type: t, Name: whereabouts.ReplaceAllString(t.Name(), "") + " as " + m.name, Encode: m.encode, Decode: m.decode}
	if isFlat(t) {
		c.Encode = m.encodeFaithfully
	}
	return c
}

// encodeFaithfully refuses a flat value that the methods would change, as those that mask or round do.
// It would come back as another, and in a key it would get another's answers.
func (m marshalling) encodeFaithfully(v reflect.Value) ([]byte, error) {
	b, err := m.encode(v)
	if err != nil {
		return nil, err
	}
	back := reflect.New(v.Type()).Elem()
	if err := m.decode(bytes.Clone(b), back); err != nil {
		return nil, fmt.Errorf("%v cannot read its own %s: %w", v.Type(), m.name, err)
	}
	if !back.Equal(v) && v.Equal(v) { //nolint:gocritic // one that holds a NaN equals nothing, not even itself
		return nil, fmt.Errorf("%v does not come back from its %s methods as it was; give it a Codec", v.Type(), m.name)
	}
	return b, nil
}

// isFlat reports whether == is sure to compare all that a t means, and nothing else.
func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isFlat(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !f.IsExported() || isLeftOut(f) || !isFlat(f.Type) {
				return false
			}
		}
		return true
	default:
		return isScalar(t)
	}
}

func isScalar(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.Bool <= t.Kind() && t.Kind() <= reflect.Complex128
}

func hasHiddenField(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if !f.IsExported() && !f.Anonymous && !isLeftOut(f) {
				return true
			}
		}
	}
	return false
}

// bypassesCodec reports whether v is stored as "zero". Codecs are seldom ready for nil or
// for a struct that no constructor made. A number's zero is a value like any other.
func bypassesCodec(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map, reflect.Struct, reflect.Array:
		return v.IsZero()
	default:
		return false
	}
}

func (c *Codec) encode(v reflect.Value) (b []byte, err error) {
	defer c.contain(&err)
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	return c.Encode(v)
}

func (c *Codec) decode(b []byte, v reflect.Value) (err error) {
	defer c.contain(&err)
	return c.Decode(append([]byte{}, b...), v)
}

// contain makes an error of a codec's panic, which would otherwise take down the service
// that its saved answers are meant to keep up.
func (c *Codec) contain(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%s panicked: %v", c.Name, p)
	}
}

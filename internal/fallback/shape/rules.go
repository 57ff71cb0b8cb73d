package shape

import "reflect"

// Rules say what a type's declaration cannot.
type Rules struct {
	Variants []Variant
	Codecs   []Codec
}

// A Variant is a type that an interface may hold, with the name that it is stored under.
type Variant struct {
	Interface, Type reflect.Type
	Name            string
}

// A Codec turns one type into opaque bytes and back. Both functions get an addressable value,
// and Decode may keep the bytes.
type Codec struct {
	Type   reflect.Type
	Name   string
	Encode func(reflect.Value) ([]byte, error)
	Decode func([]byte, reflect.Value) error
}

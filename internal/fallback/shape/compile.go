package shape

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Type is a Go type with its shape. It is safe for concurrent use.
type Type struct {
	root     string // what messages call it
	shape    Shape
	bindings []binding // one for each node
}

// A binding ties a node to Go.
type binding struct {
	goType   reflect.Type
	codec    *Codec
	fields   []field        // one for each member of a struct
	variants []reflect.Type // one for each member of an interface
}

type field struct {
	name     string // as stored
	goName   string
	goType   reflect.Type
	index    []int
	isNew    bool // it is not a field that has gone, under another name
	required bool // a value that was written without it is not to be read
}

// Shape returns the type's shape, which must not be changed.
func (t *Type) Shape() Shape { return t.shape }

// Compile returns the Type of t, or all the reasons why its values could not be stored whole.
// Messages call it root.
func Compile(root string, t reflect.Type, rules Rules) (*Type, []string) {
	c := compiler{Type: &Type{root: root}, rules: rules, places: map[reflect.Type]int{}}
	if c.add(t, root); len(c.problems) > 0 {
		return nil, c.problems
	}
	return c.Type, nil
}

type compiler struct {
	*Type
	rules    Rules
	places   map[reflect.Type]int
	problems []string
}

func (c *compiler) refuse(path, format string, args ...any) {
	c.problems = append(c.problems, path+": "+fmt.Sprintf(format, args...))
}

// add returns the place of t's node, which it takes before it descends, so that t may refer to itself.
func (c *compiler) add(t reflect.Type, path string) int {
	if place, ok := c.places[t]; ok {
		return place
	}
	place := len(c.shape)
	c.places[t] = place
	c.shape, c.bindings = append(c.shape, node{}), append(c.bindings, binding{})
	b := binding{goType: t, codec: c.codecOf(t, path)}
	n := c.describe(&b, path)
	c.shape[place], c.bindings[place] = n, b
	if n.Kind == "" {
		delete(c.places, t) // each field of this type is a problem of its own
	}
	return place
}

var timeType = reflect.TypeFor[time.Time]()

func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

func (c *compiler) describe(b *binding, path string) node {
	t := b.goType
	if b.codec != nil {
		return node{Kind: kindOpaque, Format: b.codec.Name}
	}
	if isTime(t) {
		return node{Kind: kindTime}
	}
	switch t.Kind() {
	case reflect.Bool:
		return node{Kind: kindBool}
	case reflect.Int: // the same shape on every machine
		return node{Kind: kindInt, Bits: 64}
	case reflect.Uint:
		return node{Kind: kindUint, Bits: 64}
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return node{Kind: kindInt, Bits: t.Bits()}
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return node{Kind: kindUint, Bits: t.Bits()}
	case reflect.Float32, reflect.Float64:
		return node{Kind: kindFloat, Bits: t.Bits()}
	case reflect.String:
		return node{Kind: kindString}
	case reflect.Pointer:
		return node{Kind: kindPointer, Elem: c.add(t.Elem(), path)}
	case reflect.Slice:
		if c.isPlainByte(t.Elem()) {
			return node{Kind: kindBytes}
		}
		return node{Kind: kindSlice, Elem: c.add(t.Elem(), path+"[]")}
	case reflect.Array:
		if c.isPlainByte(t.Elem()) {
			return node{Kind: kindByteArray, Len: t.Len()}
		}
		return node{Kind: kindArray, Len: t.Len(), Elem: c.add(t.Elem(), path+"[]")}
	case reflect.Map:
		return node{Kind: kindMap, Key: c.add(t.Key(), path+"[key]"), Elem: c.add(t.Elem(), path+"[]")}
	case reflect.Struct:
		return c.describeStruct(b, path)
	case reflect.Interface:
		return c.describeInterface(b, path)
	default:
		c.refuse(path, "%v cannot be stored; tag the field `fallback:\"-\"` or give its type a Codec", t)
		return node{}
	}
}

func (c *compiler) isPlainByte(t reflect.Type) bool {
	return t.Kind() == reflect.Uint8 && !c.isOpaque(t)
}

func (c *compiler) isOpaque(t reflect.Type) bool {
	return ownCodec(t) != nil || slices.ContainsFunc(c.rules.Codecs, func(codec Codec) bool { return codec.Type == t })
}

// codecOf returns the codec that was given for t, or else t's own, or nil.
func (c *compiler) codecOf(t reflect.Type, path string) (found *Codec) {
	for _, codec := range c.rules.Codecs {
		switch {
		case codec.Type != t:
			continue
		case found != nil:
			c.refuse(path, "%v has two codecs", t)
		case !isName(codec.Name) || codec.Encode == nil || codec.Decode == nil:
			c.refuse(path, "the codec of %v needs a name in UTF-8 and both its functions", t)
		}
		codec.Name = fmt.Sprintf("codec '%s'", codec.Name)
		found = &codec
	}
	if found != nil || isTime(t) {
		return found
	}
	return ownCodec(t)
}

// isName reports whether a name comes back from JSON.
func isName(name string) bool { return name != "" && utf8.ValidString(name) }

func (c *compiler) describeStruct(b *binding, path string) node {
	b.fields = c.fieldsOf(b.goType, nil, path)
	slices.SortStableFunc(b.fields, func(x, y field) int { return strings.Compare(x.name, y.name) })
	n := node{Kind: kindStruct}
	for i, f := range b.fields {
		if i > 0 && b.fields[i-1].name == f.name {
			c.refuse(path+"."+f.goName, "two fields are stored as %q; give one of them, or its embedded struct, another name in a `fallback` tag", f.name)
		}
		n.Members = append(n.Members, member{f.name, c.add(f.goType, path+"."+f.goName)})
	}
	return n
}

func isLeftOut(f reflect.StructField) bool { return f.Name == "_" || f.Tag.Get("fallback") == "-" }

// fieldsOf lists the stored fields of a struct. Those of an embedded struct count as its own,
// so that moving a field in or out of one changes nothing.
func (c *compiler) fieldsOf(t reflect.Type, index []int, path string) (fields []field) {
	for f := range t.Fields() {
		at, tag := slices.Concat(index, f.Index), f.Tag.Get("fallback")
		switch {
		case isLeftOut(f):
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct && !isTime(f.Type) && !c.isOpaque(f.Type):
			fields = append(fields, c.fieldsOf(f.Type, at, path)...)
		case !f.IsExported():
			c.refuse(path+"."+f.Name, "an unexported field would be lost; export it, tag it `fallback:\"-\"` or give %v a Codec", t)
		default:
			fields = append(fields, c.tagged(field{name: f.Name, goName: f.Name, goType: f.Type, index: at}, tag, path))
		}
	}
	return fields
}

func (c *compiler) tagged(f field, tag, path string) field {
	words := strings.Split(tag, ",")
	if words[0] != "" {
		f.name = words[0]
	}
	if !isName(f.name) {
		c.refuse(path+"."+f.goName, "the name in its tag is not UTF-8")
	}
	for _, option := range words[1:] {
		switch option {
		case "new":
			f.isNew = true
		case "required":
			f.required = true
		default:
			c.refuse(path+"."+f.goName, "its tag has the option %q, which is neither \"new\" nor \"required\"", option)
		}
	}
	return f
}

func (c *compiler) describeInterface(b *binding, path string) node {
	t := b.goType
	variants := slices.DeleteFunc(slices.Clone(c.rules.Variants), func(v Variant) bool { return v.Interface != t })
	if len(variants) == 0 {
		c.refuse(path, "%v is an interface; name each type that it may hold with Variant", t)
		return node{}
	}
	slices.SortStableFunc(variants, func(x, y Variant) int { return strings.Compare(x.Name, y.Name) })
	variants = slices.Compact(variants) // a cache and its function may both give one
	n := node{Kind: kindInterface}
	for i, v := range variants {
		switch {
		case !isName(v.Name):
			c.refuse(path, "the variant %v needs a name in UTF-8", v.Type)
		case v.Type.Kind() == reflect.Interface || !v.Type.Implements(t):
			c.refuse(path, "the variant %v is not a concrete type that implements %v", v.Type, t)
		case i > 0 && variants[i-1].Name == v.Name:
			c.refuse(path, "the variants %v and %v are both named %q", variants[i-1].Type, v.Type, v.Name)
		case slices.Contains(b.variants, v.Type):
			c.refuse(path, "the variant %v has two names", v.Type)
		}
		b.variants = append(b.variants, v.Type)
		n.Members = append(n.Members, member{v.Name, c.add(v.Type, path+variantStep(v.Name))})
	}
	return n
}

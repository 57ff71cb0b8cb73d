// Package catalog keeps in a store every version of one function's types, and encodes and decodes by them.
//
// The catalog is a dict that only grows, by compare and set. No two of its records conflict. A version
// that it holds is never refused, so whatever has run can run again.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/internal/fallback/shape"
)

// Key names the dict that holds a function's catalog.
func Key(function string) string { return saved.Prefix(function) + "t" }

// Types encodes one function's keys and values. It is safe for concurrent use.
type Types[K, V any] struct{ *catalog }

// New compiles a function's types. Its error is a [*shape.Refusal].
func New[K, V any](function string, form Form, rules shape.Rules) (*Types[K, V], error) {
	c, err := open(Key(function), form, reflect.TypeFor[K](), reflect.TypeFor[V](), rules)
	if err != nil {
		return nil, err
	}
	return &Types[K, V]{c}, nil
}

// Key returns a key's canonical bytes.
func (t *Types[K, V]) Key(key K) ([]byte, error) { return t.key.Key(reflect.ValueOf(&key).Elem()) }

// Encode returns a value's bytes, behind the ID of its shape.
func (t *Types[K, V]) Encode(value V) ([]byte, error) {
	return t.Append(append(make([]byte, 0, 128), t.id[:]...), &value, new(shape.Budget))
}

// Decode reads what any version's Encode wrote. It asks the store for a shape that it has not met.
func (t *Types[K, V]) Decode(ctx context.Context, store *client.Client, data []byte) (V, error) {
	var value, zero V
	if len(data) < len(ID{}) {
		return zero, codec.ErrMalformed
	}
	writer, err := t.Shape(ctx, store, ID(data))
	if err == nil {
		err = t.Read(data[len(ID{}):], writer, &value, new(shape.Budget))
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}

// Append is Encode without the ID, for values that share one.
func (t *Types[K, V]) Append(dst []byte, value *V, budget *shape.Budget) ([]byte, error) {
	return t.value.Append(dst, reflect.ValueOf(value).Elem(), budget)
}

// Read decodes into a zero value what Append wrote.
func (t *Types[K, V]) Read(data []byte, writer shape.Shape, value *V, budget *shape.Budget) error {
	return t.value.Decode(data, writer, reflect.ValueOf(value).Elem(), budget)
}

type catalog struct {
	dict       string
	form       Form
	key, value *shape.Type
	text       []byte // this version's record
	id         ID
	shapes     sync.Map // from ID to the shape.Shape of values
}

func open(dict string, form Form, keyType, valueType reflect.Type, rules shape.Rules) (*catalog, error) {
	key, problems := shape.Compile("key", keyType, rules)
	value, more := shape.Compile("value", valueType, rules)
	if problems = append(problems, more...); len(problems) > 0 {
		return nil, &shape.Refusal{Problems: problems}
	}
	text, _ := json.Marshal(record{recordFormat, form, key.Shape(), value.Shape()}) // it holds only strings and integers
	if len(text) > maxRecord {
		return nil, refusal("the types' shape takes more than %d KiB", maxRecord>>10)
	}
	c := &catalog{dict: dict, form: form, key: key, value: value, text: text, id: idOf(text)}
	c.shapes.Store(c.id, value.Shape())
	return c, nil
}

// ID returns the ID of this version's shape.
func (c *catalog) ID() ID { return c.id }

// Shape returns the shape of the values that were written under an ID.
func (c *catalog) Shape(ctx context.Context, store *client.Client, id ID) (shape.Shape, error) {
	if known, ok := c.shapes.Load(id); ok {
		return known.(shape.Shape), nil
	}
	text, err := store.Dict(c.dict).Get(id.String()).Run(ctx)
	if errors.Is(err, client.ErrNotFound) {
		return nil, fmt.Errorf("the value was saved in the shape %q, which is no longer stored", id)
	} else if err != nil {
		return nil, err
	}
	r, err := parseRecord(id.String(), text)
	if err != nil {
		return nil, err
	}
	c.shapes.Store(id, r.Value)
	return r.Value, nil
}

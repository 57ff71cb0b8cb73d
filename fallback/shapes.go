package fallback

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/catalog"
	"github.com/patchouli/patchouli/internal/fallback/shape"
)

// ErrIncompatible means that a function's types do not fit those that the store knows for its name.
// An error that matches it lists every problem, one to a line. To go on, undo the change, store the
// field under another name, or give the function a new name and so start without saved answers.
var ErrIncompatible = errors.New("incompatible types")

var errUnstorable = errors.New("types that cannot be stored")

type shaping struct{ rules shape.Rules }

// Variant says that the interface I may hold a T, which is stored under the name. T and *T are
// different variants. A version that lacks a variant takes an answer that holds it for a miss.
func Variant[I, T any](name string) Option {
	variant := shape.Variant{Interface: reflect.TypeFor[I](), Type: reflect.TypeFor[T](), Name: name}
	return func(s *settings) { s.rules.Variants = append(s.rules.Variants, variant) }
}

// Codec has every T in a key or value stored by these functions. Only the name is compared between
// versions, so change it when they can no longer read each other's bytes. In a key, equal values
// must give equal bytes, and others different ones, or callers get each other's answers.
// Nil, and a zero struct or array, are stored without the codec, and so is any zero that it refuses.
func Codec[T any](name string, encode func(T) ([]byte, error), decode func([]byte) (T, error)) Option {
	codec := shape.Codec{Type: reflect.TypeFor[T](), Name: name}
	if encode != nil && decode != nil {
		codec.Encode = func(v reflect.Value) ([]byte, error) { return encode(*v.Addr().Interface().(*T)) }
		codec.Decode = func(b []byte, v reflect.Value) (err error) {
			*v.Addr().Interface().(*T), err = decode(b)
			return err
		}
	}
	return func(s *settings) { s.rules.Codecs = append(s.rules.Codecs, codec) }
}

// Check says, ahead of a release, whether [Wrap] with these types and options would be refused
// with [ErrIncompatible]. If not, it lists how they differ from the nearest version that has run,
// for a person to read. It writes nothing.
func Check[K, V any](ctx context.Context, c *client.Client, name string, options ...Option) (changes []string, err error) {
	return check[K, V](ctx, c, name, catalog.Single, options)
}

// CheckSeries is [Check] for [WrapSeries].
func CheckSeries[K, V any](ctx context.Context, c *client.Client, name string, options ...Option) (changes []string, err error) {
	return check[K, V](ctx, c, name, catalog.Series, options)
}

func check[K, V any](ctx context.Context, c *client.Client, name string, form catalog.Form, options []Option) ([]string, error) {
	if c == nil {
		return nil, named(name, errors.New("the client is nil"))
	}
	s, err := newSettings(name, options)
	if err != nil {
		return nil, err
	}
	coder, err := coderOf[K, V](name, form, s.shaping)
	if err != nil {
		return nil, named(name, err)
	}
	changes, err := coder.types.Check(ctx, c)
	if err != nil {
		return nil, named(name, listed(ErrIncompatible, err))
	}
	return changes, nil
}

// listed turns a refusal into an error of that kind, and leaves any other alone.
func listed(kind, err error) error {
	if refusal, ok := errors.AsType[*shape.Refusal](err); ok {
		return fmt.Errorf("%w:\n\t%s", kind, strings.Join(refusal.Problems, "\n\t"))
	}
	return err
}

// A coder encodes one function's keys and values. Only bind and decode use the store.
type coder[K, V any] struct{ types *catalog.Types[K, V] }

func newCoder[K, V any](name string, s shaping) (*coder[K, V], error) {
	return coderOf[K, V](name, catalog.Single, s)
}

func coderOf[K, V any](name string, form catalog.Form, s shaping) (*coder[K, V], error) {
	types, err := catalog.New[K, V](name, form, s.rules)
	if err != nil {
		return nil, listed(errUnstorable, err)
	}
	return &coder[K, V]{types}, nil
}

// bind checks the types against the store's, and adds them. Repeating it costs one read.
func (c *coder[K, V]) bind(ctx context.Context, store *client.Client) error {
	return listed(ErrIncompatible, c.types.Register(ctx, store))
}

func (c *coder[K, V]) key(key K) ([]byte, error)      { return c.types.Key(key) }
func (c *coder[K, V]) encode(value V) ([]byte, error) { return c.types.Encode(value) }

func (c *coder[K, V]) decode(ctx context.Context, store *client.Client, body []byte) (V, error) {
	return c.types.Decode(ctx, store, body)
}

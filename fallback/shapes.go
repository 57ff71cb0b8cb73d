package fallback

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/patchouli/patchouli/client"
)

// ErrIncompatible means that a function's types do not fit those that the store knows for its name.
var ErrIncompatible = errors.New("incompatible types")

type shaping struct{}

// A coder encodes keys and values. So far it uses JSON, and checks no shapes.
type coder[K, V any] struct{}

func newCoder[K, V any](string, shaping) (*coder[K, V], error) { return &coder[K, V]{}, nil }

func (*coder[K, V]) bind(context.Context, *client.Client) error { return nil }
func (*coder[K, V]) key(key K) ([]byte, error)                  { return json.Marshal(key) }
func (*coder[K, V]) encode(value V) ([]byte, error)             { return json.Marshal(value) }

func (*coder[K, V]) decode(_ context.Context, _ *client.Client, body []byte) (value V, err error) {
	return value, json.Unmarshal(body, &value)
}

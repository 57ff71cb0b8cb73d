// Package registry keeps small JSON documents in the cluster: users, schedules and the
// like. The controller orders their changes, and every node has a copy on its disk.
package registry

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// A Store holds the documents. Its errors match client.ErrNotApplied or
// client.ErrUnknownOutcome.
type Store interface {
	// Map returns the newest that the node has, which may be out of date. It waits only
	// if the node has none yet.
	Map(ctx context.Context) (*layout.Map, error)
	// CurrentMap asks the controller, and so has every change made before the call.
	CurrentMap(ctx context.Context) (*layout.Map, error)
	// Revise changes a document in one step, for which it may call change more than
	// once. An error of change is a refusal. Equal data is no change.
	Revise(ctx context.Context, name string, change func(data string) (string, error)) error
	// AwaitSpread returns once every node that the controller hears from has the changes
	// made before the call, or when ctx ends.
	AwaitSpread(ctx context.Context)
}

// A Document is the name of a value of type T. One that was never written is T's zero.
type Document[T any] string

// In returns the value that a map holds.
func (d Document[T]) In(m *layout.Map) (T, error) { return d.decode(m.Document(string(d)).Data) }

// Fetch returns the current value.
func (d Document[T]) Fetch(ctx context.Context, s Store) (value T, err error) {
	m, err := s.CurrentMap(ctx)
	if err != nil {
		return value, err
	}
	return d.In(m)
}

// Update is Store's Revise for the value.
func (d Document[T]) Update(ctx context.Context, s Store, change func(*T) error) error {
	return s.Revise(ctx, string(d), func(data string) (string, error) {
		value, err := d.decode(data)
		if err == nil {
			err = change(&value)
		}
		if err != nil {
			return "", err
		}
		return d.Encode(value)
	})
}

const format = 1

// An envelope is a document as it is stored.
type envelope[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// Encode returns the data that stands for a value.
func (d Document[T]) Encode(value T) (string, error) {
	data, err := json.Marshal(envelope[T]{format, value})
	return string(data), err
}

func (d Document[T]) decode(data string) (value T, err error) {
	if data == "" {
		return value, nil
	}
	var stored envelope[json.RawMessage]
	if err = json.Unmarshal([]byte(data), &stored); err == nil && stored.Format != format {
		err = fmt.Errorf("it has format %d, and this release reads format %d", stored.Format, format)
	}
	if err == nil {
		err = json.Unmarshal(stored.Value, &value)
	}
	if err != nil {
		return value, fmt.Errorf("the cluster's %s cannot be read: %w", string(d), err)
	}
	return value, nil
}

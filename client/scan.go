package client

import (
	"context"
	"iter"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// scanPageSize is how many items one request of a scan looks at.
const scanPageSize = "256"

// Scan iterates over the namespace's keys that match a Redis glob pattern, such
// as "user:*". The empty pattern matches all.
//
// A scan reads a page at a time, in no particular order, and is not a snapshot:
// it yields everything that is there throughout, and may or may not yield what
// comes or goes meanwhile. The loop may write to the store. An error ends it.
func (c *Client) Scan(ctx context.Context, pattern string) iter.Seq2[string, error] {
	return scan(ctx, c, listOf(asString), pattern, "SCAN")
}

// A Field is a field of a dict, with its value.
type Field struct {
	Name  string
	Value []byte
}

// Scan iterates over the fields whose names match a pattern, as [Client.Scan]
// does over keys.
func (d Dict) Scan(ctx context.Context, pattern string) iter.Seq2[Field, error] {
	return scan(ctx, d.client, asFields, pattern, "HSCAN", d.name)
}

// Scan iterates over the members that match a pattern, as [Client.Scan] does
// over keys.
func (s Set) Scan(ctx context.Context, pattern string) iter.Seq2[string, error] {
	return scan(ctx, s.client, listOf(asString), pattern, "SSCAN", s.name)
}

type page[T any] struct {
	cursor string
	items  []T
}

func scan[T any](ctx context.Context, c *Client, decode decoder[[]T], pattern string, command ...string) iter.Seq2[T, error] {
	const startAndEnd = "0"
	options := []string{"COUNT", scanPageSize}
	if pattern != "" {
		options = append(options, "MATCH", pattern)
	}
	return func(yield func(T, error) bool) {
		for cursor := startAndEnd; ; {
			p, err := newOp(c, pageOf(decode), words(command...).words(cursor).words(options...)).Run(ctx)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range p.items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = p.cursor; cursor == startAndEnd {
				return
			}
		}
	}
}

func pageOf[T any](decode decoder[[]T]) decoder[page[T]] {
	return func(v reply.Value) (page[T], error) {
		if len(v.Items) != 2 || v.Items[0].Kind != reply.Bulk {
			return page[T]{}, unreadable()
		}
		items, err := decode(v.Items[1])
		return page[T]{cursor: string(v.Items[0].Bytes), items: items}, err
	}
}

// asFields decodes a list in which names and values alternate.
func asFields(v reply.Value) ([]Field, error) {
	if !isList(v) || len(v.Items)%2 != 0 {
		return nil, unreadable()
	}
	fields := make([]Field, len(v.Items)/2)
	for i := range fields {
		value, err := asBytes(v.Items[2*i+1])
		if err != nil {
			return nil, err
		}
		fields[i] = Field{Name: string(v.Items[2*i].Bytes), Value: value}
	}
	return fields, nil
}

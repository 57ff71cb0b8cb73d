package client

import (
	"cmp"
	"context"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
)

// A decoder turns a reply into a result. The reply may share memory with the
// store, so the result never aliases it.
type decoder[T any] func(reply.Value) (T, error)

// parseReply decodes a request's reply, and turns an error reply into an error.
func parseReply(ctx context.Context, encoded []byte) (reply.Value, error) {
	v, err := reply.Decode(encoded)
	switch {
	case err != nil:
		return reply.Value{}, unreadable()
	case v.Kind == reply.Error:
		return reply.Value{}, storeError(ctx, string(v.Bytes))
	default:
		return v, nil
	}
}

// splitReply cuts the reply to a transaction of n commands into theirs, or reports
// that a condition did not hold.
func splitReply(ctx context.Context, encoded []byte, n int) (replies [][]byte, stopped bool, failure *Error) {
	r := codec.NewReader(encoded)
	head := reply.Next(&r)
	for range head.Children() {
		start := len(encoded) - r.Len()
		for left := 1; left > 0 && r.Err() == nil; left-- {
			left += reply.Next(&r).Children()
		}
		replies = append(replies, encoded[start:len(encoded)-r.Len()])
	}
	switch {
	case r.Finish() != nil:
		return nil, false, unreadable()
	case head.Kind == reply.Error:
		return nil, false, storeError(ctx, string(head.Bytes))
	case head.Kind == reply.NullArray:
		return nil, true, nil
	case head.Kind != reply.Array || len(replies) != n:
		return nil, false, unreadable()
	default:
		return replies, false, nil
	}
}

func isError(encoded []byte) bool { return reply.Kind(encoded[0]) == reply.Error }

func asNothing(reply.Value) (struct{}, error) { return struct{}{}, nil }

func asInt(v reply.Value) (int64, error) {
	if v.Kind != reply.Int {
		return 0, unreadable()
	}
	return v.Int, nil
}

func asCount(v reply.Value) (int, error) {
	n, err := asInt(v)
	return int(n), err
}

// asBool reads both of the ways in which commands say yes or no.
func asBool(v reply.Value) (bool, error) {
	if v.Kind == reply.Status || v.Kind == reply.Null {
		return v.Kind == reply.Status, nil
	}
	n, err := asInt(v)
	return n > 0, err
}

func asBytes(v reply.Value) ([]byte, error) {
	switch v.Kind {
	case reply.Bulk:
		return append([]byte{}, v.Bytes...), nil
	case reply.Null:
		return nil, notFound()
	default:
		return nil, unreadable()
	}
}

func asString(v reply.Value) (string, error) {
	if v.Kind != reply.Bulk {
		return "", unreadable()
	}
	return string(v.Bytes), nil
}

func isNull(v reply.Value) bool { return v.Kind == reply.Null || v.Kind == reply.NullArray }

// unlessNull takes a null for something that was not found.
func unlessNull[T any](decode decoder[T]) decoder[T] {
	return func(v reply.Value) (none T, err error) {
		if isNull(v) {
			return none, notFound()
		}
		return decode(v)
	}
}

// firstOf takes an empty list for something that was not found.
func firstOf[T any](decode decoder[[]T]) decoder[T] {
	return func(v reply.Value) (none T, err error) {
		items, err := decode(v)
		if len(items) == 0 {
			return none, cmp.Or(err, notFound())
		}
		return items[0], nil
	}
}

func isList(v reply.Value) bool { return v.Kind == reply.Array || v.Kind == reply.Set }

func listOf[T any](decode decoder[T]) decoder[[]T] {
	return func(v reply.Value) ([]T, error) {
		if !isList(v) {
			return nil, unreadable()
		}
		return decodeAll(decode, v.Items)
	}
}

func decodeAll[T any](decode decoder[T], items []reply.Value) ([]T, error) {
	list := make([]T, len(items))
	for i, item := range items {
		var err error
		if list[i], err = decode(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// onlyItem decodes the reply of a command that answers for each element that it
// is given, and was given one.
func onlyItem[T any](decode decoder[T]) decoder[T] {
	return func(v reply.Value) (T, error) {
		if !isList(v) || len(v.Items) != 1 {
			var zero T
			return zero, unreadable()
		}
		return decode(v.Items[0])
	}
}

func mapOf[T any](decode decoder[T]) decoder[map[string]T] {
	return func(v reply.Value) (map[string]T, error) {
		if v.Kind != reply.Map {
			return nil, unreadable()
		}
		m := make(map[string]T, v.Int)
		for i := 0; i < len(v.Items); i += 2 {
			value, err := decode(v.Items[i+1])
			if err != nil {
				return nil, err
			}
			m[string(v.Items[i].Bytes)] = value
		}
		return m, nil
	}
}

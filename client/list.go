package client

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// A List is a key that holds a sequence of values. It exists while it has a value,
// and reads as empty otherwise.
//
// An index counts from 0 at the front, or from -1 at the back. A range includes
// both its start and its stop, and is cut to fit the list.
type List struct{ Key }

// List names a list in the client's namespace.
func (c *Client) List(name string) List { return List{c.Key(name)} }

// Get reads the value at an index. It fails with [ErrNotFound] if there is none.
func (l List) Get(index int) *Op[[]byte] {
	return newOp(l.client, asBytes, words("LINDEX", l.name).ints(index))
}

// Range reads the values from start to stop.
func (l List) Range(start, stop int) *Op[[][]byte] {
	return newOp(l.client, listOf(asBytes), words("LRANGE", l.name).ints(start, stop))
}

// All reads the whole list at one instant. For a large one, see [List.Values].
func (l List) All() *Op[[][]byte] { return l.Range(0, -1) }

// Len counts the values.
func (l List) Len() *Op[int] { return newOp(l.client, asCount, words("LLEN", l.name)) }

// Index finds the value's first place. It fails with [ErrNotFound] if it has none.
func (l List) Index(value []byte) *Op[int] {
	return newOp(l.client, unlessNull(asCount), words("LPOS", l.name).value(value))
}

// Values iterates over the list from one end, a page at a time. It yields the list
// as it was at one instant: a page that finds it changed ends the loop with
// [ErrConditionFailed].
func (l List) Values(ctx context.Context, from End) iter.Seq2[[]byte, error] {
	return walk(ctx, l.Key, func(start, stop int) *Op[[][]byte] {
		if from == Back {
			start, stop = -1-stop, -1-start
		}
		return endOp(from, l.Key, func(v reply.Value) ([][]byte, error) {
			values, err := listOf(asBytes)(v)
			if from == Back {
				slices.Reverse(values)
			}
			return values, err
		}, words("LRANGE", l.name).ints(start, stop))
	})
}

// Push adds the values at an end, one after another, and returns the new length.
func (l List) Push(at End, values ...[]byte) *Op[int] {
	args := words(at.pick("LPUSH", "RPUSH"), l.name)
	if len(values) == 0 {
		args = words("LLEN", l.name)
	}
	for _, value := range values {
		args = args.value(value)
	}
	return endOp(at, l.Key, asCount, args)
}

// Set replaces the value at an index, and fails if there is none.
func (l List) Set(index int, value []byte) *Action {
	return newAction(l.client, words("LSET", l.name).ints(index).value(value))
}

// Insert puts a value beside the first that equals pivot, on the side toward an end.
// It reports whether there was such a one.
func (l List) Insert(toward End, pivot, value []byte) *Op[bool] {
	return endOp(toward, l.Key, asBool, words("LINSERT", l.name, toward.pick("BEFORE", "AFTER")).value(pivot).value(value))
}

// Pop removes and returns the value at an end. It fails with [ErrNotFound] if the
// list is empty.
func (l List) Pop(from End) *Op[[]byte] {
	return endOp(from, l.Key, asBytes, words(from.pick("LPOP", "RPOP"), l.name))
}

// PopMany removes up to n values from an end, and returns them in that order.
func (l List) PopMany(from End, n int) *Op[[][]byte] {
	return endOp(from, l.Key, func(v reply.Value) ([][]byte, error) {
		if isNull(v) {
			return [][]byte{}, nil
		}
		return listOf(asBytes)(v)
	}, words(from.pick("LPOP", "RPOP"), l.name).ints(n))
}

// Move pops a value, pushes it to a list of the same namespace, which may be this one,
// and returns it. It fails with [ErrNotFound] if this list is empty.
func (l List) Move(from End, to List, at End) *Op[[]byte] {
	if err := l.checkMove(from, to, at); err != nil {
		return refusedOp[[]byte](err)
	}
	return newOp(l.client, asBytes, words("LMOVE", l.name, to.name, from.side(), at.side()))
}

func (l List) checkMove(from End, to List, at End) error {
	if to.client == nil || to.client.namespace != l.client.namespace || !l.client.store.accepts(to.client.store) {
		return newError(codeGeneric, "a value can move only to a list of the same node, transaction and namespace")
	}
	return cmp.Or(from.check(), at.check())
}

// Remove deletes the first n values that equal value, the last -n if n is negative,
// or all if it is zero. It counts those that it deleted.
func (l List) Remove(value []byte, n int) *Op[int] {
	return newOp(l.client, asCount, words("LREM", l.name).ints(n).value(value))
}

// Trim deletes all but the values from start to stop.
func (l List) Trim(start, stop int) *Action {
	return newAction(l.client, words("LTRIM", l.name).ints(start, stop))
}

// WaitPop is Pop that waits for a value, as [Client.WaitPop] describes.
func (l List) WaitPop(ctx context.Context, from End) ([]byte, error) {
	_, value, err := l.client.WaitPop(ctx, from, l.name)
	return value, err
}

// WaitMove is Move that waits for a value, as [Client.WaitPop] describes. Whatever its
// outcome, the value is in one of the two lists.
func (l List) WaitMove(ctx context.Context, from End, to List, at End) ([]byte, error) {
	if err := l.checkMove(from, to, at); err != nil {
		return nil, err
	}
	return wait(ctx, l.client, asBytes, "BLMOVE", l.name, to.name, from.side(), at.side())
}

// WaitPop waits until one of the named lists has a value, and pops it from the first
// that has. If ctx ends first, the error matches [ErrNotFound] and the context's.
//
// A request that was cut short could take a value that nobody receives. So a wait
// is made of requests of up to a second, and lets the last one finish: it may return
// that long after ctx is cancelled, even with a value. It is refused inside
// [Client.Txn], and by a [Client.Idempotent] client.
func (c *Client) WaitPop(ctx context.Context, from End, lists ...string) (list string, value []byte, err error) {
	if err := from.check(); err != nil {
		return "", nil, err
	}
	// The reply has the form of a dict's field.
	popped, err := wait(ctx, c, firstOf(asFields), append([]string{from.pick("BLPOP", "BRPOP")}, lists...)...)
	return popped.Name, popped.Value, err
}

// IfValue holds if the list has the value at the index.
func (l List) IfValue(index int, value []byte) Condition {
	return newCondition(l.client, words("LINDEX", l.name).ints(index), reply.AppendBulk(nil, value))
}

// IfLonger holds if the list has more than n values. Its negation keeps a queue bounded.
func (l List) IfLonger(n int) Condition {
	if n < 0 {
		return Condition{plan: plan{refusal: newError(codeGeneric, "a length of %d is negative", n)}}
	}
	return newCondition(l.client, words("LINDEX", l.name).ints(n), reply.AppendNull(nil)).Not()
}

package peercall

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// ErrNoSuchNode means that the cluster has no member of the name.
var ErrNoSuchNode = errors.New("the cluster has no such node")

// A Topic names a kind of question Q, and of answer A. Both travel as gobs, so one release may
// have fields that another lacks, but none may change its type.
type Topic[Q, A any] string

// An Answer is what one node has said, or why it has not.
type Answer[A any] struct {
	Node  string
	Value A
	Err   error
}

// Serve makes a node answer with handle from now on, which must return once its context ends.
func (t Topic[Q, A]) Serve(x *Exchange, handle func(context.Context, Q) (A, error)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.handlers[string(t)] = func(ctx context.Context, encoded []byte) ([]byte, error) {
		question, err := decode[Q](encoded)
		if err != nil {
			return nil, err
		}
		answer, err := handle(ctx, question)
		if err != nil {
			return nil, err
		}
		return encode(answer)
	}
}

// Ask puts a question to the named node, or with no name to all at once, this one included. The
// answers are in the order of the names. It does not wait for a node that is known to be out of reach.
func (t Topic[Q, A]) Ask(ctx context.Context, x *Exchange, node string, question Q) ([]Answer[A], error) {
	encoded, err := encode(question)
	if err != nil {
		return nil, err
	}
	members := x.members(ctx)
	names := slices.Sorted(maps.Keys(members))
	if node != "" {
		if !slices.Contains(names, node) {
			return nil, fmt.Errorf("%w: %.80q", ErrNoSuchNode, node)
		}
		names = []string{node}
	}
	answers := make([]Answer[A], len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		calls.Go(func() {
			o := x.call(ctx, members[name], string(t), encoded)
			if answers[i] = (Answer[A]{Node: name, Err: o.err}); o.err == nil {
				answers[i].Value, answers[i].Err = decode[A](o.answer)
			}
		})
	}
	calls.Wait()
	return answers, nil
}

func encode[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(&value)
	return out.Bytes(), err
}

func decode[T any](encoded []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&value)
	return value, err
}

package router

import (
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A lane is the queue of one Mode for one group.
type lane struct {
	ops       []*Op
	bytes     int // the footprint of those that still wait, here or for a disk
	cancelled int // how many of ops have ended
	inFlight  int // batches
}

func (l *lane) empty() bool { return len(l.ops) == l.cancelled }

func (l *lane) push(op *Op) {
	op.stage = queued
	l.ops = append(l.ops, op)
	l.bytes += op.footprint()
}

// forget accounts for a waiting operation that has ended. Sweeping only now and
// then keeps the cost constant when thousands time out together.
func (l *lane) forget(footprint int) {
	l.bytes -= footprint
	if l.cancelled++; l.cancelled > len(l.ops)/2 {
		l.ops = slices.DeleteFunc(l.ops, func(op *Op) bool { return op.stage == ended })
		l.cancelled = 0
	}
}

// take forms a batch of about size bytes at most from the oldest operations.
func (l *lane) take(size int) ([]*Op, wire.List) {
	count, bytes := 0, 0
	for ; count < len(l.ops) && bytes < size; count++ {
		bytes += len(l.ops[count].Data) + binary.MaxVarintLen32
	}
	ops, list := make([]*Op, 0, count), make([]byte, 0, bytes)
	for _, op := range l.ops[:count] {
		if op.stage == ended {
			l.cancelled--
			continue
		}
		op.stage = sent
		l.bytes -= op.footprint()
		ops, list = append(ops, op), codec.AppendBytes(list, op.Data)
	}
	l.ops = slices.Delete(l.ops, 0, count)
	l.inFlight++
	return ops, list
}

// settle ends a batch. Its operations beyond the replies did not run, and go to
// the front of the queue.
func (l *lane) settle(ops []*Op, replies wire.List) {
	for reply := range replies.All() {
		if len(ops) == 0 {
			break
		}
		if ops[0].stage != ended {
			ops[0].end(reply, nil)
		}
		ops = ops[1:]
	}
	l.requeue(ops)
}

func (l *lane) requeue(ops []*Op) {
	ops = slices.DeleteFunc(ops, func(op *Op) bool { return op.stage == ended })
	for _, op := range ops {
		op.stage = queued
		l.bytes += op.footprint()
	}
	l.ops = slices.Insert(l.ops, 0, ops...)
}

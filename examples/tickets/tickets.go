// Package tickets is a state machine for node.StartMachine, and its test shows how
// to put one in the simulator. It is a help desk's queues: each hands out tickets with
// numbers that never repeat, and serves them in order.
package tickets

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/raftnode"
)

// A Desk applies "take QUEUE" and "serve QUEUE", which reply with a ticket's number,
// or 0 if nobody waits. It reads "waiting QUEUE".
type Desk struct{ queues map[string]queue }

type queue struct{ taken, served int }

// New returns a Desk with empty queues.
func New() raftnode.StateMachine { return &Desk{queues: map[string]queue{}} }

// Apply implements raftnode.StateMachine.
func (d *Desk) Apply(op raftnode.Op) []byte {
	verb, name, _ := strings.Cut(string(op.Data), " ")
	q, ticket := d.queues[name], 0
	switch {
	case verb == "take":
		q.taken++
		d.queues[name], ticket = q, q.taken
	case verb == "serve" && q.served < q.taken:
		q.served++
		d.queues[name], ticket = q, q.served
	}
	return []byte(strconv.Itoa(ticket))
}

// Read implements raftnode.StateMachine.
func (d *Desk) Read(op raftnode.Op) []byte {
	q := d.queues[strings.TrimPrefix(string(op.Data), "waiting ")]
	return []byte(strconv.Itoa(q.taken - q.served))
}

// Snapshot implements raftnode.StateMachine.
func (d *Desk) Snapshot() iter.Seq2[[]byte, []byte] {
	frozen := maps.Clone(d.queues) // Apply goes on while the rows are read
	return func(yield func(key, value []byte) bool) {
		for _, name := range slices.Sorted(maps.Keys(frozen)) {
			if q := frozen[name]; !yield([]byte(name), fmt.Append(nil, q.taken, q.served)) {
				return
			}
		}
	}
}

// Restore implements raftnode.StateMachine.
func (d *Desk) Restore(key, value []byte) error {
	var q queue
	_, err := fmt.Sscan(string(value), &q.taken, &q.served)
	d.queues[string(key)] = q
	return err
}

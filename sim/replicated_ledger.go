package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/raftnode"
)

// A ledger sets what the clients of a user's machine were told beside what its
// replicas did.
type ledger struct {
	cluster *cluster
	records []*record // by id
	clock   int64
}

// A record is the life of one operation.
type record struct {
	id, client int
	op         Operation
	data       []byte
	read       bool
	// These are by the ledger's clock, and 0 until they happen. A write is applied when
	// the first replica applies it.
	called, applied, returned int64
	// seed tells one run of a write through the log from another.
	seed    uint64
	reply   []byte
	failure *router.Failure
}

// A probeOp is a write that goes through the log, and stops short of the user's machine.
type probeOp struct{}

func (probeOp) Encode() []byte { return nil }
func (probeOp) IsRead() bool   { return false }
func (probeOp) String() string { return "a probe" }

func (r *record) isProbe() bool {
	_, is := r.op.(probeOp)
	return is
}

func (l *ledger) tick() int64 {
	l.clock += 2 // which leaves a write an interval of its own
	return l.clock
}

func (l *ledger) open(client int, op Operation) *record {
	r := &record{id: len(l.records), client: client, op: op, data: bytes.Clone(op.Encode()), read: op.IsRead(), called: l.tick()}
	l.records = append(l.records, r)
	return r
}

// envelope is what goes to the group: the operation's data behind its id.
func (r *record) envelope() []byte {
	return append(binary.AppendUvarint(nil, uint64(r.id)), r.data...)
}

func (l *ledger) unwrap(op *raftnode.Op) *record {
	id, size := binary.Uvarint(op.Data)
	op.Data = op.Data[size:]
	return l.records[id]
}

func (l *ledger) noteApplied(r *record, seed uint64, reply []byte) {
	switch {
	case r.applied == 0:
		r.applied, r.seed, r.reply = l.tick(), seed, bytes.Clone(reply)
		l.checkRefusal(r)
	case seed != r.seed:
		l.cluster.violate(checkHistory, fmt.Errorf("%+v was applied twice", r.op))
	case !bytes.Equal(reply, r.reply):
		l.cluster.violate(checkEquality, fmt.Errorf("replicas diverged: %+v gave %q, and then %q on another replica or after a restart; "+
			"Apply must depend only on the state and the Op, and Snapshot and Restore must keep all of the state", r.op, r.reply, reply))
	}
}

func (l *ledger) close(r *record, reply []byte, failure *router.Failure) {
	r.returned, r.failure = l.tick(), failure
	switch {
	case failure != nil:
		l.checkRefusal(r)
	case r.read:
		r.reply = reply
	case r.applied == 0 || !bytes.Equal(reply, r.reply):
		l.cluster.violate(checkHistory, fmt.Errorf("%+v was answered with %q, which no replica gave", r.op, reply))
	}
}

func (l *ledger) checkRefusal(r *record) {
	if r.applied != 0 && r.failure != nil && !r.failure.Uncertain {
		l.cluster.violate(checkHistory, fmt.Errorf("%+v was applied, and its client was told: %w", r.op, r.failure))
	}
}

// history returns the reads that were answered, and the writes that were applied,
// whatever their clients were told.
func (l *ledger) history() []*record {
	return slices.DeleteFunc(slices.Clone(l.records), func(r *record) bool {
		answeredRead := r.read && r.returned != 0 && r.failure == nil
		return r.isProbe() || r.applied == 0 && !answeredRead
	})
}

// interval is when the operation took effect. For a write that is known exactly: all
// that begins once a replica has applied it must see it, and nothing can before. So the
// search has only to place the reads, whatever the model.
func (r *record) interval() (from, to int64) {
	if r.read {
		return r.called, r.returned
	}
	return r.applied, r.applied + 1
}

// A witness is a user's machine that reports to the ledger. Of the optional methods it
// has all, and does what raftnode would for a machine without them.
type witness struct {
	raftnode.StateMachine
	ledger *ledger
}

func (w *witness) Apply(op raftnode.Op) (reply []byte) {
	r := w.ledger.unwrap(&op)
	if !r.isProbe() {
		reply = lend(op, w.StateMachine.Apply)
	}
	w.ledger.noteApplied(r, op.Seed, reply)
	return reply
}

func (w *witness) Read(op raftnode.Op) []byte {
	w.ledger.unwrap(&op)
	return lend(op, w.StateMachine.Read)
}

func (w *witness) Restore(key, value []byte) error {
	key, value = bytes.Clone(key), bytes.Clone(value)
	defer spoil(key)
	defer spoil(value)
	return w.StateMachine.Restore(key, value)
}

func lend(op raftnode.Op, to func(raftnode.Op) []byte) []byte {
	op.Data = bytes.Clone(op.Data)
	defer spoil(op.Data)
	return bytes.Clone(to(op)) // the reply may be part of the data
}

// spoil overwrites what a machine was lent. A node may do so at any time, but has no
// need to with as little data as a run has.
func spoil(lent []byte) {
	for len(lent) > 0 {
		lent = lent[copy(lent, "(not copied)"):]
	}
}

func (w *witness) Advance(now time.Time) {
	if timed, ok := w.StateMachine.(raftnode.Timed); ok {
		timed.Advance(now)
	}
}

func (w *witness) NextDeadline() (at time.Time, ok bool) {
	if timed, ok := w.StateMachine.(raftnode.Timed); ok {
		return timed.NextDeadline()
	}
	return time.Time{}, false
}

func (w *witness) Hash() uint64 {
	if hashed, ok := w.StateMachine.(raftnode.Hashed); ok {
		return hashed.Hash()
	}
	return 0
}

func (w *witness) Size() int64 {
	if sized, ok := w.StateMachine.(raftnode.Sized); ok {
		return sized.Size()
	}
	return 0
}

package raftnode

import (
	"iter"
	"time"
)

// A StateMachine is the state that a group replicates. Every replica has its own,
// and they must stay equal: what Apply does and replies may depend only on the
// state and the Op, never on a clock, a random source or the order of a map.
//
// Methods are called one at a time and should be quick, since the group waits
// for them. A panic stops the node.
type StateMachine interface {
	// Apply runs a committed operation. One that is invalid gets a reply that says
	// so: it is in the log for good. The reply is copied before the next call.
	Apply(op Op) (reply []byte)
	// Read answers a query. It must change nothing.
	Read(op Op) (reply []byte)
	// Snapshot captures the whole state as rows, with keys of at most 64 KiB in
	// strictly ascending order. The rows are read later, from another goroutine,
	// while Apply goes on; a yielded slice may be reused once yield returns.
	Snapshot() iter.Seq2[[]byte, []byte]
	// Restore adds a row to a new machine. It is called for each row of one
	// snapshot in order, before any other method, and must copy what it keeps.
	Restore(key, value []byte) error
}

// An Op is an operation with the only time and chance that it may depend on.
type Op struct {
	// Data is what the caller sent. Copy what you keep of it.
	Data []byte
	// Time is the group's time, in UTC and whole milliseconds. From one Apply to
	// the next it never falls. A Read may be given a later time than any in the
	// log, which other reads, and even the next Apply, need not reach.
	Time time.Time
	// Seed is a random number, the same on every replica.
	Seed uint64
}

// Timed is a StateMachine with deadlines of its own.
type Timed interface {
	// Advance gives the group's time, once for each log entry and before its
	// operations. It may change the state, as Apply may.
	Advance(now time.Time)
	// NextDeadline says when Advance next has work to do. The leader then logs an
	// entry even if no operation is waiting.
	NextDeadline() (at time.Time, ok bool)
}

// Hashed is a StateMachine that can summarize its state. Replicas always compare
// their replies; with a hash they compare their states too, and raise an alarm at
// a difference. Hash is called after each entry, so keep it up incrementally.
type Hashed interface {
	Hash() uint64
}

// Sized is a StateMachine that knows about how many bytes it holds. When that
// has shrunk a lot, a new snapshot frees the disk without waiting for more writes.
type Sized interface {
	Size() int64
}

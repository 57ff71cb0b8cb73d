// Package request is the one path from every front door to the store: what a
// request is, how large it may be, and who answers it.
package request

import (
	"context"
	"time"
)

// Limits on what one request may carry and bring back.
const (
	MaxNamespaceSize = 128
	MaxKeySize       = 64 << 10  // also a dict's field and a set's member
	MaxValueSize     = 32 << 20  // an atom, a field's value or a list's element
	MaxSize          = 64 << 20  // all the arguments of one command or transaction
	MaxArgs          = 1 << 20   // likewise, in number
	MaxReplySize     = 128 << 20 // the reply to one command or transaction
)

// Limits on a request that needs several shards.
const (
	MaxBuckets    = 1024     // of a spread dict or set
	MaxLockedKeys = 1 << 17  // each bucket counts as one
	MaxShipped    = 64 << 20 // bytes fetched from the shards, and again bytes written back
	MaxListedKeys = 1 << 16  // of each shard, by SCAN, KEYS, DBSIZE and their kin in a transaction
	MaxDuration   = time.Minute
	MaxHoldIdle   = 2 * time.Second
)

// MaxAwaitedKeys is how many keys the blocking commands on one node may wait for.
const MaxAwaitedKeys = 1 << 16

// DefaultNamespace is the namespace of a caller that has chosen none.
const DefaultNamespace = "0"

// OwnNamespace holds what the cluster records of itself. It is reserved, as that of receipts
// is, and only a request with Own may name it.
const OwnNamespace = "\x00own"

// The first words of the errors that come from the cluster, not from a command.
const (
	// Unavailable means that the request was not applied and never will be.
	Unavailable = "UNAVAILABLE"
	// Uncertain means that the request may have been applied, or may yet be.
	// Every other error means that it was not.
	Uncertain = "UNCERTAIN"
)

// FailureText returns the text of one of those two errors.
func FailureText(uncertain bool, reason string) string {
	if uncertain {
		return Uncertain + " the write may or may not take effect: " + reason
	}
	return Unavailable + " the request was not applied: " + reason
}

// A Command is a command's name followed by its arguments.
type Command struct {
	Namespace string
	Args      [][]byte
}

// A Condition holds if a read-only command gives exactly the reply Want (in
// package reply's encoding), or with Negated any other reply that is no error.
type Condition struct {
	Command
	Want    []byte
	Negated bool
}

// A Request is the unit of atomicity: one command, or one transaction.
type Request struct {
	// Commands holds exactly one command unless Transaction is set.
	Commands []Command
	// Transaction makes the reply an array with one item for each command, or a
	// null array if a condition does not hold. As in Redis, a command that fails
	// leaves its error in the array and the others still run.
	Transaction bool
	// AllOrNothing makes a transaction stop at its first failed command, undo
	// the others and answer with that error alone.
	AllOrNothing bool
	Conditions   []Condition
	// Stale lets the nearest replica answer a read-only request from what it has.
	Stale bool
	// Own says that the cluster asks for itself, which is no user's traffic. No door sets it.
	Own bool
	// Rehearse answers as usual, and applies nothing.
	Rehearse bool
	// Hold, unless 0, is a random number that joins requests to one node, sent one
	// after another, into a series that keeps its place in line. Their keys stay locked until one of
	// them is neither a rehearsal nor stopped by a condition, or for MaxHoldIdle after
	// the last. A lock may be lost at any time: only conditions make a series atomic.
	Hold uint64
	// Once, if set, guards a write against being applied twice.
	Once *Once
	// Interpreter runs its scripts. A server's doors set it.
	Interpreter Interpreter
	// Unblock, if set, ends the waiting of a blocking command as its timeout would. Unlike
	// the end of Execute's context, it leaves no try in doubt.
	Unblock context.Context

	// Reply is the answer, in package reply's encoding. It is the caller's to
	// keep, but may share memory with other replies: do not modify it.
	Reply []byte
	// Recorded says that Reply is in the receipt of Once, and so holds for every try.
	// Any other speaks only for this one, and ends the pipeline: the rest get Unavailable.
	Recorded bool
}

// A Backend runs requests.
type Backend interface {
	// Execute runs the requests whose Reply is nil, those for any one slot in
	// order, and sets their Reply. It waits for a quorum until ctx ends, then
	// answers with an Unavailable or Uncertain error. It keeps no reference to
	// the requests or their arguments once it returns.
	//
	// To bound memory it may return early when replies grow large, and it does
	// before and after a blocking command. It has then
	// answered at least one request; those still without a Reply have not run,
	// and the caller passes them again.
	Execute(ctx context.Context, requests []Request)
}

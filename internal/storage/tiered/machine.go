// Package tiered is the contract between a replica and a state machine that can leave
// rows on disk, and the rule by which replicas share a node's memory budget.
//
// The replica drives the machine's tree: it sets the budget, attaches the files, cuts the
// changes, fetches what is wanted and suspends Apply. Without a budget it does none of that,
// and treats the machine like any other.
package tiered

import (
	"iter"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// A Machine is a raftnode.StateMachine whose bulk is one tree, which has the same keys as
// its snapshots.
//
// Apply and Advance may be suspended wherever they meet a gap, and may then be unwound
// instead of resumed. No other method is called meanwhile. Restore must meet no gap: the
// files cannot be read until the last row is in.
type Machine interface {
	// Tree always returns the same tree.
	Tree() *rows.Tree
	// Section is that of the tree's rows.Grain.
	Section(key []byte) (prefixLen int, resident bool)
	// Loose captures the snapshot's rows that are outside the tree, in ascending order of key.
	// They are few, and go into every file. One that has been there once must always be.
	Loose() iter.Seq2[[]byte, []byte]
	// Foresee has the tree want the rows that an operation, for Apply or for Read, is likely to
	// need. It reads no file and changes nothing. Once they are fetched it may see further.
	Foresee(op []byte)
	// ForeseeAdvance does the same for Advance, at a time in Unix milliseconds.
	ForeseeAdvance(now int64)
	// TryRead is Read at a time in Unix milliseconds. If it meets a gap it has changed nothing,
	// the tree wants what was missing, and ok is false.
	TryRead(op []byte, now int64, seed uint64) (reply []byte, ok bool)
	// Fork captures the state for one Read of op, or with a nil op for Rows, and holds the
	// files that it needs.
	Fork(op []byte) Fork
	// Close lets go of the files that the machine's own views hold. It may come after an
	// Apply that was unwound, and nothing comes after it.
	Close()
}

// A Fork is a machine at one instant. One job at a time may read it, waiting for the disk,
// while the machine goes on. An error is that of a file.
type Fork interface {
	// Read gives the reply that the machine would have given. Between two reads of the disk it
	// gives up with any error of interrupted, since an op such as KEYS may go through all rows.
	Read(op []byte, now int64, seed uint64, interrupted func() error) (reply []byte, err error)
	// Rows yields what Snapshot would have yielded.
	Rows(yield func(key, value []byte) bool) error
	// Release is called once, on the machine's loop.
	Release()
}

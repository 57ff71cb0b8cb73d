// Package keyspace keeps namespaces, keys and the elements of collections as
// rows, with their versions, deadlines and sizes. It knows nothing of commands.
//
// Everything about a slot is in rows that start with the slot's number; layout.go
// lists them. Beyond those a Store replicates three numbers: its time, its last
// version and its quota. All else is derived, and Restore rebuilds it.
//
// Reads hide whatever is past its deadline. Writes do not look: before changing
// a key, the caller settles it (see Store.Settle), and it never stores a deadline
// that is already due. Changes can be undone until Commit.
package keyspace

import (
	"github.com/patchouli/patchouli/internal/rows"
)

// A Store is the data of one shard. It is not safe for concurrent use.
type Store struct {
	scalars
	rows *rows.Tree

	// Derived from the rows.
	deadlines *rows.Tree // for each key that has any: its first deadline, then its row's key
	chores    *rows.Tree // a copy of each flush and garbage row
	usage     ledger

	journal rows.Journal
	stored  Budget // rows of keys and collections, since the last commit
	rowKey  []byte // scratch for the key of a single row
}

// scalars is the replicated state that belongs to no slot.
type scalars struct {
	now     int64  // Unix milliseconds
	version uint64 // the last one given out
	quota   int64
}

// New returns an empty store.
func New(quota int64) *Store {
	s := &Store{scalars: scalars{quota: quota}}
	s.rows = rows.NewTree(&s.journal)
	s.deadlines = rows.NewTree(&s.journal)
	s.chores = rows.NewTree(&s.journal)
	return s
}

// Now returns the store's time, in Unix milliseconds.
func (s *Store) Now() int64 { return s.now }

// SetTime moves the store's time forward to now, and never back.
func (s *Store) SetTime(now int64) { s.now = max(s.now, now) }

// Quota returns the limit on Size, or 0 for none. The caller enforces it.
func (s *Store) Quota() int64 { return s.quota }

// SetQuota changes what Quota returns.
func (s *Store) SetQuota(quota int64) { s.quota = quota }

// Size returns the logical bytes of all keys. Rows that wait to be reclaimed
// do not count.
func (s *Store) Size() int64 { return s.usage.bytes }

func (s *Store) nextVersion() uint64 {
	s.version++
	return s.version
}

// A Savepoint is a state to which a store can return, until its next Commit.
type Savepoint struct {
	scalars
	changes, postings int
}

// Savepoint marks the present state.
func (s *Store) Savepoint() Savepoint {
	return Savepoint{s.scalars, s.journal.Len(), len(s.usage.postings)}
}

// Rollback undoes all that happened since p.
func (s *Store) Rollback(p Savepoint) {
	s.scalars = p.scalars
	s.journal.Undo(p.changes)
	s.usage.undo(p.postings)
}

// Written returns the bytes written since Commit, a measure of the work done
// and of the memory held for Rollback.
func (s *Store) Written() int { return s.journal.Written() }

// Commit makes all changes final. It returns a budget that would suffice to
// reclaim the keys and elements that they stored.
func (s *Store) Commit() (stored Budget) {
	stored, s.stored = s.stored, 0
	s.journal.Forget()
	s.usage.forget()
	return stored
}

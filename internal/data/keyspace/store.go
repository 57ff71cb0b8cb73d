// Package keyspace keeps namespaces, keys and the elements of collections as
// rows, with their versions, deadlines and sizes. It knows nothing of commands.
//
// Everything about a slot is in rows that start with the slot's number; layout.go
// lists them. Beyond those a Store replicates its time, its last version, its
// quotas and which slots it serves. All else is derived, and Restore rebuilds it.
//
// Rows of other slots are on their way in or out (see tenure.go). They are not
// counted, expired or flushed, and the caller names no key or scope among them.
//
// A transaction across stores locks keys (locks.go), fetches pieces of them
// (piece.go) into a Draft, runs there, and sends back edits (edit.go).
//
// Reads hide whatever is past its deadline. Writes do not look: before changing
// a key, the caller settles it (see Store.Settle), and it never stores a deadline
// that is already due. Changes can be undone until Commit.
package keyspace

import (
	"math"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// A Store is the data of one shard. It is not safe for concurrent use.
type Store struct {
	// Pace must be the same on every replica. Only a simulator changes it.
	Pace   Pace
	Events Events

	scalars
	tenure
	allowances allowances
	rows       *rows.Tree

	// Derived from the above.
	serves     slotMask
	suspended  slots.Range // see SuspendExpiry
	expiring   slotMask    // served, and not suspended
	tenureHash uint64
	agenda     agenda
	chores     *rows.Tree // a copy of each flush and garbage row
	pending    *rows.Tree // a copy of each lock row, and the key of each decision row
	lapses     *rows.Tree // for each spread key that has one: its deadline, its first bucket's row's key
	usage      ledger

	exposed  slots.Set // see BeginGeneration
	export   *Export   // if one is watching
	pins     []pin
	watches  watches
	removals Removals
	draft    *Draft // if the store is one, and so has only some of its rows
	journal  rows.Journal
	stored   Budget // rows of keys and collections, since the last commit
	rowKey   []byte // scratch for the key of a single row
}

// A Pace is how fast log entries sweep away what is gone.
type Pace struct {
	// Expiry and Reclaim are how many keys, elements or rows one entry removes at most.
	Expiry, Reclaim Budget
	// Lag is how many milliseconds expiry stays behind, as it does after a mass of deadlines.
	Lag int64
}

// DefaultPace keeps an entry well short of a heartbeat: each removal takes a few microseconds.
var DefaultPace = Pace{Expiry: 1024, Reclaim: 2048}

// scalars is the replicated state that belongs to no slot.
type scalars struct {
	now     int64  // Unix milliseconds
	version uint64 // the last one given out
	quota   Quota
}

// A Quota is a limit on the logical bytes of all shards together, or 0 for none.
// A greater Serial is a later setting.
type Quota struct {
	Serial uint64
	Bytes  int64
}

// New returns an empty store that serves a range of slots.
func New(quota int64, served slots.Range) *Store {
	s := &Store{Pace: DefaultPace, scalars: scalars{quota: Quota{Bytes: quota}}}
	s.setTenure(tenure{served: slots.Set{}.With(served)})
	for _, tree := range [...]**rows.Tree{&s.rows, &s.chores, &s.pending, &s.lapses} {
		*tree = rows.NewTree(&s.journal)
	}
	return s
}

// Now returns the store's time, in Unix milliseconds.
func (s *Store) Now() int64 { return s.now }

// SetTime moves the store's time forward to now, and never back.
func (s *Store) SetTime(now int64) { s.now = max(s.now, now) }

// Quota returns the latest setting that the store knows.
func (s *Store) Quota() Quota { return s.quota }

// AdoptQuota takes a setting if it is later than the store's.
func (s *Store) AdoptQuota(q Quota) {
	if q.Serial > s.quota.Serial {
		s.quota = q
	}
}

// Room returns by how much Size is below the served slots' share of the quota.
func (s *Store) Room() int64 {
	if s.quota.Bytes == 0 {
		return math.MaxInt64
	}
	return s.shareOf(s.quota.Bytes) - s.Size()
}

// shareOf works in two parts, since the whole product could overflow.
func (s *Store) shareOf(quota int64) int64 {
	served, each, rest := int64(s.serves.count), quota/slots.Count, quota%slots.Count
	return each*served + (rest*served+slots.Count-1)/slots.Count
}

// Size returns the logical bytes of the served slots' keys. Rows that wait to be
// reclaimed do not count.
func (s *Store) Size() int64 { return s.usage.total.bytes }

// LastVersion returns a number that no key's own version exceeds.
func (s *Store) LastVersion() uint64 { return s.version }

// Inherit makes the store's time and last version at least those.
func (s *Store) Inherit(now int64, version uint64) {
	s.SetTime(now)
	s.version = max(s.version, version)
}

func (s *Store) nextVersion() uint64 {
	s.version++
	return s.version
}

// A Savepoint is a state to which a store can return, until its next Commit.
type Savepoint struct {
	scalars
	changes, postings, flushes, events int
}

// Savepoint marks the present state.
func (s *Store) Savepoint() Savepoint {
	p := Savepoint{scalars: s.scalars, changes: s.journal.Len(), postings: len(s.usage.postings), events: len(s.Events.Noted)}
	if s.draft != nil {
		p.flushes = len(s.draft.flushed)
	}
	return p
}

// Rollback undoes all that happened since p.
func (s *Store) Rollback(p Savepoint) {
	s.scalars, s.Events.Noted = p.scalars, s.Events.Noted[:p.events]
	var rescheduled []int
	for before, after := range s.journal.Changes(s.rows, p.changes) {
		if key := changedKey(before, after); tableOf(key) == tableDeadline {
			rescheduled = append(rescheduled, slotOf(key))
		}
	}
	s.journal.Undo(p.changes)
	for _, slot := range rescheduled {
		s.reschedule(slot)
	}
	if s.usage.undo(p.postings); s.draft != nil {
		s.draft.flushed = s.draft.flushed[:p.flushes]
	}
}

func changedKey(before, after rows.Row) []byte {
	if before.Exists() {
		return before.Key()
	}
	return after.Key()
}

// Written returns the bytes written since Commit, a measure of the work done
// and of the memory held for Rollback.
func (s *Store) Written() int { return s.journal.Written() }

// Commit makes all changes final. It returns a budget that would suffice to
// reclaim the keys and elements that they stored.
func (s *Store) Commit() (stored Budget) {
	stored, s.stored = s.stored, 0
	if s.export != nil {
		s.export.observe()
	}
	s.journal.Forget()
	s.usage.forget()
	return stored
}

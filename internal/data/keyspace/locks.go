package keyspace

import (
	"cmp"
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// Locks and decisions are rows of their slots, so they move with them, and a move
// need not wait for any transaction. Package txn gives them their meaning. All that
// a store does about a lock is to keep its key from expiring.

// An Attempt is one try at a transaction. The zero value is none.
type Attempt struct {
	Origin uint64 // one run of one node
	Stamp  uint64 // grows at its origin, from 1
	Anchor int    // the slot of its Decision
}

// Append appends what ReadAttempt reads.
func (a Attempt) Append(dst []byte) []byte {
	return codec.AppendUvarints(dst, a.Origin, a.Stamp, uint64(a.Anchor))
}

// ReadAttempt is the inverse of Append.
func ReadAttempt(in *codec.Reader) Attempt { return Attempt{in.Uvarint(), in.Uvarint(), readSlot(in)} }

// A Claim is an attempt with the age of its transaction.
type Claim struct {
	Attempt
	Born   int64  // in Unix milliseconds
	Ticket uint64 // grows at its origin
}

// Older reports whether c goes before other in a conflict. Of two attempts at one
// transaction neither does.
func (c Claim) Older(other Claim) bool {
	return cmp.Or(cmp.Compare(c.Born, other.Born), cmp.Compare(c.Ticket, other.Ticket), cmp.Compare(c.Origin, other.Origin)) < 0
}

// Append appends what ReadClaim reads.
func (c Claim) Append(dst []byte) []byte {
	return codec.AppendUvarints(c.Attempt.Append(dst), uint64(c.Born), c.Ticket)
}

// ReadClaim is the inverse of Append.
func ReadClaim(in *codec.Reader) Claim {
	return Claim{ReadAttempt(in), int64(in.Uvarint()), in.Uvarint()}
}

// A Lock is on one key or, if wide, on a whole store. The zero value is none.
type Lock struct {
	Holder Claim
	Heir   Claim     // who has it next, if anyone
	Parts  uint64    // how many parts of an Edit have been applied
	Scope  slots.Set // what the holder of a wide lock has been granted
	// Flushed is set from the holder's flush until its Edit, which may bring the key back.
	Flushed bool

	since uint64 // a version
}

// Held reports whether there is a lock.
func (l Lock) Held() bool { return l.Holder.Stamp != 0 }

// HalfDone reports whether the key is in a state that its holder only passes through.
func (l Lock) HalfDone() bool { return l.Flushed || l.Parts > 0 }

func (l Lock) appendTo(dst []byte) []byte {
	var flushed uint64
	if l.Flushed {
		flushed = 1
	}
	return l.Scope.Append(codec.AppendUvarints(l.Heir.Append(l.Holder.Append(dst)), l.Parts, flushed, l.since))
}

func readLock(in *codec.Reader) Lock {
	return Lock{
		Holder: ReadClaim(in), Heir: ReadClaim(in), Parts: in.Uvarint(), Flushed: in.Uvarint() != 0,
		since: in.Uvarint(), Scope: slots.ReadSet(in),
	}
}

var wideLockRow = string(appendTable(nil, slots.Count, tableLock))

// lockRow is keyRow for k's lock.
func (s *Store) lockRow(k Key) []byte {
	row := s.keyRow(k)
	row[slotSize] = tableLock
	return row
}

// NewLock returns a lock that is newer than every Mark so far.
func (s *Store) NewLock(holder Claim) Lock { return Lock{Holder: holder, since: s.nextVersion()} }

// Quiet reports whether the store has no lock and no decision, in any slot.
func (s *Store) Quiet() bool { return s.pending.Len() == 0 }

func (s *Store) isLocked(k Key) bool { return !s.Quiet() && s.pending.Get(s.lockRow(k)).Exists() }

// LockOn returns k's lock.
func (s *Store) LockOn(k Key) Lock { return s.lockAt(s.lockRow(k)) }

// WideLock returns the lock on the whole store.
func (s *Store) WideLock() Lock { return s.lockAt([]byte(wideLockRow)) }

func (s *Store) lockAt(key []byte) Lock {
	row := s.pending.Get(key)
	if !row.Exists() {
		return Lock{}
	}
	in := codec.NewReader(row.Value())
	return readLock(&in)
}

// SetLock replaces k's lock.
func (s *Store) SetLock(k Key, l Lock) {
	var buf [128]byte
	s.setLock(append(buf[:0], s.lockRow(k)...), l)
}

// SetWideLock replaces the lock on the whole store.
func (s *Store) SetWideLock(l Lock) { s.setLock([]byte(wideLockRow), l) }

func (s *Store) setLock(key []byte, l Lock) {
	if !l.Held() {
		s.deletePending(key)
		return
	}
	var buf [96]byte
	s.putRow(key, l.appendTo(buf[:0]))
}

// deletePending removes the row of a lock or a decision, if it is there.
func (s *Store) deletePending(key []byte) {
	if s.rows.Delete(key).Exists() {
		if s.pending.Delete(key); tableOf(key) == tableLock {
			s.followLock(key, false)
		}
	}
}

// followLock takes a key that has been locked off the list of deadlines, or puts it back.
func (s *Store) followLock(lockRow []byte, locked bool) {
	if string(lockRow) == wideLockRow {
		return
	}
	k, _ := parseKeyRow(lockRow)
	r := recordOf(s.rows.Get(s.keyRow(k)))
	switch deadline := r.firstDeadline(); {
	case deadline == Never:
	case locked:
		s.moveDeadline(k, deadline, Never)
	default:
		s.moveDeadline(k, Never, deadline)
	}
}

// Locks yields the locks on a scope's keys. The store must not change meanwhile.
func (s *Store) Locks(scope slots.Set) iter.Seq2[Key, Lock] {
	return func(yield func(Key, Lock) bool) {
		for row := range s.pending.Range(nil, nil) {
			if tableOf(row.Key()) == tableLock && scope.Has(slotOf(row.Key())) {
				k, _ := parseKeyRow(row.Key())
				in := codec.NewReader(row.Value())
				if !yield(k, readLock(&in)) {
					return
				}
			}
		}
	}
}

// NoteFlush sets Flushed in an attempt's locks on a scope's keys.
func (s *Store) NoteFlush(scope slots.Set, a Attempt) {
	var keys []Key
	for k, l := range s.Locks(scope) {
		if l.Holder.Attempt == a {
			keys = append(keys, k)
		}
	}
	for _, k := range keys {
		l := s.LockOn(k)
		l.Flushed = true
		s.SetLock(k, l)
	}
}

// HidesKeys reports whether a flush has taken keys from a scope that its transaction may bring back.
func (s *Store) HidesKeys(scope slots.Set) bool {
	for _, l := range s.Locks(scope) {
		if l.Flushed {
			return true
		}
	}
	return false
}

// Due reports whether k or one of its elements is due at now, even if it is locked.
func (s *Store) Due(k Key, now int64) bool {
	r := recordOf(s.rows.Get(s.keyRow(k)))
	return due(r.firstDeadline(), now) && s.holds(k, &r)
}

// A Mark is a moment in the life of a store.
type Mark struct{ Tenure, Version uint64 }

// Outlasting reports whether a scope has a lock that may have been there at m, and
// returns the mark to ask with next. That is the present if m was taken of other
// slots, or is the zero value.
func (s *Store) Outlasting(scope slots.Set, m Mark) (next Mark, locked bool) {
	if m.Tenure != s.tenureHash {
		m = Mark{s.tenureHash, s.version}
	}
	for _, l := range s.Locks(scope) {
		if l.since <= m.Version {
			return m, true
		}
	}
	return m, false
}

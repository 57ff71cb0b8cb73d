package keyspace

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/rows"
)

// A tenure says why the store has the rows of a slot. A slot is in at most one of
// its three parts, and has no rows if in none. Passing from one to another touches
// no row, and cannot be rolled back.
type tenure struct {
	served  slots.Set
	staged  slots.Range // arriving from another store
	dropped slots.Set   // waiting to be reclaimed
}

func (t tenure) appendTo(dst []byte) []byte {
	return t.dropped.Append(t.staged.Append(t.served.Append(dst)))
}

func readTenure(in *codec.Reader) tenure {
	t := tenure{slots.ReadSet(in), slots.ReadRange(in), slots.ReadSet(in)}
	if t.served.Without(t.dropped...).Len() < t.served.Len() ||
		len(t.served.Within(t.staged)) > 0 || len(t.dropped.Within(t.staged)) > 0 {
		in.Fail()
	}
	return t
}

// A slotMask is a set of slots that is quick to ask.
type slotMask struct {
	bits  [slots.Count / 64]uint64
	count int
}

func maskOf(set slots.Set) slotMask {
	m := slotMask{count: set.Len()}
	for _, r := range set {
		for slot := r.Start; slot < r.End; {
			n := min(r.End-slot, 64-slot%64)
			m.bits[slot/64] |= (1<<n - 1) << (slot % 64)
			slot += n
		}
	}
	return m
}

func (m *slotMask) has(slot int) bool { return m.bits[uint(slot)/64]>>(uint(slot)%64)&1 != 0 }

func (s *Store) setTenure(t tenure) {
	if !slices.Equal(t.served, s.served) {
		s.serves = maskOf(t.served)
		s.reviewExpiring(t.served)
	}
	s.tenure, s.tenureHash = t, xxhash.Sum64(t.appendTo(nil))
}

// Served returns the slots whose keys the store shows.
func (s *Store) Served() slots.Set { return s.served }

// Staged returns the range that Import fills, which may be empty.
func (s *Store) Staged() slots.Range { return s.staged }

// Dropping reports whether rows of dropped slots wait to be reclaimed.
func (s *Store) Dropping() bool { return len(s.dropped) > 0 }

// Stage opens a range for Import, unless it has rows still. Nothing may be staged,
// and none of the range served.
func (s *Store) Stage(r slots.Range) (ok bool) {
	if s.hasRows(r) {
		return false
	}
	s.setTenure(tenure{s.served, r, s.dropped.Without(r)})
	return true
}

// Unstage drops what is staged.
func (s *Store) Unstage() {
	s.usage.exclude(s.staged, false)
	s.setTenure(tenure{served: s.served, dropped: s.droppedWith(s.staged)})
}

// A Legacy is what a store's slots need of it beyond their rows, when they go to
// another: nothing may come back to life there, and no version or setting go back.
type Legacy struct {
	Now     int64
	Version uint64
	Quota   Quota
}

// Legacy returns what Serve needs at the other store.
func (s *Store) Legacy() Legacy { return Legacy{s.now, s.version, s.quota} }

// Serve starts to serve what is staged.
func (s *Store) Serve(from Legacy) {
	s.Inherit(from.Now, from.Version)
	s.AdoptQuota(from.Quota)
	s.usage.include(s.staged)
	s.setTenure(tenure{served: s.served.With(s.staged), dropped: s.dropped})
}

// Drop stops serving a range, and leaves its rows to Reclaim.
func (s *Store) Drop(r slots.Range) {
	s.usage.exclude(r, true)
	s.setTenure(tenure{s.served.Without(r), s.staged, s.droppedWith(r)})
}

func (s *Store) droppedWith(r slots.Range) slots.Set {
	if s.hasRows(r) {
		return s.dropped.With(r)
	}
	return s.dropped
}

func (s *Store) hasRows(r slots.Range) bool {
	rowKey := s.rows.SeekKey(appendSlot(nil, r.Start))
	return rowKey != nil && r.Has(slotOf(rowKey))
}

// sweepDropped erases rows in their order, so a key's deadline outlasts it for a while.
func (s *Store) sweepDropped(budget Budget) {
	for budget > 0 && len(s.dropped) > 0 {
		r := s.dropped[0]
		var batch []rows.Row
		for row := range s.rows.Range(nil, appendSlot(nil, r.Start)) {
			if budget <= 0 || !r.Has(slotOf(row.Key())) {
				break
			}
			batch, budget = append(batch, row), budget-weigh(row)
		}
		for _, row := range batch {
			s.eraseDropped(row)
		}
		if !s.hasRows(r) {
			s.setTenure(tenure{s.served, s.staged, s.dropped[1:]})
		}
	}
}

func (s *Store) eraseDropped(row rows.Row) {
	key := row.Key()
	s.rows.Erase(key)
	switch tableOf(key) {
	case tableFlush, tableGarbage:
		s.chores.Erase(key)
	case tableKey:
		k, _ := parseKeyRow(key)
		old := recordOf(row)
		s.account(k, &old, &Record{})
	case tableLock, tableDecision:
		s.pending.Erase(key)
	case tableDeadline:
		s.agenda.set(slotOf(key), Never, &s.expiring)
	}
}

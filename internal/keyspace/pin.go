package keyspace

import (
	"slices"

	"github.com/patchouli/patchouli/internal/slots"
)

// maxPins bounds the past states that a store keeps. One more pushes out the oldest.
const maxPins = 8

// A pin keeps a scope as it once was, for a dump to read. Pins are no part of the
// replicated state: a replica that has begun from a later snapshot lacks them, so no
// logged reply may depend on one.
type pin struct {
	owner  Claim
	until  int64
	scope  slots.Set
	frozen *Store // only to be read
}

// Pin keeps the present state for life milliseconds. It replaces what the same
// transaction has pinned before.
func (s *Store) Pin(owner Claim, scope slots.Set, life int64) {
	s.pins = slices.DeleteFunc(s.pins, func(p pin) bool { return p.owner.Origin == owner.Origin && p.owner.Ticket == owner.Ticket })
	if len(s.pins) == maxPins {
		s.pins = slices.Delete(s.pins, 0, 1)
	}
	s.pins = append(s.pins, pin{owner, s.now + life, scope, &Store{rows: s.rows.Frozen(), chores: s.chores.Frozen()}})
}

// Repin gives a pin a new life, which may be none.
func (s *Store) Repin(owner Claim, life int64) {
	if p := s.pinOf(owner); p != nil {
		p.until = s.now + life
	}
	s.dropOldPins()
}

func (s *Store) pinOf(owner Claim) *pin {
	if i := slices.IndexFunc(s.pins, func(p pin) bool { return p.owner == owner }); i >= 0 {
		return &s.pins[i]
	}
	return nil
}

func (s *Store) dropOldPins() {
	s.pins = slices.DeleteFunc(s.pins, func(p pin) bool { return p.until <= s.now })
}

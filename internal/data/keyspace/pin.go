package keyspace

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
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
	s.dropPins(func(p pin) bool { return p.owner.Origin == owner.Origin && p.owner.Ticket == owner.Ticket })
	if len(s.pins) == maxPins {
		oldest := s.pins[0].owner
		s.dropPins(func(p pin) bool { return p.owner == oldest })
	}
	s.pins = append(s.pins, pin{owner, s.now + life, scope, s.freeze()})
}

func (s *Store) freeze() *Store { return &Store{rows: s.rows.Frozen(), chores: s.chores.Frozen()} }

// HasColdPin reports whether a Page may have to wait for the disk, and so needs a Fork.
func (s *Store) HasColdPin() bool {
	return slices.ContainsFunc(s.pins, func(p pin) bool { return p.frozen.rows.Cold() > 0 })
}

// Repin gives a pin a new life, which may be none.
func (s *Store) Repin(owner Claim, life int64) {
	if p := s.pinOf(owner); p != nil {
		p.until = s.now + life
	}
	s.DropPinsDueBy(s.now)
}

func (s *Store) pinOf(owner Claim) *pin {
	if i := slices.IndexFunc(s.pins, func(p pin) bool { return p.owner == owner }); i >= 0 {
		return &s.pins[i]
	}
	return nil
}

// Unpin drops all pins, and lets go of their files.
func (s *Store) Unpin() { s.dropPins(func(pin) bool { return true }) }

// DropPinsDueBy drops the pins whose life has ended by a time, which may be ahead of the store's.
func (s *Store) DropPinsDueBy(now int64) { s.dropPins(func(p pin) bool { return p.until <= now }) }

func (s *Store) dropPins(which func(pin) bool) {
	for _, p := range s.pins {
		if which(p) {
			p.frozen.rows.Release()
		}
	}
	s.pins = slices.DeleteFunc(s.pins, which)
}

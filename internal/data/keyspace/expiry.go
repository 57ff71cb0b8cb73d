package keyspace

import (
	"iter"
	"math"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// NextWork returns when Sweep next has something to do, which is
// 0 if it has already, or when a spread key or a pin next lapses.
func (s *Store) NextWork() (at int64, ok bool) {
	if len(s.dropped) > 0 || s.firstChore().Exists() || s.AnyDue(s.now-s.Pace.Lag) {
		return 0, true
	}
	if at = s.agenda.first.at; at != Never {
		at += min(s.Pace.Lag, math.MaxInt64-at)
	}
	if lapse := s.nextLapse(); earlier(lapse, at) {
		at = lapse
	}
	for _, p := range s.pins {
		if earlier(p.until, at) {
			at = p.until
		}
	}
	return at, at != Never
}

// AnyDue reports whether any key or element is due at now, leaving out locked keys and
// suspended slots.
func (s *Store) AnyDue(now int64) bool { return due(s.agenda.first.at, now) }

// SuspendExpiry stops it in a range, which may be empty, and resumes it in all others. Slots
// that are being handed over need that, or a key could be seen to expire at both stores.
func (s *Store) SuspendExpiry(r slots.Range) {
	if r != s.suspended {
		s.suspended = r
		s.reviewExpiring(s.served)
	}
}

func (s *Store) reviewExpiring(served slots.Set) {
	s.expiring = maskOf(served.Without(s.suspended))
	s.agenda.review(&s.expiring)
}

// Settle removes k or those of its elements that are due at now. It
// reports whether the budget sufficed; if not, it has removed some.
func (s *Store) Settle(k Key, now int64, budget *Budget) (settled bool) {
	r := recordOf(s.rows.Get(s.keyRow(k)))
	switch {
	case !due(r.firstDeadline(), now):
		return true
	case *budget <= 0:
		return false
	case !s.holds(k, &r):
		*budget -= s.purge(k)
		return true
	case due(r.ownDeadline(), now):
		*budget -= s.remove(k)
		s.Events.NotifyDeadline(Expired, k)
		s.removals.Expired++
		return true
	}

	var names [][]byte
	settled = true
	for name := range s.dueElements(k.slot, r.id, now) {
		if settled = len(names) < int(*budget); !settled {
			break
		}
		names = append(names, name)
	}
	c := Collection{view: &View{Store: s, At: now}, key: k, record: r, stored: true}
	c.gatherElements(slices.Values(names))
	for _, name := range names {
		if *budget <= 0 {
			settled = false
			break
		}
		before := c.record.bytes
		c.Delete(name)
		*budget -= weightOf(int(before - c.record.bytes))
	}
	if len(names) == 0 {
		*budget--
	}
	c.Save()
	if c.NotifyDeadline(Expired); c.record.vanished() {
		s.Events.Notify(keyevent.Generic, "del", k)
	}
	return settled
}

// SettleAll settles keys in the order of their deadlines, and reports whether
// nothing is due any more.
func (s *Store) SettleAll(budget *Budget) (settled bool) { return s.settleDueBy(s.now, budget) }

// Sweep does one log entry's share of expiry and reclaiming.
func (s *Store) Sweep() {
	budget := s.Pace.Expiry
	s.settleDueBy(s.now-s.Pace.Lag, &budget)
	s.Reclaim(s.Pace.Reclaim)
	s.DropPinsDueBy(s.now)
}

func (s *Store) settleDueBy(at int64, budget *Budget) (settled bool) {
	for s.AnyDue(at) {
		k, _ := parseDeadlineRow(s.seekDeadline(s.agenda.first.slot))
		if s.gatherDue(k, at, *budget); !s.Settle(k, s.now, budget) {
			return false
		}
	}
	return true
}

// dueElements yields the names of a collection's elements that are due at now.
func (s *Store) dueElements(slot int, id uint64, now int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		prefix := appendPart(nil, slot, id, partExpiries)
		for row := range s.rows.Range(prefix, prefix) {
			rest := row.Key()[partPrefixSize:]
			if !due(deadlineAt(rest), now) || !yield(rest[deadlineSize:]) {
				return
			}
		}
	}
}

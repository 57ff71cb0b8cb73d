package keyspace

import "iter"

// NextWork returns when SettleAll or Reclaim next has something to do, which is
// at or before the store's time if they have already.
func (s *Store) NextWork() (at int64, ok bool) {
	if s.chores.Len() > 0 {
		return s.now, true
	}
	at = s.firstDeadline()
	return at, at != Never
}

func (s *Store) firstDeadline() int64 {
	if s.deadlines.Len() == 0 {
		return Never
	}
	return deadlineAt(s.deadlines.First().Key())
}

// AnyDue reports whether any key or element is due at now.
func (s *Store) AnyDue(now int64) bool { return due(s.firstDeadline(), now) }

// A Budget is how many more keys, elements or rows a step of work may remove.
type Budget int

// Settle removes k or those of its elements that are due at the store's time.
// It reports whether the budget sufficed; if not, it has removed some.
func (s *Store) Settle(k Key, budget *Budget) (settled bool) {
	r := recordOf(s.rows.Get(s.keyRow(k)))
	switch {
	case !due(r.firstDeadline(), s.now):
		return true
	case *budget <= 0:
		return false
	case !s.holds(k, &r):
		s.spend(budget, func() { s.purge(k) })
		return true
	case due(r.Deadline, s.now):
		s.spend(budget, func() { s.Delete(k) })
		return true
	}

	var names [][]byte
	settled = true
	for name := range s.dueElements(k.slot, r.id, s.now) {
		if settled = len(names) < int(*budget); !settled {
			break
		}
		names = append(names, name)
	}
	*budget -= Budget(max(len(names), 1))
	c := Collection{view: &View{Store: s, At: s.now}, key: k, record: r, stored: true}
	for _, name := range names {
		c.Delete(name)
	}
	c.Save()
	return settled
}

// spend charges a budget for the rows that remove takes away, and at least one.
func (s *Store) spend(budget *Budget, remove func()) {
	before := s.rows.Len()
	remove()
	*budget -= Budget(max(before-s.rows.Len(), 1))
}

// SettleAll settles keys in the order of their deadlines, and reports whether
// nothing is due any more.
func (s *Store) SettleAll(budget *Budget) (settled bool) {
	for s.AnyDue(s.now) {
		k, _ := parseKeyRow(s.deadlines.First().Key()[deadlineSize:])
		if !s.Settle(k, budget) {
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

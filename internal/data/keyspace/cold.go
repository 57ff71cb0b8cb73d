package keyspace

import (
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// A store's rows may be on disk, which changes no result. The methods that describe the
// store as a whole, or its locks, never need the disk. Any other may: see package rows.

// Tree returns the rows, for whoever gives them a budget and a disk.
func (s *Store) Tree() *rows.Tree { return s.rows }

// Section is for a rows.Grain. The small tables are looked at for many keys, so they stay in
// memory. The others keep apart, so that a search for a receipt, or a deadline later than
// all in its slot, finds its place without the disk.
func Section(rowKey []byte) (prefixLen int, resident bool) {
	switch tableOf(rowKey) {
	case tableKey:
		if namespace := rowKey[tablePrefixSize+1:]; IsReserved(namespace) {
			return tablePrefixSize + 1 + int(rowKey[tablePrefixSize]), false
		}
		return tablePrefixSize, false
	case tableCollection, tableDeadline:
		return tablePrefixSize, false
	case tableDecision:
		return decisionRowSize, len(rowKey) == decisionRowSize
	default:
		return tablePrefixSize, true
	}
}

// Fork returns the present state for one reader, on any goroutine, who waits for the disk under
// a rows.Guard. It can list and count only the namespaces given, where an empty name stands
// for all, since that takes a copy of their sizes in each slot. It must be released.
func (s *Store) Fork(listed [][]byte) *Store {
	f := &Store{
		scalars: s.scalars, tenure: s.tenure, allowances: s.allowances,
		serves: s.serves, expiring: s.expiring, tenureHash: s.tenureHash, exposed: s.exposed,
		rows: s.rows.Frozen(), chores: s.chores.Frozen(), pending: s.pending.Frozen(), lapses: s.lapses.Frozen(),
		agenda: s.agenda.dueBy(s.now), usage: s.usage.copyFor(listed), pins: slices.Clone(s.pins),
	}
	f.allowances.limits = maps.Clone(s.allowances.limits)
	for i, p := range f.pins {
		f.pins[i].frozen = p.frozen.freeze()
	}
	return f
}

// Release lets go of the files that a fork holds.
func (s *Store) Release() {
	s.rows.Release()
	s.Unpin()
}

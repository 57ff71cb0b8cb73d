package keyspace

import (
	"container/heap"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/data/rows"
)

// Foresight has the tree want the rows that some work is likely to need, so that they can be
// fetched together. It changes nothing and never waits, and once they have come it may see
// further. A row that is foreseen in vain costs a read each time, so in doubt it is left out.

// An Intent is what is about to be done with a key.
type Intent struct {
	// Elements are read by name or, with Changes, put or deleted.
	Elements [][]byte
	Changes  bool
	// Retimes says that the key gets Deadline in place of its own, or is deleted.
	Retimes  bool
	Deadline int64
}

// Foresee looks ahead at the use of one key.
func (s *Store) Foresee(k Key, in Intent) {
	if in.Retimes {
		s.foreseeDeadline(k, in.Deadline)
	}
	row, _ := s.rows.Peek(s.keyRow(k))
	r := recordOf(row)
	if in.Retimes || due(r.firstDeadline(), s.now) {
		s.foreseeDeadline(k, r.firstDeadline())
	}
	if r.id != 0 {
		c := Collection{view: &View{Store: s}, key: k, record: r}
		for _, name := range in.Elements {
			c.foresee(name, in.Changes)
		}
	}
}

func (s *Store) foreseeDeadline(k Key, deadline int64) {
	if deadline != Never {
		var buf [128]byte
		s.rows.Peek(s.appendDeadlineRow(buf[:0], k, deadline))
	}
}

// foresee wants an element's row and then, if it is to change, those that index it.
func (c *Collection) foresee(name []byte, changes bool) {
	row, _ := c.view.rows.Peek(c.elementRow(name))
	if !row.Exists() || !changes {
		return
	}
	if e := elementOf(row); c.record.Type == SortedSet {
		c.view.rows.Peek(c.orderRow(e.Value, e.Name))
	} else if e.Deadline != Never {
		c.view.rows.Peek(c.expiryRow(e))
	}
}

// gatherElements fetches together the rows of elements that are about to be deleted, and
// lie scattered.
func (c *Collection) gatherElements(names iter.Seq[[]byte]) {
	for round := 0; round < 2 && c.view.rows.Cold() > 0; round++ {
		for name := range names {
			c.foresee(name, true)
		}
		c.view.rows.Gather()
	}
}

// gatherDeadlines does the same for the deadlines of the keys that a flush has hidden.
func (s *Store) gatherDeadlines(keyRows []rows.Row, flushed uint64) {
	if s.rows.Cold() > 0 {
		s.foreseePurge(keyRows, flushed)
		s.rows.Gather()
	}
}

func (s *Store) foreseePurge(keyRows []rows.Row, flushed uint64) {
	for _, row := range keyRows {
		if r := recordOf(row); r.version <= flushed {
			k, _ := parseKeyRow(row.Key())
			s.foreseeDeadline(k, r.firstDeadline())
		}
	}
}

// ForeseeFetch looks ahead at a Fetch. Locking a key takes it off the table of deadlines.
func (s *Store) ForeseeFetch(w *Want, locking bool) {
	s.Foresee(w.Key, Intent{Elements: w.names, Retimes: locking})
}

// ForeseeEdit looks ahead at an Apply, and at the unlocking that goes with it.
func (s *Store) ForeseeEdit(e *Edit) {
	names := slices.Clone(e.deletes)
	for _, put := range e.puts {
		names = append(names, put.Name)
	}
	s.Foresee(e.Key, Intent{Elements: names, Changes: true, Retimes: true, Deadline: e.record.ownDeadline()})
}

// ForeseeImport looks ahead at an Import.
func (s *Store) ForeseeImport(changes []Change) {
	for _, c := range changes {
		if len(c.Key) > tablePrefixSize && s.staged.Has(slotOf(c.Key)) {
			s.rows.Peek(c.Key)
		}
	}
}

// ForeseeSweep looks ahead at the keys that a Sweep would expire at now, or reclaim.
func (s *Store) ForeseeSweep(now int64) {
	s.foreseeExpiry(max(now, s.now)-s.Pace.Lag, s.Pace.Expiry)
	s.foreseeReclaim(s.Pace.Reclaim)
}

// foreseeReclaim goes through the flushed slots that one step would empty, each of which would
// be a wait of its own. It leaves a larger chore to the reading ahead of its range.
func (s *Store) foreseeReclaim(budget Budget) {
	first := s.firstChore()
	if !first.Exists() {
		return
	}
	for chore := range s.chores.Range(nil, first.Key()) {
		slot := slotOf(chore.Key())
		if tableOf(chore.Key()) != tableFlush || !s.serves.has(slot) {
			return
		}
		var keyRows []rows.Row
		s.rows.Foresee(func() {
			// No gap spans two tables, so these ranks need no disk.
			keys := Budget(s.rows.Rank(appendTable(nil, slot, tableKey+1)) - s.rows.Rank(appendTable(nil, slot, tableKey)))
			if budget -= keys + 1; budget >= 0 {
				prefix := appendNamespace(nil, slot, chore.Key()[tablePrefixSize:])
				keyRows, _ = s.take(prefix, prefix, keys)
			}
		})
		if budget < 0 {
			return
		}
		s.foreseePurge(keyRows, flushVersion(chore))
	}
}

// gatherDue fetches the next key to expire, if it is on disk, together with those after it.
func (s *Store) gatherDue(next Key, now int64, budget Budget) {
	if s.rows.Cold() == 0 {
		return
	}
	if _, known := s.rows.Peek(s.keyRow(next)); !known {
		s.foreseeExpiry(now, budget)
		s.rows.Gather()
	}
}

// foreseeExpiry goes through the due keys in the order in which they are settled, as far as
// the table of deadlines is in memory.
func (s *Store) foreseeExpiry(now int64, budget Budget) {
	if !s.AnyDue(now) {
		return
	}
	var line dueLine
	for slot := range s.agenda.dueSlots(now) {
		if s.expiring.has(slot) {
			line = append(line, dueSlot{appointment: appointment{s.agenda.of(slot), slot}})
		}
	}
	heap.Init(&line)
	for ; budget > 0 && len(line) > 0; budget-- {
		first := &line[0]
		if first.row == nil {
			first.row = s.seekDeadline(first.slot)
		}
		k, _ := parseDeadlineRow(first.row)
		row, _ := s.rows.Peek(s.keyRow(k))
		s.foreseeDiscard(k.slot, recordOf(row).id)
		if s.advance(first) && due(first.at, now) {
			heap.Fix(&line, 0)
		} else {
			heap.Pop(&line)
		}
	}
}

// foreseeDiscard wants the first rows of a collection.
func (s *Store) foreseeDiscard(slot int, id uint64) {
	if id != 0 {
		prefix := appendCollection(nil, slot, id)
		s.rows.Foresee(func() { s.take(prefix, prefix, 1) })
	}
}

// advance moves on to a slot's next deadline, if it has one and that is in memory.
func (s *Store) advance(d *dueSlot) (found bool) {
	var next rows.Row
	s.rows.Foresee(func() { _, next = s.take(d.row[:tablePrefixSize], d.row, 1) })
	if next.Exists() {
		d.row, d.at = next.Key(), deadlineAt(next.Key()[tablePrefixSize:])
	}
	return next.Exists()
}

// A dueSlot is a place in one slot's deadlines.
type dueSlot struct {
	appointment
	row []byte // its key, or nil at the first
}

// A dueLine is a heap, earliest first.
type dueLine []dueSlot

func (l dueLine) Len() int           { return len(l) }
func (l dueLine) Less(i, j int) bool { return l[i].before(l[j].appointment) }
func (l dueLine) Swap(i, j int)      { l[i], l[j] = l[j], l[i] }
func (l *dueLine) Push(d any)        { *l = append(*l, d.(dueSlot)) }

func (l *dueLine) Pop() (last any) {
	last, *l = (*l)[len(*l)-1], (*l)[:len(*l)-1]
	return last
}

package keyspace

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Draft is a private store that holds as much of some keys as a transaction has
// turned out to need, with the buckets of a spread key joined into one collection.
// Ordinary commands run on it. Where they meet a gap they go on as if nothing were
// there, and the draft notes a Want. Such a run is worthless: the caller loads the
// pieces and runs again, until a run meets no gap.
type Draft struct {
	store  *Store
	keys   []*copied
	byName map[string]*copied
	byID   map[uint64]*copied // the collections as they were loaded
	wanted []*share
	shares int // of all keys

	now     int64
	version uint64 // the greatest at any store
	changes uint64 // of the buckets at all stores, if a flush may need it

	// Of the run under way.
	start   Savepoint
	running bool
	random  *rand.Rand
	flushed [][]byte
}

// A copied is one key of a draft.
type copied struct {
	draft   *Draft
	home    share
	others  map[int]*share // by slot
	loaded  Record         // as each run finds it
	fetched int            // how many of its buckets
}

// A share is what one slot has of a key: all of it, a bucket or nothing.
type share struct {
	of      *copied
	want    Want
	wanted  bool
	fetched bool
	latest  Piece // without its elements

	asked  map[string]bool // names whose elements are loaded, or known to be absent
	spans  []span          // positions of which that holds
	byRank map[int][]byte

	stretches []stretch // of a list or sorted set, in order
}

type span struct{ from, to Position }

// NewDraft returns a draft that has no keys.
func NewDraft() *Draft {
	d := &Draft{store: New(0, slots.All), byName: map[string]*copied{}, version: 1}
	d.store.draft = d
	return d
}

// Add names a key that runs may use, and some elements that they are likely to. They
// must not use an atom's value unless some call of Add has asked for it.
func (d *Draft) Add(k Key, value bool, names [][]byte) {
	c := d.byName[k.ID()]
	if c == nil {
		c = &copied{draft: d}
		d.shares++
		c.home = share{of: c, want: Want{Key: k}}
		d.keys, d.byName[k.ID()] = append(d.keys, c), c
	}
	w := d.ask(&c.home)
	w.value, w.names = w.value || value, append(w.names, names...)
}

// Oversized reports whether the draft needs too many keys and buckets, and so is of no use.
func (d *Draft) Oversized() bool { return d.shares > request.MaxLockedKeys }

// ask returns a share's Want, which is outstanding from now on.
func (d *Draft) ask(s *share) *Want {
	if !s.wanted {
		s.wanted = true
		d.wanted = append(d.wanted, s)
	}
	return &s.want
}

func (c *copied) shareIn(slot int) *share {
	k := c.home.want.Key
	if slot == k.slot {
		return &c.home
	}
	if c.others[slot] == nil {
		if c.others == nil {
			c.others = map[int]*share{}
		}
		c.draft.shares++
		c.others[slot] = &share{of: c, want: Want{Key: Key{k.Namespace, k.Name, slot}}}
	}
	return c.others[slot]
}

// bucket returns the share of one of so many buckets. An ordinary key is its only one.
func (c *copied) bucket(index, buckets int) *share {
	return c.shareIn(BucketSlot(c.home.want.Key.slot, index, buckets))
}

func (c *copied) buckets() int { return max(c.loaded.Buckets(), 1) }

// shares returns those that have been fetched, by slot after the home.
func (c *copied) shares() []*share {
	all := []*share{&c.home}
	for _, s := range c.others {
		if s.fetched {
			all = append(all, s)
		}
	}
	slices.SortFunc(all[1:], func(a, b *share) int { return a.want.Key.slot - b.want.Key.slot })
	return all
}

// A Gap is a Want that is outstanding.
type Gap struct{ share *share }

// Key returns the key or bucket that the gap is in.
func (g Gap) Key() Key { return g.share.want.Key }

// IsWholeKey reports whether nothing of the key has been loaded yet.
func (g Gap) IsWholeKey() bool { return !g.share.of.home.fetched }

// Want returns what to fetch, or about size bytes of that.
func (g Gap) Want(size int) Want {
	w, names := g.share.want, 0
	for room := size; names < len(w.names) && room > 0; names++ {
		room -= itemCost + len(w.names[names])
	}
	w.names, w.ranks = w.names[:names], w.ranks[:min(len(w.ranks), size/itemCost+1)]
	w.order = g.share.want.order.first(size)
	return w
}

// Gaps returns what must be loaded before a run can be of use.
func (d *Draft) Gaps() []Gap {
	d.wanted = slices.DeleteFunc(d.wanted, func(s *share) bool { return !s.wanted })
	if len(d.wanted) == 0 && !d.running {
		d.askForExpired()
	}
	gaps := make([]Gap, 0, len(d.wanted))
	for _, s := range d.wanted {
		gaps = append(gaps, Gap{s})
	}
	return gaps
}

// askForExpired finds the pieces that were read before the draft's instant, and differ by then.
func (d *Draft) askForExpired() {
	for _, c := range d.keys {
		for _, s := range c.shares() {
			if due(s.latest.record.firstDeadline(), d.now) {
				d.ask(s)
			}
		}
	}
}

// Fetched returns a gap for the bare record of all that has been loaded.
func (d *Draft) Fetched() (gaps []Gap) {
	for _, c := range d.keys {
		for _, s := range c.shares() {
			s.want.value = false
			gaps = append(gaps, Gap{s})
		}
	}
	return gaps
}

// Confirms reports whether a piece shows that nothing has changed since the last, if any.
// A receipt goes without raising its slot's version, which may happen to be the receipt's own.
func (g Gap) Confirms(p *Piece) bool {
	last := &g.share.latest
	return !g.share.fetched || p.version == last.version && p.record.Exists() == last.record.Exists()
}

// Now returns the instant at which runs take place.
func (d *Draft) Now() int64 { return d.now }

// Inherit makes the draft's instant and last version at least those of a store.
func (d *Draft) Inherit(now int64, version uint64) {
	d.now, d.version = max(d.now, now), max(d.version, version)
}

// InheritChanges adds the Changes of a store that may be flushed.
func (d *Draft) InheritChanges(changes uint64) { d.changes += changes }

// Load fills a gap, or part of it. It fails if the piece cannot be of the same
// moment as the others, and the draft is then of no more use.
func (d *Draft) Load(g Gap, p *Piece) (ok bool) {
	d.undo()
	s, c := g.share, g.share.of
	d.Inherit(p.at, p.version)
	if p.names > len(s.want.names) || len(p.ranked) > len(s.want.ranks) || !c.agreesWith(s, &p.record) {
		return false
	}
	if !s.fetched || !g.Confirms(p) {
		d.loadRecord(s, p)
	}

	loaded := Collection{view: &View{Store: d.store}, key: c.home.want.Key, record: c.loaded}
	if !s.loadOrder(&loaded, p) {
		return false
	}
	if !p.record.Type.ordered() {
		for _, e := range slices.Concat(p.found, p.ranked, p.walked) {
			loaded.putRow(e)
		}
	}
	d.store.Commit()
	s.account(p)
	return true
}

// agreesWith reports whether a record fits what is known of how the key is spread.
func (c *copied) agreesWith(s *share, r *Record) bool {
	want, got := c.loaded.spread, r.spread
	switch {
	case s == &c.home && (!s.fetched || want.buckets == 0 && got.buckets == 0):
		return true
	case want.buckets > 0 && c.isBucket(s):
		return got.buckets == want.buckets && got.base == want.base && r.Deadline == c.loaded.Deadline
	default:
		return !r.Exists()
	}
}

func (c *copied) isBucket(s *share) bool {
	offset := (s.want.Key.slot - c.home.want.Key.slot + slots.Count) % slots.Count
	index := (offset*c.buckets() + slots.Count - 1) / slots.Count
	return index < c.buckets() && BucketSlot(c.home.want.Key.slot, index, c.buckets()) == s.want.Key.slot
}

// loadRecord takes a share's first record, or one from which something has expired.
func (d *Draft) loadRecord(s *share, p *Piece) {
	c, k := s.of, s.of.home.want.Key
	old, again := s.latest.record, s.fetched
	s.fetched, s.latest = true, Piece{record: p.record, version: p.version, size: p.size}
	switch {
	case s == &c.home && p.record.spread.buckets == 0:
		c.loaded, c.fetched = p.record, 1
	case !p.record.Exists():
		return // a slot that is to get a bucket
	default:
		if !again {
			if c.fetched++; s == &c.home {
				c.loaded = Record{Type: p.record.Type, Deadline: p.record.Deadline, version: p.version, spread: p.record.spread}
				c.loaded.spread.changes = 0
			}
		}
		c.loaded.count += p.record.count - old.count
		c.loaded.bytes += p.record.bytes - old.bytes
		c.loaded.spread.changes += p.record.spread.changes - old.spread.changes
		d.Inherit(0, c.loaded.spread.version())
	}

	if !c.loaded.Exists() {
		d.store.purge(k)
		d.store.markDeletion(k.slot, max(p.version, d.store.lastDeletion(k.slot)))
		return
	}
	if c.loaded.Type != Atom && (again || s == &c.home) {
		d.startAfresh(c)
	}
	d.store.put(k, c.loaded)
}

// startAfresh gives a collection rows of its own, none of which is loaded yet. The
// numbers count down, away from those that runs give out.
func (d *Draft) startAfresh(c *copied) {
	if d.byID == nil {
		d.byID = map[uint64]*copied{}
	}
	c.loaded.id, c.loaded.firstExpiry = math.MaxUint64-uint64(len(d.byID)), Never
	d.byID[c.loaded.id] = c
	for _, s := range c.shares() {
		s.asked, s.spans, s.byRank, s.stretches = nil, nil, nil, nil
	}
}

// account moves what a piece has answered from the share's Want to what it knows.
func (s *share) account(p *Piece) {
	w := &s.want
	w.Again = true
	if p.record.count == 0 {
		s.spans, s.wanted = []span{{0, endOfElements}}, false
		w.names, w.ranks, w.count = nil, nil, 0
		return
	}
	if s.asked == nil {
		s.asked, s.byRank = map[string]bool{}, map[int][]byte{}
	}
	for _, name := range w.names[:p.names] {
		s.asked[string(name)] = true
	}
	for i, e := range p.ranked {
		s.asked[string(e.Name)], s.byRank[w.ranks[i]] = true, e.Name
	}
	w.names = w.names[p.names:]
	w.ranks = slices.DeleteFunc(w.ranks[len(p.ranked):], func(rank int) bool { return rank >= p.record.count })
	if w.count > 0 {
		s.cover(span{w.from, p.to})
		if w.from, w.count = p.to, max(w.count-len(p.walked), 0); p.to == endOfElements {
			w.count = 0
		}
	}
	s.wanted = len(w.names)+len(w.ranks)+w.count+len(w.order.places)+len(w.order.windows) > 0
}

func (s *share) cover(added span) {
	s.spans = slices.DeleteFunc(s.spans, func(old span) bool {
		touches := old.from <= added.to && added.from <= old.to
		if touches {
			added = span{min(old.from, added.from), max(old.to, added.to)}
		}
		return touches
	})
	s.spans = append(s.spans, added)
}

// List adds a key that runs may count and list, unless it is one that they may use.
func (d *Draft) List(l Listed) {
	if d.byName[l.Key.ID()] == nil {
		d.store.put(l.Key, Record{Type: l.Type, version: 1})
		d.store.Commit()
	}
}

// Begin starts a run, undoing the last. Runs with one seed make the same choices.
func (d *Draft) Begin(seed uint64) View {
	d.undo()
	d.store.Inherit(d.now, d.version)
	d.flushed = nil
	d.start, d.running = d.store.Savepoint(), true
	d.random = rand.New(rand.NewPCG(seed, 1))
	return View{Store: d.store, At: d.now}
}

func (d *Draft) undo() {
	if d.running {
		d.store.Rollback(d.start)
		d.store.Commit()
		d.running = false
	}
}

// Lapsed reports whether a spread key is past its deadline. No command may see that
// before its removal has been committed.
func (d *Draft) Lapsed() bool { return slices.ContainsFunc(d.keys, d.hasLapsed) }

func (d *Draft) hasLapsed(c *copied) bool { return due(c.loaded.lapse(), d.now) }

// RemoveLapsed is a run that removes such keys.
func (d *Draft) RemoveLapsed() {
	for _, c := range d.keys {
		if d.hasLapsed(c) {
			d.store.Delete(c.home.want.Key)
			d.store.Events.NotifyDeadline(Expired, c.home.want.Key)
		}
	}
}

// Buckets calls visit with each key, and over how many buckets it was spread when loaded.
func (d *Draft) Buckets(visit func(k Key, buckets int)) {
	for _, c := range d.keys {
		if c.home.fetched {
			visit(c.home.want.Key, c.loaded.Buckets())
		}
	}
}

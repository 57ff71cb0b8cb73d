package router

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// waiting holds a line for each key that blocking commands wait for.
type waiting struct {
	router *Router
	byName map[lineName]*line
	byID   map[uint64]*line
	// all is in the order of their making, and has empty ones until the next renewal.
	all    []*line
	lastID uint64
}

type lineName struct {
	key  string
	want keyspace.Type
}

// A line is the blockers of one key, oldest first. It asks for the key's length by a
// linearizable read, and if that is 0 the replica that answered rings once it is not.
// A ring may be lost, and the replica may die or lose the slot, so the line asks again
// at each renewal.
type line struct {
	*waiting
	id       uint64
	key      keyspace.Key
	want     keyspace.Type
	blockers []*blocker

	armed bool // it has asked, and not heard of any element since
	woken int  // blockers whose tries it waits for
	op    *Op  // in flight
}

func newWaiting(r *Router) *waiting {
	return &waiting{router: r, byName: map[lineName]*line{}, byID: map[uint64]*line{}}
}

// admit puts a blocker at the end of its lines, unless there would be too many.
func (w *waiting) admit(b *blocker) bool {
	keys, want := sm.Awaited(b.fresh.request.Commands[0])
	missing := 0
	for _, k := range keys {
		if w.byName[lineName{k.ID(), want}] == nil {
			missing++
		}
	}
	if len(w.byID)+missing > request.MaxAwaitedKeys {
		return false
	}
	for _, k := range keys {
		if l := w.lineFor(k, want); len(l.blockers) == 0 || l.blockers[len(l.blockers)-1] != b {
			l.blockers, b.lines = append(l.blockers, b), append(b.lines, l)
		}
	}
	return true
}

func (w *waiting) lineFor(k keyspace.Key, want keyspace.Type) *line {
	name := lineName{k.ID(), want}
	if w.byName[name] == nil {
		if len(w.all) == 0 {
			w.router.Loop.After(w.router.Tuning.Renewal(), w.renew)
		}
		w.lastID++
		k.Name = slices.Clone(k.Name) // the line may outlive the request
		l := &line{waiting: w, id: w.lastID, key: k, want: want}
		w.byName[name], w.byID[l.id], w.all = l, l, append(w.all, l)
	}
	return w.byName[name]
}

// renew does not wait for the tries under way: one may be stuck at another key's shard.
func (w *waiting) renew() {
	w.all = slices.DeleteFunc(w.all, func(l *line) bool { return len(l.blockers) == 0 })
	if len(w.all) > 0 {
		w.router.Loop.After(w.router.Tuning.Renewal(), w.renew)
	}
	for _, l := range w.all {
		l.ask()
	}
}

func (w *waiting) receiveRing(in codec.Reader) {
	if l, elements := w.byID[in.Uvarint()], in.Uvarint(); l != nil && in.Finish() == nil {
		l.ring(elements)
	}
}

func (l *line) remove(b *blocker) {
	i := slices.Index(l.blockers, b)
	if l.blockers = slices.Delete(l.blockers, i, i+1); len(l.blockers) > 0 {
		return
	}
	delete(l.byName, lineName{l.key.ID(), l.want})
	delete(l.byID, l.id)
	if l.op != nil {
		l.op.cancel("nobody waits")
	}
}

// review asks, unless news of the key is coming anyway.
func (l *line) review() {
	if !l.armed && l.woken == 0 {
		l.ask()
	}
}

func (l *line) ask() {
	if l.op != nil || !slices.ContainsFunc(l.blockers, func(b *blocker) bool { return b.parked }) {
		return
	}
	r := l.router
	watch := sm.Watch(l.key, l.want, keyspace.Watcher{Node: uint32(r.peers.Self), ID: l.id}, 3*r.Tuning.Renewal())
	// The lines ask together and in one order, so a full queue would refuse the same ones at each renewal.
	l.armed, l.op = true, &Op{Group: r.owners[l.key.Slot()], Data: watch, Mode: Read, Done: l.receive, essential: true}
	l.op.start(r)
}

func (l *line) receive(result []byte, failure *Failure) {
	if l.op = nil; failure != nil {
		return // until the renewal
	}
	in := codec.NewReader(result)
	switch request.Verdict(in.Byte()) {
	case request.Answered:
		if elements := in.Uvarint(); elements > 0 {
			l.ring(elements)
		}
		l.review() // in case a ring overtook this
	case request.Moved:
		l.router.redirect(slots.ReadRange(&in), wire.GroupID(in.Uvarint()))
		fallthrough
	default:
		l.router.Loop.After(askAgainAfter, l.ask)
	}
}

// askAgainAfter is about how long a slot is between two shards.
const askAgainAfter = 50 * time.Millisecond

// ring wakes a blocker for each element, so that a thousand waiters do not cost a thousand tries.
func (l *line) ring(elements uint64) {
	l.armed = false
	var first []*blocker
	for _, b := range l.blockers {
		if uint64(len(first)) == elements {
			break
		}
		if b.parked {
			first = append(first, b)
		}
	}
	for _, b := range first {
		if b.parked { // a try that is refused at once changes the line
			b.wake(l)
		}
	}
}

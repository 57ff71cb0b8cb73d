package txn

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// An evaluation runs a program on a draft, fetching what it turns out to need.
type evaluation struct {
	*Coordinator
	program *Program
	path    Path // with Logged, it locks what it fetches
	draft   *keyspace.Draft
	fetched int // bytes
	rooms   map[quota]int64
	waits   int // exchanges in a row that have met a lock
	// instants counts the answers that the draft is made of.
	instants int

	// A dump has the shards that are granted to it pinned for pinLife, and gives up an
	// attempt that does not have them all after patience exchanges.
	pinLife  time.Duration
	patience int
	granted  []uint32

	reply   []byte
	outcome keyspace.Outcome
	// lapsed says that the outcome removes spread keys that have expired, and that the
	// program is yet to run.
	lapsed bool
}

// A quota is one shard's share of a namespace's, or with no namespace of the cluster's.
type quota struct {
	shard     uint32
	namespace string
}

func (c *Coordinator) newEvaluation(p *Program) *evaluation {
	c.env.Release()
	p.Clock = 0
	e := &evaluation{Coordinator: c, program: p, draft: keyspace.NewDraft(), rooms: map[quota]int64{}}
	e.draft.Events().Wanted = c.origin.Events
	for _, use := range p.Keys {
		e.draft.Add(use.Key, use.Value, use.Names)
	}
	return e
}

func (e *evaluation) run() error {
	if e.program.Wide {
		if err := e.widen(); err != nil {
			return err
		}
	}
	for ran, wide, listed := false, e.program.Wide, len(e.program.Listed); ; {
		if e.program.Wide != wide || len(e.program.Listed) != listed {
			return errConflict // a script has turned out to need whole shards
		}
		if e.draft.Oversized() {
			return errTooManyKeys
		}
		gaps := e.draft.Gaps()
		var err error
		switch {
		case e.path == StaleRead && e.instants > 0 && slices.ContainsFunc(gaps, keyspace.Gap.IsWholeKey):
			// Nothing is validated, so only keys that came together are of one instant.
			return errConflict
		case len(gaps) > 0:
			ran, err = false, e.fetch(gaps, e.load)
		case ran:
			e.draft.Buckets(e.origin.OnBuckets)
			return e.checkOutcome()
		case e.program.Scripted || e.fetched+e.program.Size > e.chunkSize:
			e.setClock()
			ran, err = true, e.env.Compute(e.runOnce)
		default:
			ran = true
			e.runOnce()
		}
		if err != nil {
			return err
		}
	}
}

// load gives up on a key that changes while it is not locked. To fetch it again would
// never end if it is large and busy.
func (e *evaluation) load(gap keyspace.Gap, p *keyspace.Piece) bool {
	return (e.path == Logged || gap.Confirms(p)) && e.draft.Load(gap, p)
}

func (e *evaluation) runOnce() {
	view, changes := e.draft.Begin(e.seed), true
	if e.lapsed = e.draft.Lapsed(); e.lapsed {
		e.draft.RemoveLapsed()
	} else {
		e.reply, changes = e.program.Run(view, e.seed)
		changes = changes && e.program.Writes
	}
	if e.outcome = (keyspace.Outcome{}); changes && (e.path == Logged || e.program.Scripted) {
		e.outcome = e.draft.Outcome(e.chunkSize)
	}
}

func (e *evaluation) checkOutcome() error {
	size, growth := 0, map[quota]int64{}
	for _, edit := range e.outcome.Edits {
		size += edit.Payload()
		shard := e.env.Owner(edit.Key.Slot())
		if growth[quota{shard, string(edit.Key.Namespace)}] += edit.Growth; !keyspace.IsReserved(edit.Key.Namespace) {
			growth[quota{shard: shard}] += edit.Growth
		}
	}
	if size > request.MaxShipped {
		return pastLimit(request.MaxShipped, "bytes written")
	}
	var err error
	for q, room := range e.rooms {
		switch reserved := keyspace.IsReserved(q.namespace); {
		case reserved && growth[q] > max(room-e.program.SpareReceipts, 0):
			err = ErrTooManyReceipts
		case !reserved && growth[q] > max(room, 0):
			return ErrOverQuota
		}
	}
	return err
}

// fetch makes one round, and gives take each piece that comes back.
func (e *evaluation) fetch(gaps []keyspace.Gap, take func(keyspace.Gap, *keyspace.Piece) bool) error {
	bag := postbag{courier: &e.courier, blank: op{kind: peek, now: e.draft.Now(), room: e.chunkSize}}
	if e.path == Logged {
		bag.blank.kind, bag.blank.claim = lock, e.begin(gaps[0].Key().Slot()).Claim
	}
	for i, gap := range gaps {
		l := bag.roomFor(i, gap.Key().Slot())
		if l == nil {
			continue
		}
		w := gap.Want(e.chunkSize)
		l.path, l.wants, l.size = e.path, append(l.wants, w), l.size+w.Size()
		if e.path == Logged {
			if err := e.attempt.ask(w.Key); err != nil {
				return err
			}
		}
	}
	if err := e.exchange(bag.letters); err != nil {
		return err
	}
	for _, l := range bag.letters {
		if l.answer.status != done {
			continue
		}
		if len(l.answer.pieces) > len(l.items) {
			return errMalformed
		}
		e.instants++
		e.rooms[quota{shard: l.shard}] = l.answer.room
		e.draft.Inherit(0, l.answer.version)
		for i := range l.answer.pieces {
			e.rooms[quota{l.shard, string(l.wants[i].Key.Namespace)}] = l.answer.pieces[i].Room
			if !take(gaps[l.items[i]], &l.answer.pieces[i]) {
				return errConflict
			}
		}
	}
	return nil
}

// exchange sends letters, with the one that opens the attempt if need be, and deals
// with the locks that they meet.
func (e *evaluation) exchange(letters []*letter) error {
	if e.waits > 0 {
		if err := e.env.Sleep(pauseAfter(min(e.waits-1, 4))); err != nil {
			return err
		}
	}
	if a := e.attempt; a != nil && !a.opened {
		letters = append([]*letter{e.toAnchor(op{kind: open, claim: a.Claim, lease: e.origin.Lease.Milliseconds()})}, letters...)
	}
	received, err := e.send(letters...)
	if err != nil {
		return err
	}
	waiting := false
	for _, l := range letters {
		e.origin.now = max(e.origin.now, l.answer.now)
		switch l.answer.status {
		case done:
			if l.kind == open {
				e.attempt.opened = true
			}
		case wait:
			waiting = true
		case fenced:
			e.origin.stamp, err = max(e.origin.stamp, l.answer.version), errConflict
		case yield:
			err = errConflict
		case tooMany:
			return pastLimit(request.MaxListedKeys, "listed keys in one shard")
		default:
		}
	}
	if e.waits++; !waiting {
		e.waits = 0
	}
	if e.fetched += received; e.fetched > request.MaxShipped {
		return pastLimit(request.MaxShipped, "bytes fetched")
	}
	return err
}

// validate checks that all that was read without locks still stands. So there was an
// instant, between the last read and the first check, at which it all did.
func (e *evaluation) validate() error {
	for gaps := e.draft.Fetched(); len(gaps) > 0; {
		confirmed := map[keyspace.Gap]bool{}
		err := e.fetch(gaps, func(gap keyspace.Gap, p *keyspace.Piece) bool {
			confirmed[gap] = true
			return gap.Confirms(p)
		})
		if err != nil {
			return err
		}
		gaps = slices.DeleteFunc(gaps, func(gap keyspace.Gap) bool { return confirmed[gap] })
	}
	return nil
}

// confirmLocks is validate for what was read under locks that are to be kept. None can
// have been broken while the attempt still has its record.
func (e *evaluation) confirmLocks() error {
	if e.instants <= 1 && !e.program.Wide {
		return nil
	}
	if err := e.awaitOpen(); err != nil {
		return err
	}
	answer, err := e.askAnchor(e.renewal())
	if err == nil && answer.status != done {
		return errConflict
	}
	return err
}

func (e *evaluation) awaitOpen() error {
	for !e.attempt.opened {
		if err := e.exchange(nil); err != nil {
			return err
		}
	}
	return nil
}

// widen locks every slot, wherever it is.
func (e *evaluation) widen() error {
	a := e.begin(0)
	for round, uncovered := 0, (slots.Set{slots.All}); len(uncovered) > 0; round++ {
		if e.patience > 0 && round == e.patience {
			return errConflict
		}
		if e.patience > 0 && len(e.granted) > 0 {
			e.env.Reach(probe.DumpWaits)
		}
		var letters []*letter
		for _, r := range uncovered {
			for slot := r.Start; slot < r.End; slot++ {
				shard := e.env.Owner(slot)
				if slot > r.Start && shard == e.env.Owner(slot-1) || slices.ContainsFunc(letters, func(l *letter) bool { return l.shard == shard }) {
					continue
				}
				o := op{kind: widen, claim: a.Claim, scope: uncovered.Within(slots.Range{Start: slot, End: slots.Count}), namespaces: e.program.Listed}
				o.lease = e.pinLife.Milliseconds()
				if letters = append(letters, &letter{op: o, shard: shard}); !slices.Contains(a.widened, shard) {
					a.widened = append(a.widened, shard)
				}
			}
		}
		if err := e.exchange(letters); err != nil {
			return err
		}
		for _, l := range letters {
			if len(l.answer.scope) > 0 && !slices.Contains(e.granted, l.shard) {
				e.granted = append(e.granted, l.shard)
			}
			uncovered = uncovered.Without(l.answer.scope...)
			e.draft.Inherit(l.answer.now, l.answer.version)
			e.draft.InheritChanges(l.answer.changes)
			for _, listed := range l.answer.listed {
				e.draft.List(listed)
			}
		}
	}
	return nil
}

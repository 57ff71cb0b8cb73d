package txn

import (
	"slices"

	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// onOneShard reports whether one shard is thought to serve all the keys.
func (c *Coordinator) onOneShard(uses []Use) bool {
	return !slices.ContainsFunc(uses, func(u Use) bool { return c.env.Owner(u.Key.Slot()) != c.env.Owner(uses[0].Key.Slot()) })
}

// mayGlance reports whether a program stands a fair chance without locks.
func (c *Coordinator) mayGlance(p *Program) bool {
	return !p.Wide && (!p.Writes || p.Scripted && !p.Contended && c.onOneShard(p.Keys))
}

// swap commits what has run without locks, in one entry, if nothing that it has read
// has changed. That takes one shard with all the keys.
func (e *evaluation) swap() error {
	o := op{kind: swap, now: e.outcome.Now, version: e.outcome.Version, edits: e.outcome.Edits}
	size := 0
	for _, edit := range o.edits {
		size += edit.Size()
	}
	shard := e.env.Owner(o.edits[0].Key.Slot())
	for _, gap := range e.draft.Fetched() {
		seen := gap.Sighting()
		o.seen, size = append(o.seen, seen), size+keyspace.Want{Key: seen.Key}.Size()
		if size > e.chunkSize || e.env.Owner(seen.Key.Slot()) != shard {
			e.program.Contended = true
			return errConflict
		}
	}
	l := &letter{op: o, shard: shard, decides: true}
	if _, err := e.send(l); err != nil || l.answer.status == done {
		return err
	}
	return errConflict
}

func (p Participant) swap(o *op) answer {
	if p.Store.WideLock().Held() {
		return answer{status: yield}
	}
	now := max(p.Store.Now(), o.now)
	for _, seen := range o.seen {
		if p.Store.LockOn(seen.Key).Held() || !p.Store.Unchanged(seen, now) {
			return answer{status: yield}
		}
	}
	for i := range o.edits {
		if p.Store.Overtakes(&o.edits[i]) {
			return answer{status: yield}
		}
	}
	p.Store.Inherit(o.now, o.version)
	for i := range o.edits {
		p.Store.Apply(&o.edits[i])
	}
	return answer{status: done}
}

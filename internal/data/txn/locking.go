package txn

import (
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// maxSettling is how many due keys and elements one op removes.
const maxSettling = 4096

// contest returns what a claim must do about a lock: nothing, wait or yield.
func contest(claim keyspace.Claim, l keyspace.Lock) status {
	switch {
	case !l.Held() || l.Holder.Attempt == claim.Attempt:
		return done
	case l.Holder.Older(claim):
		return yield
	default:
		return wait
	}
}

// take returns a lock with the claim as its holder or, unless an older one waits, its heir.
func (p Participant) take(l keyspace.Lock, claim keyspace.Claim) (next keyspace.Lock, changed bool) {
	switch {
	case !l.Held():
		return p.Store.NewLock(claim), true
	case l.Holder.Attempt == claim.Attempt || l.Heir == claim || l.Heir.Stamp != 0 && l.Heir.Older(claim):
		return l, false
	default:
		l.Heir = claim
		return l, true
	}
}

// without returns a lock in which an attempt has no part.
func (p Participant) without(l keyspace.Lock, a keyspace.Attempt) (next keyspace.Lock, changed bool) {
	switch a {
	case l.Holder.Attempt:
		return p.Store.NewLock(l.Heir), true
	case l.Heir.Attempt:
		l.Heir = keyspace.Claim{}
		return l, true
	default:
		return l, false
	}
}

// declineWideLock ends the part in the wide lock of an attempt that only waited for it to go.
func (p Participant) declineWideLock(a keyspace.Attempt) {
	if l := p.Store.WideLock(); l.Holder.Attempt != a || len(l.Scope) == 0 {
		if next, changed := p.without(l, a); changed {
			p.Store.SetWideLock(next)
		}
	}
}

func (p Participant) lock(o *op) answer {
	p.Store.SetTime(o.now)
	wide, locks := p.Store.WideLock(), make([]keyspace.Lock, len(o.wants))
	forWide, forKeys := done, done
	for i, w := range o.wants {
		// The holder of the wide lock may be waiting for this attempt to end, so let it.
		if locks[i] = p.Store.LockOn(w.Key); locks[i].Holder.Attempt != o.claim.Attempt {
			forWide, forKeys = contest(o.claim, wide), max(forKeys, contest(o.claim, locks[i]))
		}
	}
	if max(forWide, forKeys) == yield {
		return answer{status: yield, now: p.Store.Now()}
	}
	if forWide == wait {
		if next, changed := p.take(wide, o.claim); changed {
			p.Store.SetWideLock(next)
		}
		return answer{status: wait}
	}
	for i, w := range o.wants {
		if next, changed := p.take(locks[i], o.claim); changed {
			p.Store.SetLock(w.Key, next)
		}
	}
	p.declineWideLock(o.claim.Attempt)
	if forKeys == wait {
		return answer{status: wait}
	}

	budget := keyspace.Budget(maxSettling)
	return p.fetch(o, func(w *keyspace.Want) (at int64, ok bool) {
		if at = p.Store.Now(); w.Again {
			at = o.now
		}
		return at, p.Store.Settle(w.Key, at, &budget)
	})
}

func (p Participant) peek(o *op, now int64) answer {
	now = max(now, p.Store.Now())
	for _, w := range o.wants {
		// An expiry is seen only once it is committed.
		if p.Store.WideLock().Held() || p.Store.LockOn(w.Key).Held() || p.Store.Due(w.Key, max(now, o.now)) {
			return answer{status: yield}
		}
	}
	return p.fetch(o, func(*keyspace.Want) (int64, bool) { return now, true })
}

// fetch answers as many of the wants as have room, each at the instant that settle gives.
func (p Participant) fetch(o *op, settle func(*keyspace.Want) (at int64, ok bool)) (a answer) {
	for i, room := 0, max(o.room, 1); i < len(o.wants) && room > 0; i++ {
		at, ok := settle(&o.wants[i])
		if !ok {
			break
		}
		view := keyspace.View{Store: p.Store, At: at}
		a.status, a.pieces = done, append(a.pieces, view.Fetch(&o.wants[i], &room))
	}
	a.now, a.version, a.room = p.Store.Now(), p.Store.LastVersion(), p.Store.Room()
	return a
}

// widen takes the wide lock at once, which stops new locks, and is granted its scope
// once the old ones have gone.
func (p Participant) widen(o *op) answer {
	l, scope := p.Store.WideLock(), p.Shard.Serving().Intersect(o.scope)
	must := contest(o.claim, l)
	for _, other := range p.Store.Locks(scope) {
		must = max(must, contest(o.claim, other))
	}
	if must == yield {
		return answer{status: yield, now: p.Store.Now()}
	}
	l, _ = p.take(l, o.claim)
	if p.Store.SetWideLock(l); must == wait {
		return answer{status: wait}
	}

	a := answer{status: done, scope: scope}
	if len(o.namespaces) > 0 {
		if budget := keyspace.Budget(maxSettling); !p.Store.SettleAll(&budget) {
			return answer{}
		}
		view := keyspace.View{Store: p.Store, At: p.Store.Now()}
		var ok bool
		if a.listed, ok = view.List(scope, o.namespaces, request.MaxListedKeys); !ok {
			return answer{status: tooMany}
		}
	}
	for _, r := range scope {
		l.Scope = l.Scope.With(r)
	}
	if p.Store.SetWideLock(l); o.lease > 0 {
		p.Store.Pin(o.claim, l.Scope, o.lease)
	}
	a.now, a.version, a.changes = p.Store.Now(), p.Store.LastVersion(), p.Store.Changes()
	return a
}

package sm

import (
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// admit decides whether the shard can run a request, and sets the call's scope.
func (r *runner) admit(q *decoded) request.Verdict {
	verdict := r.admitSlots(q)
	if verdict == request.Answered && !r.store.Quiet() && r.meetsLock(q) {
		return request.Locked
	}
	if verdict == request.Answered && (r.store.HasBuckets() || q.flags&flagBucket != 0) {
		return r.admitBuckets(q)
	}
	return verdict
}

func (r *runner) admitSlots(q *decoded) request.Verdict {
	c, visit := &r.call, q.flags&flagVisit != 0
	c.scope = r.shard.Serving()
	if q.respreads || q.derives {
		return request.Scattered
	}
	if r.shard.ServingAll() && !visit {
		return request.Answered
	}

	frozen := r.shard.Frozen()
	switch slot := q.routeSlot(); {
	case frozen.Has(slot):
		return request.Frozen
	case !c.scope.Has(slot):
		return request.Moved
	case visit:
		c.scope = c.scope.Intersect(q.uncovered)
		c.header(reply.Array, 2)
		c.bulk(c.scope.Append(nil))
		c.limit = len(c.out) + request.MaxReplySize
		return request.Answered
	}

	for i := range q.steps {
		s := &q.steps[i]
		if s.reach == everySlot {
			return request.Scattered
		}
		for slot := range s.touched() {
			if frozen.Has(slot) {
				return request.Frozen
			}
			if !c.scope.Has(slot) {
				return request.Scattered
			}
		}
	}
	return request.Answered
}

// meetsLock reports whether a request must wait for a transaction across shards, which
// may have committed and told its caller so.
func (r *runner) meetsLock(q *decoded) bool {
	stale := q.flags&flagStale != 0 && !r.logged
	if !stale && r.store.WideLock().Held() || q.guard != nil && r.store.LockOn(q.guard.receipt).Held() {
		return true
	}
	// A commit may reach the keys of one shard in several entries, so even a stale read
	// can pass a lock only if it reads nothing else.
	passesLocks := stale && q.flags&flagTransaction == 0 && !q.steps[0].hasSeveralKeys()
	for i := range q.steps {
		s := &q.steps[i]
		if (s.reach == everySlot || s.reach == itsCursor) && r.scopeMeetsLock(q, s, passesLocks) {
			return true
		}
		for k := range s.keys() {
			// It may see the past, but not half an edit or an expiry that may not happen.
			if l := r.store.LockOn(k); l.Held() && (!passesLocks || l.HalfDone() || r.store.Due(k, r.store.Now())) {
				return true
			}
		}
	}
	return false
}

// scopeMeetsLock is meetsLock for a step that lists or flushes.
func (r *runner) scopeMeetsLock(q *decoded, s *step, passesLocks bool) (locked bool) {
	// A lone listing is not atomic, and owes nothing to transactions that began after it.
	if q.flags&flagTransaction != 0 || !s.lists() {
		q.mark = keyspace.Mark{}
	}
	if !passesLocks {
		q.mark, locked = r.store.Outlasting(r.call.scope, q.mark)
	}
	return locked || r.store.HidesKeys(r.call.scope)
}

func (s *step) hasSeveralKeys() bool {
	count := 0
	for range s.keyPositions(s.args) {
		if count++; count > 1 {
			return true
		}
	}
	return false
}

// admitBuckets lets a request at a spread key only if it was sent to the right bucket.
func (r *runner) admitBuckets(q *decoded) request.Verdict {
	for i := range q.steps {
		s := &q.steps[i]
		for k := range s.keys() {
			buckets, lapsed := r.store.Bucket(k, r.now)
			switch {
			case buckets != s.buckets && q.flags&flagTransaction == 0 && s.confinable():
				q.bucketsFound = buckets
				return request.Spread
			case buckets != s.buckets || lapsed:
				return request.Scattered
			}
		}
	}
	return request.Answered
}

// appendRefusal appends a verdict other than Answered, with what follows it.
func (r *runner) appendRefusal(dst []byte, verdict request.Verdict, q *decoded) []byte {
	switch dst = append(dst, byte(verdict)); verdict {
	case request.Moved:
		return r.shard.AppendHint(dst, q.routeSlot())
	case request.Locked:
		return codec.AppendUvarints(dst, q.mark.Tenure, q.mark.Version)
	case request.Spread:
		return codec.AppendUvarints(dst, uint64(q.bucketsFound))
	default:
		return dst
	}
}

// routeSlot returns the Route.Slot of a request, or the slot of a visit.
func (q *decoded) routeSlot() int {
	for i := range q.steps {
		if s := &q.steps[i]; s.reach != slotZero {
			for slot := range s.touched() {
				return slot
			}
		}
	}
	return q.slot
}

// touched yields the slots that a step needs, unless it needs them all.
func (s *step) touched() iter.Seq[int] {
	return func(yield func(int) bool) {
		switch s.reach {
		case itsCursor:
			yield(cursorSlot(s.args))
		case slotZero:
			yield(0)
		default:
			for i := range s.keyPositions(s.args) {
				if !yield(s.slotOf(i)) {
					return
				}
			}
		}
	}
}

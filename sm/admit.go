package sm

import (
	"iter"

	"github.com/patchouli/patchouli/internal/reply"
	"github.com/patchouli/patchouli/internal/request"
	"github.com/patchouli/patchouli/internal/slots"
)

// admit decides whether the shard can run a request, and sets the call's scope.
// Only with Answered and no error may the request run.
func (r *runner) admit(q *decoded) (request.Verdict, error) {
	c, visit := &r.call, q.flags&flagVisit != 0
	c.scope = r.shard.Serving()
	if r.shard.ServingAll() && !visit {
		return request.Answered, nil
	}

	frozen := r.shard.Frozen()
	switch slot := q.routeSlot(); {
	case frozen.Has(slot):
		return request.Frozen, nil
	case !c.scope.Has(slot):
		return request.Moved, nil
	case visit:
		c.scope = intersect(c.scope, q.uncovered)
		c.header(reply.Array, 2)
		c.bulk(c.scope.Append(nil))
		c.limit = len(c.out) + request.MaxReplySize
		return request.Answered, nil
	}

	// A freeze comes before a refusal, since the move may bring the slots together.
	var refusal error
	for i := range q.steps {
		s := &q.steps[i]
		if s.reach == everySlot {
			if frozen.Len() > 0 {
				return request.Frozen, nil
			}
			return request.Answered, s.everySlotError()
		}
		for slot := range s.touched() {
			if frozen.Has(slot) {
				return request.Frozen, nil
			}
			if !c.scope.Has(slot) {
				refusal = errCrossShard
			}
		}
	}
	return request.Answered, refusal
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

func intersect(a, b slots.Set) (both slots.Set) {
	for _, r := range b {
		both = append(both, a.Within(r)...)
	}
	return both
}

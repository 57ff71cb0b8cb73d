package workload

import (
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// maxConditions limits the reads that one write depends on.
const maxConditions = 3

// A series is a client's reads of a family, one after another, and then a write on
// the condition that they still hold.
type series struct {
	conditions []request.Condition
	family     *family
	hold       uint64    // or 0, if it takes no locks
	began      time.Time // its first call
}

func (w *Workload) newSeries(f *family) *series {
	s := &series{family: f}
	if w.rng.IntN(4) == 0 {
		s.hold = 1 + w.rng.Uint64()/2
	}
	return s
}

// next returns the series' next request, or false to abandon it with its locks.
func (s *series) next(d dice) (request.Request, role, bool) {
	held, open := s.hold != 0, s.family.takesWrites(d.now)
	switch n := d.rng.IntN(12); {
	case held && n == 0, !held && !open:
		return request.Request{}, reading, false
	case held && (n == 1 || !open):
		return request.Request{Transaction: true, Hold: s.hold}, reading, true
	case n < 5 && len(s.conditions) < maxConditions:
		return s.watch(d), watching, true
	case held && n < 7:
		r := s.guarded(d)
		r.Rehearse = true
		return r, reading, true
	default:
		return s.guarded(d), writing, true
	}
}

// watch reads a key's version or its content.
func (s *series) watch(d dice) request.Request {
	r := d.oneOf([]string{"KEYVERSION $a", s.family.pattern.readOfA()})
	r.Hold, r.Rehearse = s.hold, s.hold != 0
	return r
}

// guarded returns a write that depends on what the watches read.
func (s *series) guarded(d dice) request.Request {
	r := d.write()
	r.Transaction, r.Hold, r.Conditions = true, s.hold, slices.Clone(s.conditions)
	if len(r.Conditions) > 0 {
		r.Conditions[0].Negated = d.rng.IntN(8) == 0
	}
	return r
}

// backdate lets a request under a hold see the time at which its series began, since
// a locked key does not expire. Its place in the order stays as it is.
func (s *series) backdate(op *linearizability.Operation) {
	if s.began.IsZero() {
		s.began = op.CallTime
	}
	if s.hold != 0 {
		op.CallTime = s.began
	}
}

// settle notes an answer, and reports whether the series goes on.
func (s *series) settle(t ticket, r *request.Request, answer linearizability.Reply) bool {
	switch {
	case t.role == watching:
		s.conditions = append(s.conditions, request.Condition{Command: r.Commands[0], Want: slices.Clone(r.Reply)})
		return true
	case answer.Kind == linearizability.Null:
		s.conditions = nil
		return s.hold != 0
	default:
		return r.Rehearse
	}
}

// Holds reports whether a client is amid a series that holds locks. If its next
// request goes to another node, or comes late, others wait for those locks.
func (w *Workload) Holds(client int) bool {
	s := w.client(client).series
	return s != nil && s.hold != 0
}

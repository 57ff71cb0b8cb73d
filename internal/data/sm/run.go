package sm

import (
	"bytes"
	"errors"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A run's share. Past any of these its remaining requests are put off, so that
// one connection holds up the others for one request at most.
const (
	maxRunReplies  = 1 << 20  // bytes
	maxRunWritten  = 32 << 20 // bytes
	maxRunVisited  = 1 << 18  // rows walked over
	maxRunSettling = 4096     // due or evicted keys and elements removed
)

// maxTransactionWritten bounds the memory that a transaction holds in order to be
// undone. Small commands can each rewrite a large value.
const maxTransactionWritten = 512 << 20

// maxTransactionVisited bounds the time for which it holds up its shard. Small commands can
// each go through a large key.
const maxTransactionVisited = 1 << 24

// A runner takes a machine through one run of requests.
type runner struct {
	*Machine
	logged   bool // false in Read
	now      int64
	settling keyspace.Budget
	stored   keyspace.Budget // rows so far
	written  int             // bytes so far
	// unrecorded says that a guarded request has been refused without a receipt. Its caller
	// may send it again, so nothing behind it may run.
	unrecorded bool
}

func (r *runner) run(dst, run []byte, seed uint64) []byte {
	c := &r.call
	*c = call{view: keyspace.View{Store: r.store}, out: dst}
	c.random.Seed(seed, 0)
	defer r.releaseScratch() // a read may be abandoned

	verdict := request.Answered
	for in := codec.NewReader(run); in.Len() > 0; {
		err := r.request.decode(&in)
		if verdict != request.Answered {
			c.out = append(c.out, byte(verdict))
			continue
		}
		switch verdict = r.answer(err); {
		case verdict == request.NeedsLog:
		case verdict != request.Answered, r.unrecorded,
			len(c.out)-len(dst) > maxRunReplies, r.written > maxRunWritten, c.view.Visited > maxRunVisited:
			verdict = request.Later
		}
	}

	return c.out
}

func (m *Machine) releaseScratch() {
	m.call = call{}
	m.request.release()
}

// answer appends and returns the verdict on the decoded request, and appends what
// goes with it.
func (r *runner) answer(malformed error) request.Verdict {
	c, q := &r.call, &r.request
	start := len(c.out)
	c.out = append(c.out, byte(request.Answered))
	c.limit, c.overflowed = len(c.out)+request.MaxReplySize, false

	verdict, err := request.Answered, malformed
	if err == nil {
		verdict = r.admit(q)
	}
	switch {
	case err != nil || verdict != request.Answered:
	case r.logged:
		verdict, err = r.apply(q)
	case q.writes:
		err = errNotReadOnly
	default:
		verdict, err = r.read(q)
	}

	if err != nil && errors.Is(err, errScattered) {
		verdict = request.Scattered
	}
	if verdict != request.Answered {
		c.out = r.appendRefusal(c.out[:start], verdict, q)
		return verdict
	}
	if err != nil {
		c.out = reply.AppendError(c.out[:start+1], err.Error())
	}
	if q.guard != nil {
		_, recorded := OpenReceipt(c.out[start+1:])
		r.unrecorded = !recorded
	}
	c.out = codec.Frame(c.out, start+1)
	return verdict
}

func (r *runner) apply(q *decoded) (verdict request.Verdict, err error) {
	verdict = request.Later
	if r.settle(q) {
		r.call.view.At = r.now
		before, size := r.store.Savepoint(), r.store.Size()
		if verdict, err = request.Answered, r.call.executeOnce(q); err != nil {
			r.store.Rollback(before)
		} else if r.store.Evicts() && r.store.Size() > size {
			r.makeRoom(q, r.store.Size()-size)
		}
	}
	r.written += r.store.Written()
	r.stored += r.store.Commit()
	return verdict, err
}

func (r *runner) read(q *decoded) (request.Verdict, error) {
	view := &r.call.view
	view.At, view.Tentative, view.MetDue = r.now, true, false
	if q.flags&flagStale != 0 {
		view.At, view.Tentative = r.store.Now(), false
	}
	err := r.call.execute(q)
	if view.Tentative && view.MetDue {
		return request.NeedsLog, nil
	}
	return request.Answered, err
}

// settle removes what is due from all that a request can change or count, and
// reports whether the run's share sufficed.
func (r *runner) settle(q *decoded) bool {
	if !r.store.AnyDue(r.now) {
		return true
	}
	if q.guard != nil && !r.store.Settle(q.guard.receipt, r.now, &r.settling) {
		return false
	}
	for i := range q.steps {
		s := &q.steps[i]
		if s.counts && !r.store.SettleAll(&r.settling) {
			return false
		}
		for k := range s.keys() {
			if !r.store.Settle(k, r.now, &r.settling) {
				return false
			}
		}
	}
	return true
}

// execute appends the reply to a request. After an error the caller undoes the
// request's changes and replaces the reply.
func (c *call) execute(q *decoded) error {
	if q.flags&flagTransaction == 0 {
		return c.dispatch(&q.steps[0])
	}
	conditions, commands := q.steps[:q.conditions], q.steps[q.conditions:]
	lastVisit := c.view.Visited + maxTransactionVisited
	for i := range conditions {
		if c.view.Visited > lastVisit {
			return errTransactionTooLong
		}
		holds := c.holds(&conditions[i])
		if c.overflowed {
			return errReplyTooLarge
		}
		if !holds {
			c.out = reply.AppendNullArray(c.out)
			return nil
		}
	}
	c.header(reply.Array, len(commands))
	for i := range commands {
		if c.view.Written() > maxTransactionWritten {
			return errTransactionTooLarge
		}
		if c.view.Visited > lastVisit {
			return errTransactionTooLong
		}
		start, before := len(c.out), c.view.Savepoint()
		err := c.dispatch(&commands[i])
		if err == nil {
			continue
		}
		if c.overflowed || q.flags&flagAllOrNothing != 0 || errors.Is(err, request.ErrGivenUp) {
			return err
		}
		c.view.Rollback(before)
		c.out = reply.AppendError(c.out[:start], err.Error())
	}
	if !c.fits(0) {
		return errReplyTooLarge
	}
	return nil
}

func (c *call) holds(condition *step) bool {
	start := len(c.out)
	err := c.dispatch(condition)
	if err != nil {
		c.out = reply.AppendError(c.out[:start], err.Error())
	}
	equal := bytes.Equal(c.out[start:], condition.want)
	c.out = c.out[:start]
	if condition.negated {
		return !equal && err == nil
	}
	return equal
}

// dispatch runs one command. Judging it by its outcome spares every handler
// from predicting its own size.
func (c *call) dispatch(s *step) error {
	c.step = s
	before := c.view.Tally()
	handle := s.handler
	if s.Write && c.view.Events.Wanted&keyevent.Inferred != 0 {
		handle = (*call).handleAndInfer
	}
	err := handle(c)
	switch {
	case !c.fits(0):
		return errReplyTooLarge
	case err == nil && c.view.Overdrawn(before):
		return errOverQuota
	default:
		return err
	}
}

package txn

import (
	"iter"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Participant is a shard as transactions see it. All its state is in the store.
type Participant struct {
	Store *keyspace.Store
	Shard *handoff.Shard
}

// Apply runs a logged op, and appends a request.Verdict with what follows it. The
// caller commits the store.
func (p Participant) Apply(dst, run []byte) []byte { return p.answer(dst, run, p.run) }

// Read is Apply for an op that changes nothing, at a time not before the store's.
func (p Participant) Read(dst, run []byte, now int64) []byte {
	return p.answer(dst, run, func(o *op) answer {
		switch o.kind {
		case peek:
			return p.peek(o, now)
		case page:
			return p.page(o)
		default:
			return answer{status: malformed}
		}
	})
}

// Foresee looks ahead at an op: see [keyspace.Store.Foresee].
func (p Participant) Foresee(run []byte) {
	o, ok := decodeOp(run)
	if !ok {
		return
	}
	for _, seen := range o.seen {
		p.Store.Foresee(seen.Key, keyspace.Intent{})
	}
	for i := range o.wants {
		p.Store.ForeseeFetch(&o.wants[i], o.kind == lock)
	}
	for i := range o.edits {
		p.Store.ForeseeEdit(&o.edits[i])
	}
}

// answer runs an op only if the shard serves every slot that it names.
func (p Participant) answer(dst, run []byte, do func(*op) answer) []byte {
	a := answer{status: malformed}
	if o, ok := decodeOp(run); ok {
		for slot := range o.slots() {
			if p.Shard.Frozen().Has(slot) {
				return append(dst, byte(request.Frozen))
			}
			if !p.Shard.Serving().Has(slot) {
				return p.Shard.AppendHint(append(dst, byte(request.Moved)), slot)
			}
		}
		if a = do(&o); a.status == 0 {
			return append(dst, byte(request.Later))
		}
	}
	// Like any result of a run, it is a reply.
	start := len(dst) + 1
	dst = a.appendTo(append(dst, byte(request.Answered), byte(reply.Bulk)))
	return codec.Frame(codec.Frame(dst, start+1), start)
}

func (o *op) slots() iter.Seq[int] {
	return func(yield func(int) bool) {
		more := true
		switch o.kind {
		case open, renew, decide, forget, resolve, withdraw, stage:
			more = yield(o.claim.Anchor)
		case widen:
			more = yield(o.scope[0].Start)
		case lock, peek, unwiden, apply, repin, page, swap:
		}
		for i := 0; more && i < len(o.seen); i++ {
			more = yield(o.seen[i].Key.Slot())
		}
		for i := 0; more && i < len(o.wants); i++ {
			more = yield(o.wants[i].Key.Slot())
		}
		for i := 0; more && i < len(o.edits); i++ {
			more = yield(o.edits[i].Key.Slot())
		}
	}
}

// run returns no status if the op has used up its share of work and must come again.
func (p Participant) run(o *op) answer {
	switch o.kind {
	case open:
		return p.open(o)
	case renew:
		return p.renew(o)
	case lock:
		return p.lock(o)
	case widen:
		return p.widen(o)
	case stage:
		return p.stage(o)
	case decide:
		return p.decide(o)
	case swap:
		return p.swap(o)
	case resolve:
		return p.resolve(o.claim.Attempt, o.part)
	case withdraw:
		return p.withdraw(o.claim.Attempt)
	case unwiden:
		p.unwiden(o)
	case apply:
		p.apply(o)
	case repin:
		p.Store.Repin(o.claim, o.lease)
	case forget:
		p.Store.DeleteDecision(o.claim.Attempt)
	default:
		return answer{status: malformed}
	}
	return answer{status: done}
}

func (p Participant) open(o *op) answer {
	if fence := p.Store.Fence(o.claim.Anchor); o.claim.Stamp <= fence {
		return answer{status: fenced, version: fence}
	}
	p.Store.PutDecision(o.claim.Attempt, keyspace.Decision{Until: p.Store.Now() + o.lease})
	return answer{status: done, now: p.Store.Now()}
}

func (p Participant) renew(o *op) answer {
	d, ok := p.Store.Decision(o.claim.Attempt)
	if !ok {
		return answer{status: gone}
	}
	d.Until = p.Store.Now() + o.lease
	p.Store.PutDecision(o.claim.Attempt, d)
	return answer{status: done}
}

func (p Participant) stage(o *op) answer {
	if d, ok := p.Store.Decision(o.claim.Attempt); !ok || d.Committed {
		return answer{status: gone}
	}
	p.Store.PutDecisionPart(o.claim.Attempt, o.part, o.rest)
	return answer{status: done}
}

func (p Participant) decide(o *op) answer {
	if _, ok := p.Store.Decision(o.claim.Attempt); !ok {
		return answer{status: gone}
	}
	p.apply(o)
	if len(o.rest) == 0 {
		p.Store.DeleteDecision(o.claim.Attempt)
	} else {
		p.Store.PutDecision(o.claim.Attempt, keyspace.Decision{Until: p.Store.Now() + o.lease, Committed: true, Parts: o.part, Rest: o.rest})
	}
	return answer{status: done}
}

func (p Participant) resolve(a keyspace.Attempt, part int) answer {
	switch d, ok := p.Store.Decision(a); {
	case ok && p.Store.Now() < d.Until:
		return answer{status: alive}
	case part < d.Parts:
		return answer{status: continued, rest: p.Store.DecisionPart(a, part)}
	case d.Committed:
		return answer{status: committed, rest: d.Rest}
	default:
		p.Store.DeleteDecision(a)
		p.Store.RaiseFence(a.Anchor, a.Stamp)
		return answer{status: gone}
	}
}

// withdraw needs no fence, since a coordinator decides only after its Open has run.
func (p Participant) withdraw(a keyspace.Attempt) answer {
	if d, _ := p.Store.Decision(a); d.Committed {
		return answer{status: committed}
	}
	p.Store.DeleteDecision(a)
	return answer{status: gone}
}

// apply skips what another has applied already: its lock is gone, or has counted the part.
func (p Participant) apply(o *op) {
	p.Store.Inherit(o.now, o.version)
	for i := range o.edits {
		e := &o.edits[i]
		l := p.Store.LockOn(e.Key)
		if l.Holder.Attempt == o.claim.Attempt && e.Writes() {
			if e.Part != l.Parts {
				continue
			}
			if p.Store.Apply(e); e.More {
				l.Parts++
				p.Store.SetLock(e.Key, l)
				continue
			}
		}
		if next, changed := p.without(l, o.claim.Attempt); changed {
			p.Store.SetLock(e.Key, next)
		}
	}
	p.declineWideLock(o.claim.Attempt)
}

func (p Participant) unwiden(o *op) {
	l := p.Store.WideLock()
	if l.Holder.Attempt == o.claim.Attempt {
		p.Store.Inherit(o.now, o.version)
		for _, namespace := range o.namespaces {
			p.Store.Flush(l.Scope, namespace)
		}
		if len(o.namespaces) > 0 {
			p.Store.NoteFlush(l.Scope, o.claim.Attempt)
		}
	}
	if next, changed := p.without(l, o.claim.Attempt); changed {
		p.Store.SetWideLock(next)
	}
}

// A Trace is what one attempt has left in a shard: a record, locks or both.
type Trace struct {
	Attempt keyspace.Attempt
	keys    []keyspace.Key
	wide    bool
}

// Traces returns those in the slots that the shard serves. Any goroutine may use them.
func (p Participant) Traces() (all []Trace) {
	if p.Store.Quiet() {
		return nil
	}
	places := map[keyspace.Attempt]int{}
	of := func(a keyspace.Attempt) *Trace {
		if _, ok := places[a]; !ok {
			places[a], all = len(all), append(all, Trace{Attempt: a})
		}
		return &all[places[a]]
	}
	if l := p.Store.WideLock(); l.Held() {
		of(l.Holder.Attempt).wide = true
	}
	for k, l := range p.Store.Locks(p.Shard.Serving()) {
		t := of(l.Holder.Attempt)
		t.keys = append(t.keys, k)
	}
	for a := range p.Store.Decisions(p.Shard.Serving()) {
		of(a)
	}
	return all
}

package router

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// A leg is one shard's share of one round of a call.
type leg struct {
	op    Op
	call  *Call
	parts []*part
	// end is where the op's data ends in the call's run, or 0 once it is a copy.
	end int
}

// maxLockedOut is how often a request is turned away by locks before it gets a
// coordinator, and with that a place in line.
const maxLockedOut = 4

// planRound takes requests from the front for as long as they may overlap. One that
// can touch several slots is a barrier: it shares a round only with requests for its
// own shard, which runs them in order and stops at the first that it cannot run. A
// roving one shares none with a request for a bucket. It returns nothing if the first
// request needs a coordinator.
func (c *Call) planRound() []*leg {
	if c.parts[0].Survey {
		return []*leg{c.surveyLeg()}
	}
	var legs []*leg
	barrier, roving, confined := false, false, false
	for i := range c.parts {
		p := &c.parts[i]
		slot, buckets, alone := c.router.place(p)
		// A receipt is in its key's own slot, whatever becomes of the buckets.
		if !alone || buckets > 0 && p.Guarded || p.Roving && confined || buckets > 0 && roving {
			break
		}
		roving, confined = roving || p.Roving, confined || buckets > 0
		group := c.router.owners[slot]
		l := legTo(legs, group)
		// Which elements a page has depends on the buckets, which may change meanwhile.
		barrier = barrier || p.Barrier || p.Pages && buckets > 0
		if p.Survey || barrier && (len(legs) > 1 || l == nil && len(legs) == 1) {
			break
		}
		if l == nil {
			l = c.newLeg(group)
			legs = append(legs, l)
		}
		l.add(p, buckets)
	}
	return legs
}

// place returns where a request can run without a coordinator, and over how many
// buckets its key is thought to be spread.
func (r *Router) place(p *part) (slot, buckets int, alone bool) {
	switch {
	case p.Coordinated:
		return 0, 0, false
	case p.Several:
		for other := range sm.KeySlots(p.request) {
			if r.owners[other] != r.owners[p.Slot] {
				return 0, 0, false
			}
		}
	case !p.Barrier:
		command := p.request.Commands[0]
		if buckets = r.spread.bucketsOf(command.Namespace, command.Args[1]); buckets > 0 {
			slot, alone = sm.BucketSlot(command, buckets)
			return slot, buckets, alone
		}
	}
	return p.Slot, 0, true
}

func legTo(legs []*leg, group wire.GroupID) *leg {
	for _, l := range legs {
		if l.op.Group == group {
			return l
		}
	}
	return nil
}

func (c *Call) newLeg(group wire.GroupID) *leg {
	l := &leg{call: c, op: Op{Group: group, Mode: StaleRead}}
	l.op.Done = l.receive
	return l
}

// add copies a request only if it does not follow the leg's others in the call's run.
func (l *leg) add(p *part, buckets int) {
	encoded := l.call.run[p.start:p.end:p.end]
	switch {
	case buckets > 0:
		l.op.Data, l.end = sm.AppendToBucket(l.op.Data, encoded, buckets), 0
	case p.Patient && p.lockedOut > 0:
		l.op.Data, l.end = sm.AppendMarked(l.op.Data, encoded, p.mark), 0
	case len(l.parts) == 0 || l.end == p.start:
		l.op.Data, l.end = l.call.run[p.start-len(l.op.Data):p.end:p.end], p.end
	default:
		l.op.Data, l.end = append(l.op.Data, encoded...), 0
	}
	l.parts = append(l.parts, p)
	l.op.Mode = min(l.op.Mode, p.mode())
}

// surveyLeg goes to the owner of the next slot that the survey has not covered.
func (c *Call) surveyLeg() *leg {
	p := &c.parts[0]
	if c.survey == nil {
		c.survey = sm.NewSurvey(c.run[p.start:p.end], c.router.Loop.Rand().Uint64())
	}
	slot, run, _ := c.survey.Next()
	if p.lockedOut > 0 {
		run = sm.AppendMarked(nil, run, p.mark)
	}
	l := c.newLeg(c.router.owners[slot])
	l.parts, l.op.Data, l.op.Mode = []*part{p}, run, p.mode()
	return l
}

func (l *leg) receive(verdicts []byte, failure *Failure) {
	c := l.call
	switch {
	case failure == nil:
		l.takeVerdicts(codec.NewReader(verdicts))
	case failure.Reason == shardGone && (!failure.Uncertain || l.readOnly()):
		c.setbacks++ // the map that says so also says where its slots are
	default:
		l.fail(*failure)
	}
	c.endLeg()
}

func (l *leg) readOnly() bool {
	for _, p := range l.parts {
		if !p.ReadOnly {
			return false
		}
	}
	return true
}

func (l *leg) fail(f Failure) {
	for _, p := range l.parts {
		p.fail(f)
	}
}

// takeVerdicts reads up to the first request that the shard did not run. It ran none
// of those behind that one either.
func (l *leg) takeVerdicts(in codec.Reader) {
	c := l.call
	for ; len(l.parts) > 0; l.parts = l.parts[1:] {
		p := l.parts[0]
		switch request.Verdict(in.Byte()) {
		case request.Answered:
			c.answer(p, in.Bytes())
			continue
		case request.Later:
		case request.NeedsLog:
			p.needsLog = true
		case request.Moved:
			c.router.redirect(slots.ReadRange(&in), wire.GroupID(in.Uvarint()))
			c.setbacks++
		case request.Frozen:
			c.blocked = true
			c.setbacks++
		case request.Locked:
			p.lockedOut, p.mark = p.lockedOut+1, [2]uint64{in.Uvarint(), in.Uvarint()}
			p.Coordinated, c.blocked = p.lockedOut >= maxLockedOut && !p.Patient, true
			c.setbacks++
		case request.Spread:
			command := p.request.Commands[0]
			c.router.spread.note(command.Namespace, command.Args[1], int(in.Uvarint()))
			c.setbacks++
		case request.Scattered:
			p.Coordinated = true
		default:
			l.fail(Failure{Uncertain: true, Reason: "the shard's answer is malformed"})
		}
		return
	}
}

func (c *Call) answer(p *part, reply []byte) {
	if p.Survey {
		c.survey.Take(reply)
		p.needsLog, c.setbacks = false, 0
		if _, _, more := c.survey.Next(); more {
			return
		}
		reply = c.survey.Reply()
	}
	if p.Guarded {
		reply, p.request.Recorded = sm.OpenReceipt(reply)
	}
	p.request.Reply = reply
	c.replyBytes += len(reply)
}

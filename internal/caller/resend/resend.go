// Package resend decides what a caller outside the cluster may send again, through any
// node, after a try that failed or got no answer. No write is applied twice, no two
// requests for one slot change places, and no outcome is reported that is not certain.
//
// It has no clock and does no I/O, so the simulator runs the remote client's own rules.
package resend

import (
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// A Guard makes writes safe to send again.
type Guard struct {
	// NewKey returns an idempotency key that nobody else uses.
	NewKey func() string
	// Now is a guess at the cluster's time. A wrong one costs a try, and no safety.
	Now time.Time
	// Window is for how long the cluster is to take tries, up to request.ReceiptLife.
	// With zero, a write whose outcome is unknown stays so.
	Window time.Duration
}

// A Pipeline follows some requests through their tries, and sets each one's Reply.
type Pipeline struct {
	window  time.Duration
	pending []*entry
	retimed bool // a shard has corrected the guess before
	// ShardTime is that of the last shard to refuse a guess, or zero.
	ShardTime time.Time
}

type entry struct {
	*request.Request
	route sm.Route
	once  *request.Once
	// doubt says that a try may have run, or may yet.
	doubt bool
	// refusal is the latest error, if that is worth passing on.
	refusal []byte
}

// amendable reports whether the guard is ours, and no copy can have run under it.
func (e *entry) amendable() bool { return e.once != e.Once && !e.doubt }

// New begins with the requests that have no Reply, and answers the invalid ones.
func New(requests []request.Request, guard Guard) *Pipeline {
	p := &Pipeline{window: guard.Window}
	for i := range requests {
		r := &requests[i]
		if r.Reply != nil {
			continue
		}
		_, route, err := sm.Encode(nil, r)
		if err != nil {
			r.Reply = reply.AppendError(nil, err.Error())
			continue
		}
		e := &entry{Request: r, route: route, once: r.Once}
		if e.once == nil && !route.ReadOnly && guard.Window > 0 {
			e.once = &request.Once{Key: guard.NewKey(), Until: guard.Now.Add(guard.Window).UnixMilli()}
		}
		p.pending = append(p.pending, e)
	}
	return p
}

// Done reports whether every request has its Reply.
func (p *Pipeline) Done() bool { return len(p.pending) == 0 }

// Slot returns the slot whose leader had best get the next try.
func (p *Pipeline) Slot() int { return p.pending[0].route.Slot }

// Try returns what to pass to one call of request.Backend's Execute.
func (p *Pipeline) Try() []request.Request {
	try := make([]request.Request, len(p.pending))
	for i, e := range p.pending {
		try[i] = *e.Request
		try[i].Once = e.once
	}
	return try
}

// Lost takes note of a try that may have reached a node, and whose answer will not come.
func (p *Pipeline) Lost(reason string) {
	lost := make([]request.Request, len(p.pending))
	for i, e := range p.pending {
		e.doubt = !e.route.ReadOnly
		lost[i].Reply = failure(e.doubt, reason)
	}
	p.Settle(lost)
}

// Settle takes a try that has been answered. It reports whether that has got anywhere, so
// that the next is no mere repetition.
func (p *Pipeline) Settle(try []request.Request) (progress bool) {
	var answered, doubted footprint
	uncertain := false
	// From the back, since what may be sent again depends on what became of the later ones.
	for i, e := range slices.Backward(p.pending) {
		if try[i].Reply != nil {
			e.judge(&try[i])
			progress = progress || e.Reply != nil
			// A write in doubt is guarded, and so ran before any later one of the same try.
			if e.Reply == nil && (answered.overlaps(e) || !e.doubt && doubted.overlaps(e)) {
				e.giveUp("a later request of the pipeline may have run")
			}
		}
		switch code := codeOf(e.Reply); {
		case e.Reply == nil && e.doubt:
			doubted.add(e)
		case e.Reply != nil && code != request.Unavailable:
			answered.add(e)
			uncertain = uncertain || code == request.Uncertain
		}
	}
	// Only now is it known which of the others are in doubt.
	for i, e := range p.pending {
		switch code := codeOf(try[i].Reply); {
		case e.Reply != nil:
		case code == request.Untimely:
			progress = p.retime(errorText(try[i].Reply)) || progress
		case code == request.Unguardable:
			p.unguard(e.route.Slot)
			progress = true
		}
	}
	p.pending = slices.DeleteFunc(p.pending, func(e *entry) bool { return e.Reply != nil })
	if uncertain {
		p.GiveUp("another write of the pipeline may yet run")
	}
	return progress
}

// judge sets the Reply, if an answer is the last word.
func (e *entry) judge(answer *request.Request) {
	switch code := codeOf(answer.Reply); {
	case answer.Recorded:
		e.Reply, e.Recorded = answer.Reply, true
	case code == request.Unavailable:
		e.refusal = answer.Reply
	case code == request.Uncertain && e.once != nil:
		e.refusal, e.doubt = answer.Reply, true
	case e.doubt && code != request.Uncertain:
		e.Reply = failure(true, "a try got no answer, and the next was refused: "+errorText(answer.Reply))
	case e.amendable() && (code == request.Untimely || code == request.Unguardable):
	default:
		e.Reply = answer.Reply
	}
}

// retime covers the other writes too, which were guarded by the same guess.
func (p *Pipeline) retime(refusal string) (progress bool) {
	now, ok := request.TimeOf(refusal)
	if !ok {
		return false
	}
	for _, e := range p.pending {
		if e.amendable() {
			e.once = &request.Once{Key: e.once.Key, Until: now + p.window.Milliseconds()}
		}
	}
	progress, p.retimed, p.ShardTime = !p.retimed, true, time.UnixMilli(now)
	return progress
}

// unguard covers the slot's other writes too, which are likely to be for the same key.
func (p *Pipeline) unguard(slot int) {
	for _, e := range p.pending {
		if e.route.Slot == slot && !e.route.Barrier && e.amendable() {
			e.once = nil
		}
	}
}

// GiveUp answers all that is left, with the cluster's last word or else with the reason.
func (p *Pipeline) GiveUp(reason string) {
	for _, e := range p.pending {
		e.giveUp(reason)
	}
	p.pending = nil
}

func (e *entry) giveUp(reason string) {
	if e.Reply = e.refusal; e.Reply == nil || e.doubt != (codeOf(e.Reply) == request.Uncertain) {
		e.Reply = failure(e.doubt, reason)
	}
}

// A footprint is the slots with which some requests must stay in order.
type footprint struct {
	slots map[int]bool
	all   bool
}

func (f *footprint) add(e *entry) {
	if f.slots == nil {
		f.slots = map[int]bool{}
	}
	f.slots[e.route.Slot], f.all = true, f.all || e.route.Barrier
}

func (f *footprint) overlaps(e *entry) bool {
	return f.all || f.slots[e.route.Slot] || e.route.Barrier && f.slots != nil
}

func failure(uncertain bool, reason string) []byte {
	return reply.AppendError(nil, request.FailureText(uncertain, reason))
}

// errorText is empty for any other reply.
func errorText(encoded []byte) string {
	if len(encoded) == 0 || reply.Kind(encoded[0]) != reply.Error {
		return ""
	}
	in := codec.NewReader(encoded)
	return string(reply.Next(&in).Bytes)
}

func codeOf(encoded []byte) string {
	code, _, _ := strings.Cut(errorText(encoded), " ")
	return code
}

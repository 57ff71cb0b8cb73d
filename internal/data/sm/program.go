package sm

import (
	"bytes"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// NewProgram prepares one request, as [Encode] wrote it, for a coordinator, which runs
// it with the same handlers as a shard would. It refers to the request's bytes. An
// error's text is the error reply.
func NewProgram(encodedRequest []byte, interpreter request.Interpreter) (*txn.Program, error) {
	q, in := new(decoded), codec.NewReader(encodedRequest)
	if err := q.decode(&in); err != nil {
		return nil, err
	}
	p := &txn.Program{Writes: q.writes, Stale: q.flags&flagStale != 0, Size: len(encodedRequest)}
	p.Scripted = interpreter != nil
	p.Run = func(view keyspace.View, seed uint64) ([]byte, bool) {
		c := call{view: view, scope: slots.Set{slots.All}, limit: request.MaxReplySize}
		if c.random.Seed(seed, 0); p.Scripted {
			interpreter.Begin()
			c.scripting = &scripting{interpreter, p, seed, q.flags&flagAllOrNothing != 0}
		}
		return c.runOnDraft(q)
	}
	for i := range q.steps {
		s := &q.steps[i]
		if s.concernsQuota {
			return nil, errQuotaAcross
		}
		widen(p, s)
		names := s.elementNames()
		value := p.Scripted || q.derives || !s.blind && (s.Group == groupAtoms || s.Group == groupBits || s.Group == groupKeys)
		for k := range s.keys() {
			if len(k.Name) > request.MaxKeySize {
				return nil, errNameTooLarge
			}
			p.Keys = append(p.Keys, txn.Use{Key: k, Value: value, Names: names})
		}
	}
	if q.guard != nil {
		p.Keys, p.SpareReceipts = append(p.Keys, txn.Use{Key: q.guard.receipt, Value: true}), q.guard.spare()
	}
	return p, nil
}

// widen has a program ask for the slots and listings that a step needs, and reports whether that is news.
func widen(p *txn.Program, s *step) (widened bool) {
	if !p.Wide && (s.reach == everySlot || s.reach == itsCursor) {
		p.Wide, widened = true, true
	}
	listed := s.namespace
	if s.Name == "namespaces" {
		listed = nil
	}
	if s.lists() && !slices.ContainsFunc(p.Listed, func(other []byte) bool { return bytes.Equal(other, listed) }) {
		p.Listed, widened = append(p.Listed, listed), true
	}
	return widened
}

func (s *step) elementNames() [][]byte {
	if s.elements == nil {
		return nil
	}
	return s.elements(s.args)
}

func (c *call) runOnDraft(q *decoded) (result []byte, ok bool) {
	if err := c.executeOnce(q); err != nil {
		return reply.AppendError(nil, err.Error()), false
	}
	return c.out, true
}

package txn

import (
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A Debt is what a committed attempt may still owe to other shards.
type Debt struct {
	Attempt keyspace.Attempt
	Commit  []byte
}

// Debts returns those that the shard's records hold.
func (p Participant) Debts() (all []Debt) {
	for a := range p.Store.Decisions(p.Store.Served()) {
		if d, _ := p.Store.Decision(a); d.Committed {
			var commit []byte
			for part := range d.Parts {
				commit = append(commit, p.Store.DecisionPart(a, part)...)
			}
			all = append(all, Debt{a, append(commit, d.Rest...)})
		}
	}
	return all
}

// Conclude ends every attempt, for a recovery that has gathered the debts of all shards.
// It makes the edits for which the shard still holds the locks, and aborts the rest. It is
// no logged op. The slots that it returns may have been owed edits by a record that is lost.
func (p Participant) Conclude(debts []Debt) (inDoubt slots.Set, err error) {
	for _, debt := range debts {
		c, err := decodeCommit(debt.Commit)
		if err != nil {
			return nil, err
		}
		o := op{claim: keyspace.Claim{Attempt: debt.Attempt}, now: c.Now, version: c.Version, namespaces: c.Flushed}
		for _, e := range c.Edits {
			if p.Store.Served().Has(e.Key.Slot()) {
				o.edits = append(o.edits, e)
			}
		}
		p.unwiden(&o)
		p.apply(&o)
		p.Store.Commit()
	}
	return p.Store.ForgetAttempts(), nil
}

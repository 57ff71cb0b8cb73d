package handoff

import (
	"cmp"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// A Title is what one copy of a shard says of its slots. After a recovery has cut logs
// short, several shards may serve a slot, and the latest title gets it.
//
// Titles can be ordered since moves have rising IDs, and a shard takes part in one at a
// time. A shard that has since given a slot away has seen no step as late as the
// activation that took it.
type Title struct {
	Served slots.Set
	// Frozen is on its way to the shard To, which may have begun to serve it.
	Frozen slots.Range
	To     uint32
	// Step and Stage are the last that the copy has seen of any move.
	Step  Token
	Stage stage
}

// A stage is how far an attempt has got.
type stage byte

const (
	offered stage = iota
	accepted
	// ended outranks accepted: a sender that has thawed knows that an activation at the
	// end of the receiver's log was never committed.
	ended
)

// Compare puts the earlier title first.
func (t Title) Compare(other Title) int {
	return cmp.Or(cmp.Compare(t.Step.Move, other.Step.Move), cmp.Compare(t.Step.Attempt, other.Step.Attempt), cmp.Compare(t.Stage, other.Stage))
}

// Title returns the shard's.
func (s *Shard) Title() Title {
	t := Title{Served: s.store.Served(), Frozen: s.Frozen(), To: s.outgoing.to, Step: s.outgoing.Token, Stage: offered}
	switch {
	case s.taken > s.outgoing.Move && s.taken == s.incoming.Move:
		t.Step, t.Stage = s.incoming, accepted
	case s.taken > s.outgoing.Move:
		t.Step, t.Stage = lastOf(s.taken), accepted
	case s.phase == resting:
		t.Stage = ended
	}
	return t
}

// Reseat forgets all moves, and has the shard serve exactly these slots. Those that it did
// not serve are empty. It is no logged op, and takes as long as it takes.
func (s *Shard) Reseat(serve slots.Set) {
	s.state = state{}
	s.store.ServeOnly(serve)
	s.refresh()
}

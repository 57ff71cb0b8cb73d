package recovery

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/storage/wal"
)

func replicasOn(nodes ...wire.NodeID) (ids []wire.ReplicaID) {
	for _, node := range nodes {
		ids = append(ids, wire.NewReplicaID(node, 1))
	}
	return ids
}

// copyOn returns one whose log has reached an index in term 2, with those voters.
func copyOn(node wire.NodeID, index uint64, electorates ...[]wire.ReplicaID) Copy {
	return Copy{Holding: consensus.Holding{Group: 1, Replica: replicasOn(node)[0], Applied: wal.Position{Index: index, Term: 2}, Electorates: electorates}}
}

func TestAGroupIsIntactOnlyWithAMajorityOfItsLatestVoters(t *testing.T) {
	old, moved := replicasOn(1, 2, 3), replicasOn(2, 4, 5)
	for name, c := range map[string]struct {
		copies []Copy
		intact bool
	}{
		"two of three":                       {[]Copy{copyOn(1, 5, old), copyOn(2, 9, old)}, true},
		"one of three":                       {[]Copy{copyOn(1, 5, old)}, false},
		"one, and a copy without a vote":     {[]Copy{copyOn(1, 5, old), copyOn(7, 9, old)}, false},
		"two, behind a copy without a vote":  {[]Copy{copyOn(1, 5, old), copyOn(2, 5, old), copyOn(7, 9, old)}, true},
		"two of the voters of long ago":      {[]Copy{copyOn(1, 5, old), copyOn(2, 9, moved)}, false},
		"two, amid a change that needs more": {[]Copy{copyOn(1, 5, old), copyOn(2, 9, old, replicasOn(1, 2, 3, 4))}, false},
	} {
		if got := remnantsOf(c.copies)[1].intact(); got != c.intact {
			t.Errorf("%s: intact is %v", name, got)
		}
	}
}

// This is figure 8 of the Raft paper, with the leader of term 4 among the lost.
func TestTheSourceHoldsWhatIsKnownToBeCommitted(t *testing.T) {
	follower, deposed := copyOn(1, 6), copyOn(2, 5)
	deposed.Tail = []wal.Position{{Index: 6, Term: 3}}
	r := remnantsOf([]Copy{follower, deposed})[1]
	if got := r.source(r.furthest().Applied); got.Replica != follower.Replica {
		t.Errorf("the source is %+v", got)
	}
	deposed.Tail = []wal.Position{{Index: 6, Term: 2}, {Index: 7, Term: 3}}
	r = remnantsOf([]Copy{follower, deposed})[1]
	if got := r.source(r.furthest().Applied); got.Replica != deposed.Replica {
		t.Errorf("the source is %+v, though the other has more", got)
	}
}

func TestMovingSlotsGetOneOwner(t *testing.T) {
	const offered, accepted, ended = 0, 1, 2
	var (
		half, moving  = slots.Range{Start: 0, End: 8192}, slots.Range{Start: 0, End: 100}
		sender, taker = slots.Set{half}, slots.Set{slots.All}.Without(half)
		first, second = handoff.Token{Move: 7, Attempt: 1}, handoff.Token{Move: 7, Attempt: 2}

		unaware  = handoff.Title{Served: sender, Stage: ended}
		frozen   = handoff.Title{Served: sender, Frozen: moving, To: 2, Step: first, Stage: offered}
		refrozen = handoff.Title{Served: sender, Frozen: moving, To: 2, Step: second, Stage: offered}
		thawed   = handoff.Title{Served: sender, To: 2, Step: first, Stage: ended}
		released = handoff.Title{Served: sender.Without(moving), To: 2, Step: first, Stage: ended}
		waiting  = handoff.Title{Served: taker, Stage: ended}
		active   = handoff.Title{Served: taker.With(moving), Step: first, Stage: accepted}
	)
	base := &layout.Map{Groups: []layout.Group{{}, {ID: 1, Slots: sender}, {ID: 2, Slots: taker}}}
	for name, c := range map[string]struct {
		from, to        handoff.Title
		owner           wire.GroupID
		emptied, atRisk bool
	}{
		"the sender has lost the whole move":  {from: unaware, to: active, owner: 2},
		"the sender has lost the release":     {from: frozen, to: active, owner: 2},
		"the receiver has lost it too":        {from: frozen, to: waiting, owner: 1, atRisk: true},
		"only the receiver has lost the move": {from: released, to: waiting, owner: 1, emptied: true},
		"the activation was never committed":  {from: thawed, to: active, owner: 1},
		"and the sender has tried again":      {from: refrozen, to: active, owner: 1, atRisk: true},
	} {
		from, to := copyOn(1, 9, replicasOn(1, 2, 3)), copyOn(1, 9, replicasOn(1, 2, 3))
		from.Title, to.Title, to.Group = c.from, c.to, 2
		a := foresee(base, nil, []Copy{from, to})
		if !a.fateOf(c.owner).serves.Covers(moving) || a.fateOf(1).serves.Len()+a.fateOf(2).serves.Len() != slots.Count {
			t.Errorf("%s: the shards serve %v and %v", name, a.fateOf(1).serves, a.fateOf(2).serves)
		}
		if a.emptied.Covers(moving) != c.emptied || a.thawed.Covers(moving) != c.atRisk {
			t.Errorf("%s: %q are emptied and %q thawed", name, a.emptied, a.thawed)
		}
	}
}

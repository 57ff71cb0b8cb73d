package consensus

import (
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Deposed leaders' steps may be logged under any later target, in any order.
func TestNoSequenceOfStepsBringsBackADeletedReplica(t *testing.T) {
	anyID := rapid.Map(rapid.IntRange(1, 5), func(id int) wire.ReplicaID { return wire.ReplicaID(id) })
	kinds := rapid.SampledFrom([]pb.ConfChangeType{pb.ConfChangeAddLearnerNode, pb.ConfChangeAddNode, pb.ConfChangeRemoveNode})
	rapid.Check(t, func(t *rapid.T) {
		m := members{voters: []wire.ReplicaID{1}, target: []wire.ReplicaID{1}, epoch: 1, settled: 1}
		t.Repeat(map[string]func(*rapid.T){
			"target": func(t *rapid.T) {
				epoch, before := rapid.Uint64Range(1, m.epoch+1).Draw(t, "epoch"), m
				ids := rapid.SliceOfNDistinct(anyID, 1, 3, rapid.ID).Draw(t, "members")
				voters := rapid.IntRange(1, len(ids)).Draw(t, "voters")
				must(m.applyTarget(encodeTarget(epoch, ids[:voters], ids[voters:])))
				if epoch <= before.epoch && !slices.Equal(m.target, before.target) {
					t.Fatal("an old target replaced a newer one")
				}
			},
			"step":   func(t *rapid.T) { m.change(kinds.Draw(t, "kind"), anyID.Draw(t, "id")) },
			"swap":   func(t *rapid.T) { m.beginSwap(swap{anyID.Draw(t, "in"), anyID.Draw(t, "out")}) },
			"end":    func(*rapid.T) { m.endSwap() },
			"settle": func(t *rapid.T) { must(m.applySettled(encodeSettled(rapid.Uint64Range(1, m.epoch).Draw(t, "epoch")))) },
			"": func(t *rapid.T) {
				if len(m.voters) == 0 || slices.ContainsFunc(m.voters, m.learns) || m.settled == m.epoch && !m.reached() {
					t.Fatalf("%+v", m)
				}
				if m.swapping() && (!m.votes(m.swap.in) || !m.votes(m.swap.out)) {
					t.Fatalf("a swap has lost a voter: %+v", m)
				}
			},
		})
	})
}

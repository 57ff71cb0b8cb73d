package layout

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func FuzzMap(f *testing.F) {
	voters, half := []wire.ReplicaID{wire.NewReplicaID(1, 1), wire.NewReplicaID(2, 1)}, slots.Range{End: slots.Count / 2}
	fuzzing.Codec(f, DecodeMap, (*Map).Append, &Map{
		Cluster: 1 << 60, Version: 3, Machine: StoreMachine, Founders: []string{"a"}, Settings: Settings{Replicas: 3},
		Nodes: []Node{{ID: 1, Name: "a", Addr: "a:1"}, {ID: 2, Name: "b", Zone: "z"}},
		Groups: []Group{
			{ID: Controller, Voters: voters},
			{ID: 1, Voters: voters, Lead: 2, Slots: slots.Set{}.With(half), FoundingSlots: half},
			{ID: 2, Voters: voters[:1], Leaving: voters[1:], Founders: voters},
		},
		Moves:    []Move{{ID: 1, From: 1, To: 2, Slots: half}},
		Registry: []Document{{Name: Allowances, Revision: 1, Data: "data"}},
	})
}

func FuzzReport(f *testing.F) {
	fuzzing.Codec(f, DecodeReport, Report.Append, Report{Node: 1, Addr: "a:1", Led: []GroupReport{
		{Group: 1, Term: 2, Bytes: 1 << 30, Lag: []Lag{{Replica: wire.NewReplicaID(2, 1), Entries: 9}}, Moving: Progress{1, 2, 3}}, {},
	}})
}

func FuzzJoin(f *testing.F) {
	fuzzing.Codec(f, DecodeJoin, Join.Append, Join{Name: "a", Zone: "z", Addr: "a:1", Store: 1 << 60, Boot: 2})
}

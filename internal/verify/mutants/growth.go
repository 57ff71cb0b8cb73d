package mutants

var growthBugs = []Mutant{
	{
		Name:  "replica placed without room",
		Does:  "Placement asks only whether a node is full already, and not whether the replica fits.",
		Edits: []Edit{replace("internal/cluster/placement/room.go", "(n.hasRoom(g.bytes) ||", "(n.hasRoom(0) ||")},
	},
	{
		Name:  "split past the bound",
		Does:  "The controller splits a shard when the cluster has just as many as are allowed.",
		Edits: []Edit{replace("internal/cluster/control/autosplit.go", "len(o.Map.Shards()) >= most", "len(o.Map.Shards()) > most")},
	},
	{
		Name:  "cancelled split starts again",
		Does:  "The controller keeps no record of an operator's cancellation.",
		Edits: []Edit{remove("internal/cluster/control/steps.go", "		r.recordCancelledSplit(p)\n")},
	},
	{
		Name:  "shard's half goes stale",
		Does:  "A leader goes on reporting where it would have split the slots that it used to serve, so no second split comes.",
		Edits: []Edit{replace("internal/cluster/steward/halves.go", "; known.isStale(store, now)", "; known.served == nil")},
	},
}

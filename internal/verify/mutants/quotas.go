package mutants

var quotaBugs = []Mutant{
	{
		Name:  "namespace quota not checked across shards",
		Does:  "A coordinator looks only at each shard's room in the cluster's quota.",
		Edits: []Edit{remove("internal/data/txn/evaluation.go", "			e.rooms[quota{l.shard, string(l.wants[i].Key.Namespace)}] = l.answer.pieces[i].Room\n")},
	},
	{
		Name:  "locked key evicted",
		Does:  "A shard evicts a key that a transaction across shards has locked.",
		Edits: []Edit{remove("internal/data/keyspace/eviction.go", " && !s.isLocked(k)")},
	},
	{
		Name:  "one bucket evicted",
		Does:  "A shard evicts its bucket of a spread key, and the others stay.",
		Edits: []Edit{remove("internal/data/keyspace/eviction.go", "r.spread.buckets == 0 && ")},
	},
	{
		Name:  "eviction's hand not in snapshots",
		Does:  "A replica that starts from a snapshot looks for victims from the first slot, and so chooses others.",
		Edits: []Edit{after("internal/data/keyspace/allowance.go", "		a := limits[name]\n", "		a.hand = 0")},
	},
	{
		Name:  "revision overwrites another",
		Does:  "The controller takes a document's revision even if another came first.",
		Edits: []Edit{replace("internal/cluster/control/registry.go", "d.Revision != s.layout.Document(d.Name).Revision+1", "d.Revision == 0")},
	},
}

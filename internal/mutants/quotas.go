package mutants

var quotaBugs = []Mutant{
	{
		Name:  "namespace quota not checked across shards",
		Does:  "A coordinator looks only at each shard's room in the cluster's quota.",
		Edits: []Edit{remove("internal/txn/evaluation.go", "			e.rooms[quota{l.shard, string(l.wants[i].Key.Namespace)}] = l.answer.pieces[i].Room\n")},
	},
	{
		Name:  "revision overwrites another",
		Does:  "The controller takes a document's revision even if another came first.",
		Edits: []Edit{replace("shardctl/registry.go", "d.Revision != s.layout.Document(d.Name).Revision+1", "d.Revision == 0")},
	},
}

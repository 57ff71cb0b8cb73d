package mutants

var scriptBugs = []Mutant{
	{
		Name:  "script commits on a stale read",
		Quick: true,
		Does:  "A commit without locks does not compare the versions that the script has read.",
		Edits: []Edit{replace("internal/data/txn/swap.go", "!p.Store.Unchanged(seen, now)", "p.Store.Due(seen.Key, now)")},
	},
	{
		Name:  "script commits past a lock",
		Does:  "A commit without locks changes a key that a transaction holds.",
		Edits: []Edit{remove("internal/data/txn/swap.go", "p.Store.LockOn(seen.Key).Held() || ")},
	},
	{
		Name:  "script's error not checked",
		Does:  "A script that has written nothing is answered without a second look at what it has read.",
		Edits: []Edit{replace("internal/data/txn/coordinator.go", "case p.Scripted && e.instants <= 1:", "case p.Scripted:")},
	},
	{
		Name:  "timed-out script stays in its convoy",
		Does:  "A script whose caller was told that it was not applied is committed with the others.",
		Edits: []Edit{remove("internal/cluster/router/convoy.go", "		d.recall(reason)\n")},
	},
}

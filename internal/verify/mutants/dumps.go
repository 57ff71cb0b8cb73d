package mutants

var dumpBugs = []Mutant{
	{
		Name: "dump without the decision",
		Does: "A dump waits for a slow shard, and does not make sure that its other locks have lasted.",
		Edits: []Edit{
			remove("internal/data/txn/dump.go", "			err = c.decide(e)\n"),
			replace("internal/cluster/router/pinning.go", "p.waited() > p.router.Tuning.Lease()", "false"),
		},
	},
	{
		Name:  "dump passes prepared writes",
		Does:  "A shard pins its view without waiting for the transactions that hold its keys.",
		Edits: []Edit{replace("internal/data/txn/locking.go", "		must = max(must, contest(o.claim, other))\n", "if o.lease == 0 {\nmust = max(must, contest(o.claim, other))\n}\n")},
	},
	{
		Name:  "dump reads the live rows",
		Quick: true,
		Does:  "A dump's pages come from the shard as it is by then.",
		Edits: []Edit{replace("internal/data/keyspace/page.go", "Store: p.frozen", "Store: s")},
	},
}

package mutants

var blockingBugs = []Mutant{
	{
		Name:  "watch never renewed",
		Does:  "A blocking command relies on one replica's ring, which a crash or a move loses.",
		Edits: []Edit{replace("internal/cluster/router/lines.go", "	for _, l := range w.all {\n		l.ask()\n	}\n", "")},
	},
	{
		Name:  "replica never rings",
		Does:  "A blocking command is woken only when its router asks again.",
		Edits: []Edit{replace("internal/data/keyspace/watch.go", "if w.count == 0 || r.count == 0 {", "if w.count >= 0 {")},
	},
	{
		Name:  "timeout leaves no receipt",
		Does:  "A late copy of a blocking command that has timed out takes an element.",
		Edits: []Edit{replace("internal/cluster/router/blocker.go", "b.last = true; b.fresh.Guarded {", "b.last = true; b.fresh.Guarded && false {")},
	},
}

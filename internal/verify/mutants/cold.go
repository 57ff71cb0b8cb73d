package mutants

var coldBugs = []Mutant{
	{
		Name:  "gap closed over a deletion",
		Quick: true,
		Does:  "Eviction joins two runs of rows though the files still have a deleted one between them.",
		Edits: []Edit{remove("internal/data/rows/evict.go", " && !f.deletedBetween(f.open.last, entry)")},
	},
	{
		Name:  "row evicted before its file is written",
		Does:  "A changed row may leave memory as soon as the job that saves it has begun.",
		Edits: []Edit{replace("internal/data/rows/evict.go", "g.generation > c.savedUpTo", "g.generation == c.generation")},
	},
	{
		Name:  "tombstone spared for a key that came back",
		Does:  "A key that is deleted, put and deleted between two files passes for one that was never in any.",
		Edits: []Edit{replace("internal/data/rows/changes.go", "	} else if !old.Exists() {\n", "	}\n	if !old.Exists() {\n")},
	},
	{
		Name:  "late fetch brings back old rows",
		Does:  "What a job has read goes into the tree though the gap has changed meanwhile.",
		Edits: []Edit{replace("internal/data/rows/fetch.go", "c.stats.Fetched++; !t.has(r.gap)", "c.stats.Fetched++; false")},
	},
	{
		Name:  "view does not hold its files",
		Does:  "A merge removes files that a dump, a move or a long read still needs.",
		Edits: []Edit{remove("internal/data/rows/tree.go", "		c.disk.Retain()\n"), replace("internal/data/rows/tier.go", "c != nil && c.disk != nil {", "c != nil && c.disk != nil && !c.frozen {")},
	},
	{
		Name:  "unwanted fetch keeps its files",
		Does:  "A fetch that is given up never lets go of the files, which then stay for ever.",
		Edits: []Edit{replace("internal/cluster/consensus/fetching.go", "_ = f.Admit()", "_ = f")},
	},
	{
		Name:  "tombstones dropped above the oldest file",
		Does:  "Every merge drops tombstones, though an older file has the rows that they hide.",
		Edits: []Edit{before("internal/storage/snapshot/merge.go", "		return w.add(r)\n", "if r.tombstone {\nreturn nil\n}")},
	},
	{
		Name:  "merge ahead of the log",
		Does:  "A merge takes in a file that the log does not name yet, and removes those that it does.",
		Edits: []Edit{after("internal/cluster/consensus/compacting.go", "	r.Loop.Reach(probe.SnapshotSaved)\n", "r.mergeable = next.Index\nr.maybeMerge()\nr.letGo(previous)\nprevious = base{}")},
	},
	{
		Name:  "stale read amid an entry",
		Does:  "A stale read is answered while an entry waits for the disk, half applied.",
		Edits: []Edit{replace("internal/cluster/consensus/reading.go", "stale && r.caughtUp && !r.midEntry", "stale && r.caughtUp")},
	},
	{
		Name:  "file cut amid an entry",
		Does:  "Changes are saved while an entry waits for the disk, half applied.",
		Edits: []Edit{replace("internal/cluster/consensus/cutting.go", "r.saving || r.midEntry ||", "r.saving ||")},
	},
	{
		Name:  "applying outruns the files",
		Does:  "Entries are applied however many changes wait to be saved.",
		Edits: []Edit{replace("internal/cluster/consensus/backlog.go", "case r.changesFull():", "case false:")},
	},
	{
		Name:  "nothing evicted between entries",
		Does:  "Rows that reads bring in stay in memory.",
		Edits: []Edit{replace("internal/cluster/consensus/budgeting.go", "r.state.tree.Trim()", "false")},
	},
	{
		Name:  "cold read on the loop",
		Does:  "An entry that meets a gap reads the file itself, and holds up its worker.",
		Edits: []Edit{before("internal/cluster/consensus/suspending.go", "	a.awaited = f\n", "if f.Run(); f != nil {\nreturn nil\n}")},
	},
}

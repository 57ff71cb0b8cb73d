package mutants

var recoveryBugs = []Mutant{
	{
		Name:  "recovery drops the end of the log",
		Does:  "A recovery keeps only what a survivor knows to be committed, though the rest may have been acknowledged.",
		Edits: []Edit{replace("internal/cluster/consensus/remains.go", "r.state.applied.Index + uint64(len(r.tail))", "r.state.applied.Index")},
	},
	{
		Name:  "recovery keeps the old versions",
		Does:  "Versions go on from the surviving copy's, and so repeat those that lost writes were given.",
		Edits: []Edit{replace("internal/cluster/recovery/salvage.go", "BeginGeneration(c.Ballot.Generation,", "BeginGeneration(0,")},
	},
	{
		Name:  "recovery aborts committed transactions",
		Does:  "A recovery frees all locks without making the edits that a surviving record still owes.",
		Edits: []Edit{replace("internal/cluster/recovery/salvage.go", "p.Conclude(c.Debts)", "p.Conclude(nil)")},
	},
	{
		Name:  "recovery trusts the map's slots",
		Does:  "Each slot goes to the shard that the surviving map names, whatever the shards' logs say.",
		Edits: []Edit{before("internal/cluster/recovery/charter.go", "		serial++\n", "		f.serves = f.Slots")},
	},
	{
		Name:  "recovery leaves buckets that disagree",
		Does:  "Shards that have lost different tails keep their own ideas of how a key is spread.",
		Edits: []Edit{replace("internal/cluster/recovery/salvage.go", "p.Store.Respread(c.Spreads)", "_ = p")},
	},
	{
		Name:  "fence not recorded",
		Does:  "An old member stops when it hears of the recovery, but serves again at its next start.",
		Edits: []Edit{replace("internal/cluster/recovery/tidings.go", "return founding.Fence(a.Folder.FS)", "return nil")},
	},
}

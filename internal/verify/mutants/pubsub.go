package mutants

var pubsubBugs = []Mutant{
	{
		Name:  "copy of a broadcast delivered",
		Does:  "A node delivers a batch of messages again if its answer was lost.",
		Edits: []Edit{replace("internal/cluster/pubsub/link.go", "if b.seq > l.heard {", "if b.seq >= l.heard {")},
	},
	{
		Name:  "dropped broadcast not told",
		Does:  "A node drops what waits for a silent one, and says nothing when that is back.",
		Edits: []Edit{replace("internal/cluster/pubsub/link.go", "nil, 0, 0, true", "nil, 0, 0, false")},
	},
	{
		Name:  "new leader's events delivered again",
		Does:  "A node does not check the events that a new leader repeats against those that it has had.",
		Edits: []Edit{replace("internal/cluster/pubsub/notice.go", "case n.index <= position:", "case n.index <= position && !n.repeat:")},
	},
	{
		Name:  "replayed events announced",
		Does:  "A node that has restarted publishes the events of the log that it applies again.",
		Edits: []Edit{replace("internal/cluster/pubsub/notice.go", "n.repeat && position == 0", "false")},
	},
	{
		Name:  "event outlives its rollback",
		Does:  "A transaction that is undone still has its events.",
		Edits: []Edit{replace("internal/data/keyspace/store.go", "s.Events.Noted[:p.events]", "s.Events.Noted")},
	},
	{
		Name:  "key expires at both ends of a move",
		Does:  "A frozen slot goes on expiring at its sender, after its last changes have left.",
		Edits: []Edit{remove("internal/data/handoff/shard.go", "	s.store.SuspendExpiry(s.Frozen())\n")},
	},
}

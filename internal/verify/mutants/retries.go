package mutants

var retryBugs = []Mutant{
	{
		Name:  "retry applied twice",
		Quick: true,
		Does:  "A group runs the copy of a batch that it has run.",
		Seen:  Report{"CockroachDB", "https://github.com/cockroachdb/cockroach/issues/10023"},
		Edits: []Edit{replace("internal/cluster/consensus/session.go", "return s.repliesTo(b.Seq), true", "return run(), true")},
	},
	{
		Name:  "unknown outcome reported as failure",
		Quick: true,
		Does:  "A write that times out in flight is reported as not applied.",
		Seen:  Report{"TiDB", "https://github.com/pingcap/tidb/pull/20857"},
		Edits: []Edit{remove("internal/cluster/router/op.go", "Uncertain: op.stage == sent && op.Mode == Write, ")},
	},
	{
		Name: "late reply given to the next request",
		Does: "The router uses an abandoned batch's number again while its reply is still due.",
		Seen: Report{"redis-py", "https://github.com/redis/redis-py/issues/2624"},
		Edits: []Edit{
			after("internal/cluster/router/link.go", "			l.release(f)\n", "if f.batch.Seq == l.lastSeq {\nl.lastSeq--\n}"),
		},
	},
	{
		Name: "session forgotten after a fixed time",
		Does: "A group drops a session that has been idle for 5 s, and takes a later copy of its batch for new.",
		Seen: Report{"YugabyteDB", "https://github.com/yugabyte/yugabyte-db/issues/12874"},
		Edits: []Edit{
			after("internal/cluster/consensus/session.go", "	boot uint64\n", "used uint64"),
			replace("internal/cluster/consensus/view.go", "s.boot, s.floor, s.highest)", "s.boot, s.floor, s.highest, s.used)"),
			replace("internal/cluster/consensus/view.go", "highest: r.Uvarint()}", "highest: r.Uvarint(), used: r.Uvarint()}"),
			before("internal/cluster/consensus/state.go", "	seeds := rand.NewPCG(", `
				for node, session := range s.sessions {
					if uint64(s.time)-session.used > 5000 {
						delete(s.sessions, node)
					}
				}`),
			before("internal/cluster/consensus/state.go", "		if !wanted {\n", "s.sessions[b.Node].used = uint64(s.time)"),
		},
	},
	{
		Name: "reply to an earlier boot accepted",
		Does: "The router matches a result to its batch by number alone.",
		Edits: []Edit{
			replace("internal/cluster/router/link.go", "f.batch.BatchID == result.BatchID", "f.batch.Seq == result.Seq"),
		},
	},
}

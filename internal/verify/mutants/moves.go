package mutants

var moveBugs = []Mutant{
	{
		Name:  "both shards serve a slot",
		Does:  "A sender that missed the receiver's confirmation thaws its slots.",
		Seen:  Report{"Kvrocks", "https://github.com/apache/kvrocks/pull/3576"},
		Edits: []Edit{replace("internal/data/handoff/run.go", "if out.status == activated {\n", "if out.status == activated && false {\n")},
	},
	{
		Name: "move known only to its leader",
		Does: "Only the replica that began a move knows that it must end the freeze.",
		Seen: Report{"Redis Cluster", "https://github.com/redis/redis/issues/6339"},
		Edits: []Edit{
			after("internal/data/handoff/shard.go", "	servingAll bool\n", "begunHere Token"),
			before("internal/data/handoff/run.go", "	t := transfer{mover: m, attempt: out.attempt}\n", "m.local.begunHere = out.Token"),
			after("internal/data/handoff/run.go", "	s := source.shard()\n", "if s.phase == handingOver {\nreturn s.begunHere == s.outgoing.Token\n}"),
		},
	},
	{
		Name: "second copy undoes later writes",
		Does: "A chunk of a move counts as safe to repeat: its copy runs again, even once the receiver serves the slots.",
		Seen: Report{"Undermoon", "https://github.com/doyoubi/undermoon/issues/162"},
		Edits: []Edit{
			before("internal/cluster/consensus/state.go", "		if !wanted {\n", `
				for data := range b.Ops.All() {
					if isChunk := len(data) > 1 && data[0] == 0x80 && data[1] == 7; isChunk && !ran {
						s.machine.Apply(raftnode.Op{Data: data, Time: now})
					}
				}`),
			before("internal/data/handoff/receiver.go", "	case o.Token != s.incoming || !s.staging():\n",
				"case s.hasTaken(o.Move) && s.store.Import(o.changes):\nreturn outcome{status: done}, nil"),
			replace("internal/data/keyspace/export.go", "!s.staged.Has(slotOf(c.Key)) ||", "!s.staged.Has(slotOf(c.Key)) && !s.serves.has(slotOf(c.Key)) ||"),
		},
	},
	{
		Name: "freeze outlives its move",
		Does: "The last range that a shard gave away is still frozen when it comes back.",
		Seen: Report{"Kvrocks", "https://github.com/apache/kvrocks/pull/2829"},
		Edits: []Edit{
			after("internal/data/handoff/shard.go", "func (s *Shard) Frozen() slots.Range {\n", `
				if back := s.store.Served().Within(s.outgoing.slots); s.moved && s.finished == s.outgoing.Move && len(back) > 0 {
					return back[0]
				}`),
		},
	},
	{
		Name:  "retry follows a moved slot",
		Quick: true,
		Does:  "The router sends the retry of a write to its slot's new shard, which has no record of the first try.",
		Seen:  Report{"YugabyteDB", "https://github.com/yugabyte/yugabyte-db/issues/14005"},
		Edits: []Edit{
			after("internal/cluster/router/op.go", "	link  *link\n", "moved func() bool"),
			after("internal/cluster/router/leg.go", "	l.op.Done = l.receive\n", `
				l.op.moved = func() bool {
					slot, _, alone := c.router.place(l.parts[0])
					return alone && c.router.owners[slot] != group
				}`),
			before("internal/cluster/router/link.go", "	f.to, f.due = ", `
				for _, op := range f.ops {
					if f.due > 0 && op.stage == sent && op.Mode == Write && op.moved != nil && op.moved() {
						op.end(nil, &Failure{Reason: shardGone})
					}
				}`),
		},
	},
	{
		Name:  "move leaves the versions behind",
		Does:  "The receiver of slots does not take over the sender's last version.",
		Edits: []Edit{replace("internal/data/keyspace/tenure.go", "s.Inherit(from.Now, from.Version)", "s.Inherit(from.Now, 0)")},
	},
	{
		Name: "move misses deletions",
		Does: "A row that is deleted after it was copied stays at the receiver.",
		Edits: []Edit{
			replace("internal/data/keyspace/export.go", "bytes.Compare(key, e.cursor) >= 0:", "bytes.Compare(key, e.cursor) >= 0 || !after.Exists() && tableOf(key) == tableKey:"),
		},
	},
}

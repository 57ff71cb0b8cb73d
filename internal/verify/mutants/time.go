package mutants

// settleKey is where a command removes what is due from a key before it looks.
const settleKey = "			if !r.store.Settle(k, r.now, &r.settling) {\n"

var timeBugs = []Mutant{
	{
		Name: "stalled leader revokes keys",
		Does: "A leader that finds a key long overdue by its clock sends a plain delete, which may reach its successor.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/15247"},
		Edits: []Edit{
			before("internal/cluster/consensus/host.go", "// SetTime gives the replicas", `
				func (h *Host) Now(group wire.GroupID) int64 {
					now, _ := h.byGroup[group].now()
					return now
				}`),
			before("internal/data/keyspace/expiry.go", "// Settle removes k", `
				func (s *Store) Overdue(now int64) (keys []Key) {
					if s.rows.Cold() > 0 {
						return nil
					}
					for k := range s.dueKeys(s.served, now) {
						if r := recordOf(s.rows.Get(s.keyRow(k))); due(r.ownDeadline(), now) && !due(r.ownDeadline(), s.now) {
							keys = append(keys, k)
						}
					}
					return keys
				}`),
			before("internal/cluster/steward/sweeper.go", "	for k := range store.Participant().Store.Lapsed() {\n", `
				for _, k := range store.Participant().Store.Overdue(s.Replicas.Now(group) - s.Host.Tuning.ElectionTimeout().Milliseconds()) {
					del := request.Command{Namespace: string(k.Namespace), Args: [][]byte{[]byte("del"), k.Name}}
					s.Submit(router.NewCall([]request.Request{{Commands: []request.Command{del}}}, func() {}))
				}`),
		},
	},
	{
		Name:  "one command at two instants",
		Does:  "A command across shards counts each key's elements by that shard's time, and reads them by the latest.",
		Seen:  Report{"Redis", "https://github.com/redis/redis/pull/6537"},
		Edits: []Edit{remove("internal/data/keyspace/draft.go", "		d.askForExpired()\n")},
	},
	{
		Name: "emptied key hands on its TTL",
		Does: "A write to a collection whose elements have all expired, unswept, keeps the old key's deadline.",
		Seen: Report{"Kvrocks", "https://github.com/apache/kvrocks/issues/3635"},
		Edits: []Edit{
			before("internal/data/sm/run.go", settleKey, `
				stored, shown := (&keyspace.View{Store: r.store}).Get(k), (&keyspace.View{Store: r.store, At: r.now}).Get(k)
				if s.Write && stored.Deadline > r.now && !shown.Exists() {
					continue
				}`),
			replace("internal/data/keyspace/collection.go", "		return v.Create(k, t), true\n", `
				c = v.Create(k, t)
				if old := recordOf(v.rows.Get(v.keyRow(k))); v.holds(k, &old) && !due(old.Deadline, v.At) {
					c.record.Deadline = old.Deadline
				}
				return c, true
			`),
		},
	},
	{
		Name: "TTL added to a lagging clock",
		Does: "A TTL counts from the stamp of the entry before, which is old if the group was idle.",
		Seen: Report{"Diom", "https://github.com/svix/diom/pull/724"},
		Edits: []Edit{
			after("internal/data/sm/machine.go", "	shard *handoff.Shard\n", "lastStamp int64"),
			before("internal/data/sm/machine.go", "	m.store.SetTime(now)\n", "m.lastStamp = m.store.Now()"),
			after("internal/data/sm/call.go", "	random     rand.PCG\n", "lastStamp int64"),
			after("internal/data/sm/run.go", "	c.random.Seed(seed, 0)\n", "c.lastStamp = r.lastStamp"),
			after("internal/data/sm/deadlines.go", "		base = c.view.At\n", "if c.lastStamp > 0 {\nbase = c.lastStamp\n}"),
		},
	},
	{
		Name: "expired element brought back",
		Does: "Commands that set or clear an element's deadline take one that has expired, unswept, for alive. Reads only hide it.",
		Seen: Report{"Valkey", "https://github.com/valkey-io/valkey/issues/4732"},
		Edits: []Edit{
			before("internal/data/sm/run.go", settleKey, `
				switch s.Name {
				case "hget", "hgetall", "hlen", "hpttl", "sismember", "smembers", "scard", "spttl":
					continue
				case "hpersist", "hpexpire", "spersist", "spexpire", "spexpireat":
					view := keyspace.View{Store: r.store}
					if deadline := view.Get(k).Deadline; deadline == keyspace.Never || deadline > r.now {
						continue
					}
				}`),
			after("internal/data/sm/element_deadlines.go", "condition option, life lifetime) error {\n", `
				defer func(at int64) { c.view.At = at }(c.view.At)
				c.view.At = 0`),
		},
	},
	{
		Name:  "own clock trusted",
		Quick: true,
		Does:  "A node stamps with its own clock, whatever the majority says.",
		Edits: []Edit{
			replace("internal/cluster/clock/clock.go", "Agreed{Known: true, Offset: offset}", "Agreed{Known: true, Offset: own.offset + 0*offset}"),
		},
	},
	{
		Name:  "time never agreed",
		Quick: true,
		Does:  "The clocks' agreement is ignored, so every group runs on from its last stamp.",
		Edits: []Edit{replace("internal/cluster/clock/clock.go", "	if agreement {\n", "if agreement = false; agreement {\n")},
	},
}

package mutants

var transactionBugs = []Mutant{
	{
		Name:  "prepare accepted after its abort",
		Quick: true,
		Does:  "An abort leaves no fence, so a delayed open makes the record again.",
		Seen:  Report{"TiKV", "https://github.com/tikv/tikv/issues/921"},
		Edits: []Edit{remove("internal/data/txn/participant.go", "		p.Store.RaiseFence(a.Anchor, a.Stamp)\n")},
	},
	{
		Name:  "abort after an unknown commit",
		Quick: true,
		Does:  "A coordinator that gets no answer to its decision unlocks the other shards without asking.",
		Seen:  Report{"TiDB", "https://github.com/pingcap/tidb/pull/3420"},
		Edits: []Edit{replace("internal/data/txn/coordinator.go", "if a.doubtful != nil {", "if false {")},
	},
	{
		Name:  "dead coordinator's locks stay",
		Quick: true,
		Does:  "An undecided attempt counts as alive for ever.",
		Seen:  Report{"Atomix", "https://github.com/atomix/atomix/issues/360"},
		Edits: []Edit{replace("internal/data/txn/participant.go", "ok && p.Store.Now() < d.Until", "ok && (!d.Committed || p.Store.Now() < d.Until)")},
	},
	{
		Name:  "read passes a prepared write",
		Quick: true,
		Does:  "A read of a locked key does not wait.",
		Seen:  Report{"Citus", "https://github.com/citusdata/citus/issues/3780"},
		Edits: []Edit{replace("internal/data/sm/admit.go", "l.Held() && (!passesLocks || l.HalfDone()", "l.Held() && (r.logged || l.HalfDone()")},
	},
	{
		Name:  "late decision hits the next transaction",
		Quick: true,
		Does:  "A commit's edits apply under any later lock of the same node.",
		Seen:  Report{"Kafka", "https://jepsen.io/analyses/bufstream-0.1.0"},
		Edits: []Edit{
			replace("internal/data/txn/participant.go", "		l := p.Store.LockOn(e.Key)\n", `
				l, o := p.Store.LockOn(e.Key), *o
				if l.Holder.Origin == o.claim.Origin && l.Holder.Stamp > o.claim.Stamp && e.Writes() {
					o.claim = l.Holder
				}
			`),
		},
	},
	{
		Name:  "read across shards not checked",
		Does:  "A request that takes no locks does not read the versions a second time.",
		Edits: []Edit{remove("internal/data/txn/coordinator.go", "		err = e.validate()\n")},
	},
}

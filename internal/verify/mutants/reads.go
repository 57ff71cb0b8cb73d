package mutants

const readIndex = "	r.raft.ReadIndex(rd.context)\n"

var readBugs = []Mutant{
	{
		Name: "leader reads without a quorum",
		Does: "A leader in office confirms its own reads. Followers still ask properly.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/741"},
		Edits: []Edit{
			replace("internal/cluster/consensus/reading.go", readIndex, `
				if r.inOffice() {
					rd.confirmed, rd.index, rd.term = true, r.hard.GetCommit(), r.hard.GetTerm()
				} else {
					r.raft.ReadIndex(rd.context)
				}
			`),
		},
	},
	{
		Name:  "read ahead of the apply",
		Quick: true,
		Does:  "A confirmed read does not wait for its index to be applied.",
		Seen:  Report{"Consul", "https://github.com/hashicorp/consul/issues/2644"},
		Edits: []Edit{remove("internal/cluster/consensus/reading.go", " || r.state.applied.Index < rd.index")},
	},
	{
		Name: "read confirmed by an earlier round",
		Does: "A new read takes the context of one that still waits, so the answer to that one confirms both.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/20418"},
		Edits: []Edit{
			before("internal/cluster/consensus/reading.go", "	r.reads = append(r.reads, rd)\n", `
				if i := slices.IndexFunc(r.reads, func(rd *read) bool { return !rd.confirmed }); i >= 0 {
					rd.context = r.reads[i].context
				}`),
		},
	},
	{
		Name: "new leader reads from an old commit index",
		Does: "A leader that has committed nothing in its term serves reads from the commit index that it inherited.",
		Seen: Report{"TiKV", "https://github.com/tikv/tikv/pull/6340"},
		Edits: []Edit{
			replace("internal/cluster/consensus/reading.go", readIndex, `
				if r.leading() && !r.inOffice() && rd.batch.Node != 0 {
					rd.confirmed, rd.index = true, r.hard.GetCommit()
				} else {
					r.raft.ReadIndex(rd.context)
				}
			`),
		},
	},
	{
		Name:  "any replica reads by itself",
		Quick: true,
		Does:  "No read asks for the leader's commit index.",
		Edits: []Edit{replace("internal/cluster/consensus/reading.go", readIndex, "rd.confirmed = true\n")},
	},
	{
		Name: "stale read by the node's own clock",
		Does: "A stale read hides what has expired by the wall clock of the replica's node.",
		Edits: []Edit{
			after("internal/cluster/consensus/host.go", "type HostConfig struct {\n", "World loop.World"),
			after("internal/core/wiring.go", "		Host: consensus.HostConfig{\n", "World: n.cfg.World,"),
			replace("internal/cluster/consensus/reading.go", "r.answer(b, r.state.time)", "r.answer(b, max(r.state.time, r.World.Wall().UnixMilli()))"),
			replace("internal/data/sm/run.go", "view.At, view.Tentative = r.store.Now(), false", "view.Tentative = false"),
		},
	},
	{
		Name: "stale read sees half a commit",
		Does: "A stale read of several keys passes their locks, though a commit may reach them in several entries.",
		Edits: []Edit{
			replace("internal/data/sm/admit.go", "passesLocks := stale && q.flags&flagTransaction == 0 && !q.steps[0].hasSeveralKeys()", "passesLocks := stale"),
		},
	},
}

package mutants

var memberBugs = []Mutant{
	{
		Name: "second cluster founded over the first",
		Does: "A blank first founder counts founders that have a cluster already among those willing to found one.",
		Seen: Report{"hashicorp/raft", "https://github.com/hashicorp/raft/issues/122"},
		Edits: []Edit{
			before("internal/cluster/founding/protocol.go", "	case m.Map != nil:\n", `
				case m.Map != nil && p.mayFound() && p.Plan.Founders[0].Name == p.Plan.Name && p.isOtherFounder(m.Name):
					p.willing[m.Name] = m.Join
					p.maybeFound()`),
		},
	},
	{
		Name:  "wiped node votes as its old self",
		Quick: true,
		Does:  "A blank folder takes the place in the map that has its name.",
		Seen:  Report{"NATS", "https://github.com/nats-io/nats-server/pull/7038"},
		Edits: []Edit{replace("internal/cluster/founding/protocol.go", "return n.Store == p.Identity.Store", "return n.Name == p.Plan.Name")},
	},
	{
		Name:  "level raised by the first upgraded node",
		Does:  "The cluster takes the highest of its nodes' levels, not the lowest.",
		Edits: []Edit{replace("internal/cluster/layout/level.go", "n.Level < common", "n.Level > common")},
	},
	{
		Name: "removed leader goes on leading",
		Does: "A leader removes itself without handing over, and does not step down.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/11038"},
		Edits: []Edit{
			replace("internal/cluster/consensus/reshaping.go", "r.nextStep(); loser == r.ID {", "r.nextStep(); loser == r.ID && false {"),
			remove("internal/cluster/consensus/replica.go", "		StepDownOnRemoval:         true,\n"),
		},
	},
	{
		Name: "dropped proposal waited for",
		Does: "Batches that Raft drops during a hand-over leave the queue but count as logged, so their copies are ignored.",
		Seen: Report{"TiKV", "https://github.com/tikv/tikv/pull/1315"},
		Edits: []Edit{
			remove("internal/cluster/consensus/proposing.go", "		return // leadership is changing hands; if it stays here, so does the queue\n"),
		},
	},
	{
		Name:  "data race in a change of members",
		Seen:  Report{"RedisRaft", "https://github.com/RedisLabs/redisraft/commit/d7b932c99447d8ca81c3ecd234b837acee8dcc36"},
		Apart: "It needs threads and the race detector. The simulator runs one event at a time, and has no transport.",
	},
	{
		Name:  "leader stays with a hung disk",
		Quick: true,
		Does:  "A leader whose writes never finish does not hand over.",
		Edits: []Edit{replace("internal/cluster/consensus/election.go", "r.host.retiring || r.diskStalled()", "r.host.retiring")},
	},
	{
		Name:  "replica deleted too soon",
		Quick: true,
		Does:  "A replica's data goes as soon as its removal is applied, before the others have logged that it is committed.",
		Edits: []Edit{
			replace("internal/cluster/consensus/members.go", "		return false\n	}\n	return true\n", "return false\n}\nif m.reached() {\nm.settled = m.epoch\n}\nreturn true\n"),
			replace("internal/cluster/consensus/swapping.go", "m.swap.out), swap{}\n", "m.swap.out), swap{}\nif sameIDs(m.voters, m.target) {\nm.settled = m.epoch\n}\n"),
		},
	},
	{
		Name:  "no way round a missing link",
		Does:  "A node sends batches straight to a leader that it cannot reach.",
		Edits: []Edit{replace("internal/cluster/wire/peers.go", "case peer.Via != 0 &&", "case peer.Via != 0 && peer.Reachable &&")},
	},
}

package mutants

var logBugs = []Mutant{
	{
		Name:  "answer before the sync",
		Quick: true,
		Does:  "The journal calls a write durable as soon as it is queued.",
		Seen:  Report{"etcd", "https://github.com/etcd-io/etcd/issues/14370"},
		Edits: []Edit{
			replace("internal/storage/journal/journal.go", "j.waiters = append(j.waiters, waiter{caller, done})", "caller.Post(done)"),
		},
	},
	{
		Name: "new segment's name not synced",
		Does: "A rollover syncs its files, but never the folder.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/6368"},
		Edits: []Edit{
			remove("internal/storage/wal/wal.go", "	if err := l.fs.SyncDir(); err != nil {\n		return err\n	}\n"),
			replace("internal/storage/wal/wal.go", "return writeManifest(l.fs, l.segments)", "return writeManifest(noSyncDir{l.fs}, l.segments)"),
			before("internal/storage/wal/wal.go", "func damaged(", "type noSyncDir struct{ vfs.FS }\nfunc (noSyncDir) SyncDir() error { return nil }"),
		},
	},
	{
		Name: "torn tail taken for damage",
		Does: "Recovery refuses a log whose last record is there only in part.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/5230"},
		Edits: []Edit{
			replace("internal/storage/wal/segment.go", "position := s.position + 1;", "position := s.position;"),
			replace("internal/storage/wal/segment.go", "h.start > s.position", "h.start >= s.position"),
		},
	},
	{
		Name: "replay brings back a cut tail",
		Does: "Replay lets a record shorten the log only if it has entries above the last snapshot.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/22442"},
		Edits: []Edit{
			before("internal/storage/wal/recover.go", "	var tail []byte\n", `
				bases := map[uint64]uint64{}
				for _, s := range l.segments {
					if _, err := l.replay(&s, s.number == l.active().number, func(c change) { bases[c.replica] = c.base.Index }); err != nil {
						return nil, err
					}
				}`),
			replace("internal/storage/wal/recover.go", "func(c change) { l.apply(c, s.number) }", `func(c change) {
				r := l.replicas[c.replica]
				if r != nil && c.summary != forgotten && c.first+uint64(len(c.entries)) <= bases[c.replica]+1 {
					c.last = max(c.last, r.last)
				}
				l.apply(c, s.number)
			}`),
		},
	},
	{
		Name: "failed sync tried again",
		Does: "The log repeats a sync that failed, and believes the second.",
		Seen: Report{"CockroachDB", "https://github.com/cockroachdb/cockroach/pull/37102"},
		Edits: []Edit{
			before("internal/storage/wal/wal.go", "	return l.file.Sync()\n", "if l.file.Sync() == nil {\nreturn nil\n}"),
		},
	},
	{
		Name:  "votes asked for before the term is synced",
		Does:  "A candidate's messages do not wait for its own term and vote to reach the disk.",
		Edits: []Edit{replace("internal/cluster/consensus/persisting.go", "if w := r.unsyncedVote; w != nil {", "if w := r.unsyncedVote; false {")},
	},
	{
		Name: "recovery trusts the page cache",
		Does: "Recovery syncs the last record without writing it again, though its own sync may have failed.",
		Edits: []Edit{
			replace("internal/storage/wal/recover.go", "_, err = file.WriteAt(frameRecord(bytes.Clone(last), s.number, start), int64(start)*sectorSize)",
				"_, _ = bytes.Clone(last), start"),
		},
	},
}

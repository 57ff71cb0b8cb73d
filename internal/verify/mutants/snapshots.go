package mutants

var snapshotBugs = []Mutant{
	{
		Name: "applied index saved apart from the data",
		Does: "The job that writes a snapshot reads the applied index when it starts, a moment after the rows were captured.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/13766"},
		Edits: []Edit{
			before("internal/cluster/consensus/compacting.go", "		bytes, err = saveView(", "v.applied = r.state.applied"),
		},
	},
	{
		Name: "commit index saved before the snapshot",
		Does: "The log syncs the hard state that comes with a received snapshot, and only then the snapshot's place.",
		Seen: Report{"etcd", "https://github.com/etcd-io/etcd/issues/10219"},
		Edits: []Edit{
			before("internal/storage/wal/wal.go", "			c, err := l.resolve(update)\n", `
				if update.Installed != nil && update.Installed.Index > 1 {
					hard, _ := l.resolve(Update{Replica: update.Replica, HardState: update.HardState})
					l.addToRecord(hard)
					if err := l.commitRecord(); err != nil {
						return err
					}
					if err := l.beginRecord(); err != nil {
						return err
					}
				}`),
		},
	},
	{
		Name:  "table left out of snapshots",
		Quick: true,
		Does:  "Snapshots omit the sessions.",
		Seen:  Report{"Nomad", "https://github.com/hashicorp/nomad/issues/7544"},
		Edits: []Edit{remove("internal/cluster/consensus/view.go", "sessions: s.sessions.clone(), ")},
	},
	{
		Name: "index from a snapshot that was never loaded",
		Does: "A restart loads the snapshot that the log names, but takes its index from a received one that was stored and not yet installed.",
		Seen: Report{"rqlite", "https://github.com/rqlite/rqlite/issues/2747"},
		Edits: []Edit{
			before("internal/storage/snapshot/store.go", "// Remove removes a file", `
				func (s *Store) Newest(newest ID) ID {
					names, _ := s.fs.List()
					for _, name := range names {
						if id, ok := parseName(name); ok && id.Replica == newest.Replica && id.Index > newest.Index {
							newest = id
						}
					}
					return newest
				}`),
			after("internal/cluster/consensus/stored.go", "				err = s.load(ctx, chain)\n", `
				if newest := f.Files.Newest(wholeFile(a.ID, chain.Index())); newest.Index > chain.Index()+uint64(len(s.log.Entries)) {
					if other, err := f.Files.OpenChain(newest.Replica, newest.Index); err == nil {
						s.state.summary, _ = decodeSummary(other.Meta())
						s.base.Position = s.state.applied
					}
				}`),
		},
	},
	{
		Name:  "bbolt's bytes used after their transaction",
		Seen:  Report{"etcd", "https://github.com/etcd-io/etcd/pull/13505"},
		Apart: "It needs a real memory map. The simulator puts a fake in place of bbolt.",
	},
	{
		Name:  "old snapshot removed too soon",
		Quick: true,
		Does:  "The last snapshot is removed before the log names the new one.",
		Edits: []Edit{
			replace("internal/cluster/consensus/compacting.go", "r.write(wal.Update{Compacted: &next.Position}, func() { r.baseSynced(next.Index, previous) })",
				"r.letGo(previous); r.write(wal.Update{Compacted: &next.Position}, func() { r.baseSynced(next.Index, base{}) })"),
		},
	},
	{
		Name:  "snapshot's name not synced",
		Does:  "A snapshot is renamed into place with no sync of the folder.",
		Edits: []Edit{replace("internal/storage/snapshot/writer.go", "return w.store.fs.SyncDir()", "return nil")},
	},
}

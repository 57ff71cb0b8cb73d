package wire

// ReplicaStatus is what a replica says of itself and its group.
type ReplicaStatus struct {
	Group   GroupID
	Voters  []NodeID
	Leader  NodeID // zero when unknown
	Term    uint64
	Commit  uint64
	Applied uint64
	// Snapshot is the index of the snapshot that the log on disk builds on.
	Snapshot uint64
	Bytes    int64
	// DivergedAt is the first index at which the state differed from a leader's.
	DivergedAt uint64
	// AheadOfClocks says that the group's time is later than agreed time by more
	// than the allowed skew.
	AheadOfClocks bool
	DiskStalled   bool
}

package wire

import "github.com/patchouli/patchouli/internal/base/codec"

// Standing is what a replica tells its own node's router.
type Standing struct {
	Leader NodeID // zero when unknown
	Term   uint64
	// Voter says that the replica is one. Current says that it is a voter or a copy, and has
	// caught up with a leader since it started, and so is fit to answer reads.
	Voter, Current bool
}

// A Claim answers a LeaderQuestion, or a batch that went to the wrong node.
type Claim struct {
	Leading bool
	Term    uint64
}

// Append encodes the claim.
func (c Claim) Append(dst []byte) []byte {
	return codec.AppendUvarints(codec.AppendBool(dst, c.Leading), c.Term)
}

// ReadClaim decodes a claim.
func ReadClaim(r *codec.Reader) Claim { return Claim{Leading: r.Bool(), Term: r.Uvarint()} }

// ReplicaStatus is what a replica says of itself and its group.
type ReplicaStatus struct {
	Group GroupID
	Standing
	// InOffice says that the replica leads, and has applied all of earlier terms.
	InOffice bool
	// Members is known only in office.
	Members []MemberStatus
	// Settled is the last epoch of membership that the group has reached.
	Settled uint64
	Commit  uint64
	Applied uint64
	// Snapshot is the index of the snapshot that the log on disk builds on.
	Snapshot uint64
	Bytes    int64
	// DivergedAt is the first index at which the state differed from a leader's.
	DivergedAt uint64
	// OnItsOwnTime says that agreed time is unknown, or trails the group's by more
	// than the allowed skew.
	OnItsOwnTime bool
	DiskStalled  bool
	Tier         TierStatus
}

// TierStatus says where a replica's rows are. Without a memory budget it has only the files.
type TierStatus struct {
	// Budget is the replica's share. Memory is what it uses, the files' indexes included. Of
	// that, Unsaved waits for a file, and Fixed could not be evicted even then.
	Budget, Memory, Unsaved, Fixed int64
	// ColdRows are only on disk, and ColdBytes is about what they would take in memory.
	ColdRows, ColdBytes int64
	Files               int
	FileBytes           int64
	// ColdReads counts the gaps that were fetched and the reads that ran in jobs, since the
	// replica started. CutBytes and MergedBytes count what it has written to files.
	ColdReads             uint64
	CutBytes, MergedBytes uint64
}

// MemberStatus is how many entries a member is behind its leader.
type MemberStatus struct {
	Replica ReplicaID
	Lag     uint64
	Learner bool
	// Current says that the leader reaches it, and that it keeps up.
	Current bool
}

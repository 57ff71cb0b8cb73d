package consensus

import (
	"go.etcd.io/raft/v3/tracker"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A follower within this many entries of the commit index has caught up, however slow it is.
const smallLag = 16

// pacing tells a leader which followers keep up. That goes by time, since a distant one
// is always a round trip behind, which under load is any number of entries.
type pacing struct {
	// pastCommit is what was committed between a half and a whole election timeout
	// ago, and nextPastCommit takes its place. Both are zero early in a term.
	pastCommit, nextPastCommit uint64
}

func (r *replica) tickPacing() {
	if r.inOffice() && r.host.ticks%max(r.Tuning.ElectionTicks/2, 1) == 0 {
		r.pastCommit, r.nextPastCommit = r.nextPastCommit, r.hard.GetCommit()
	}
}

func (r *replica) keepsUp(id wire.ReplicaID, pr tracker.Progress) bool {
	return id == r.ID || r.reachable(id) && pr.State == tracker.StateReplicate &&
		(pr.Match+smallLag >= r.hard.GetCommit() || r.pastCommit > 0 && pr.Match >= r.pastCommit)
}

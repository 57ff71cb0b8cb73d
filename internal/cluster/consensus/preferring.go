package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// steadyTimeouts is for how many election timeouts a preferred voter must keep up
	// before it is offered the office.
	steadyTimeouts = 4
	// maxDoublings bounds how often offers that came to nothing double that wait.
	maxDoublings = 4
)

// preferring keeps the office among the assignment's preferred replicas. It needs only
// the map that the node has, and so works without the controller.
type preferring struct {
	// lastLeader is the one whose silence began the present election.
	lastLeader wire.ReplicaID
	// steadyTicks is for how long a leader has had a preferred voter that keeps up.
	steadyTicks int
	// offers counts the recent ones. It outlasts a term, so that an heir that keeps
	// losing the office gets it ever less often, until calmTicks have passed without one.
	offers, calmTicks int
}

func (r *replica) prefers(id wire.ReplicaID) bool { return slices.Contains(r.Preferred, id) }

// deference is how many ticks the replica adds to its wait for a leader.
func (r *replica) deference() int {
	mayWin := func(id wire.ReplicaID) bool {
		return id != r.lastLeader && r.state.members.votes(id) && r.reachable(id)
	}
	switch {
	case r.prefers(r.ID):
		return 1 // or the others might not have given up on the leader yet, and refuse
	case slices.ContainsFunc(r.Preferred, mayWin):
		return r.Tuning.ElectionTicks + 1
	}
	return 0
}

func (r *replica) tickPreferring() {
	steady := steadyTimeouts * r.Tuning.ElectionTicks
	if r.offers > 0 {
		if r.calmTicks++; r.calmTicks > 2*steady<<maxDoublings {
			r.offers = 0
		}
	}
	heirs := r.preferredHeirs()
	if len(heirs) == 0 {
		r.steadyTicks = 0
		return
	}
	r.wake() // or it would be slow to notice that the heir has gone again
	if r.steadyTicks++; r.steadyTicks < steady<<r.offers {
		return
	}
	if r.offerOffice(func(id wire.ReplicaID) bool { return slices.Contains(heirs, id) }) {
		r.Loop.Reach(probe.HandedBack)
		r.steadyTicks, r.calmTicks, r.offers = 0, 0, min(r.offers+1, maxDoublings)
	}
}

// preferredHeirs returns those that this replica should hand the office back to.
func (r *replica) preferredHeirs() (heirs []wire.ReplicaID) {
	if len(r.Preferred) == 0 || !r.inOffice() || r.prefers(r.ID) || r.Lead != 0 {
		return nil
	}
	r.raft.WithProgress(func(raftID uint64, _ raft.ProgressType, pr tracker.Progress) {
		if id := wire.ReplicaID(raftID); r.prefers(id) && !pr.IsLearner && r.keepsUp(id, pr) {
			heirs = append(heirs, id)
		}
	})
	return heirs
}

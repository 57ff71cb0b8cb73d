package consensus

import (
	"maps"
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// resting makes an idle group cost a few bytes. Its leader stops ticking Raft, and
// is only named in the one beat that its worker sends to each node. A follower that
// agrees with the beat restarts its election timer and says nothing; any other wakes
// the leader. Followers keep no state for this, so nothing can leave one asleep.
type resting struct {
	idleTicks int
}

func (r *replica) wake() { r.idleTicks = 0 }

func (r *replica) atRest() bool { return r.leading() && r.idleTicks >= r.Tuning.ElectionTicks }

// tickResting reports whether the leader may skip this tick. A resting leader hears
// from no follower, so it relies on its node to notice that a majority is gone.
func (r *replica) tickResting() bool {
	m := r.state.members
	if r.state.applied.Index < r.lastIndex() || m.settled < m.epoch || len(r.outgoing) > 0 || r.unfit() || !r.hasLiveMajority(m.voters) {
		r.wake()
		return false
	}
	// Only ticks end an offer of the office that is not taken, and until then Raft drops all proposals.
	if !r.atRest() && r.raft.BasicStatus().LeadTransferee != raft.None {
		r.wake()
		return false
	}
	r.idleTicks = min(r.idleTicks+1, r.Tuning.ElectionTicks)
	return r.atRest()
}

func (h *Host) sendBeats() {
	beats := map[wire.NodeID][]byte{}
	for _, r := range h.replicas {
		if !r.atRest() {
			continue
		}
		for _, ids := range [...][]wire.ReplicaID{r.state.members.voters, r.state.members.learners} {
			for _, id := range ids {
				if id != r.ID {
					beats[id.Node()] = codec.AppendUvarints(beats[id.Node()], uint64(r.Group), r.hard.GetTerm(), r.hard.GetCommit())
				}
			}
		}
	}
	if len(beats) == 0 {
		return
	}
	for _, node := range slices.Sorted(maps.Keys(beats)) {
		h.cfg.Peers.Tell(wire.Beat, node, 0, beats[node])
	}
}

// receiveBeats takes what is its own of a frame that every worker is shown.
func (h *Host) receiveBeats(from wire.NodeID, body []byte) {
	for in := codec.NewReader(body); in.Len() > 0; {
		group, term, commit := wire.GroupID(in.Uvarint()), in.Uvarint(), in.Uvarint()
		r := h.byGroup[group]
		if r == nil || in.Err() != nil {
			continue
		}
		following := r.leader.Node() == from && r.hard.GetTerm() == term
		if following {
			r.silentTicks = 0
		}
		if !following || r.hard.GetCommit() != commit {
			r.Loop.Reach(probe.LeaderWoken)
			h.cfg.Peers.Tell(wire.Wake, from, group, nil)
		}
	}
}

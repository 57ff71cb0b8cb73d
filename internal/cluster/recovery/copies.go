package recovery

import (
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/raftnode"
)

// A Copy is a surviving replica, with a vote or without.
type Copy struct {
	consensus.Holding
	Title handoff.Title
}

// A store is the machine of a shard that holds keys.
type store interface {
	Participant() txn.Participant
	AllowancesSerial() uint64
}

// Describe returns the copy whose state is a machine.
func Describe(h consensus.Holding, machine raftnode.StateMachine) Copy {
	c := Copy{Holding: h}
	if s, ok := machine.(store); ok {
		c.Title = s.Participant().Shard.Title()
	} else if h.Group != layout.Controller {
		c.Title.Served = slots.Set{slots.All}
	}
	return c
}

func (c Copy) isEmpty() bool { return c.Applied.Index == 0 }

func (c Copy) last() wal.Position {
	if len(c.Tail) == 0 {
		return c.Applied
	}
	return c.Tail[len(c.Tail)-1]
}

// holds reports whether the log has an entry that is committed.
func (c Copy) holds(p wal.Position) bool {
	i := slices.IndexFunc(c.Tail, func(end wal.Position) bool { return end.Index >= p.Index })
	return p.Index <= c.Applied.Index || i >= 0 && c.Tail[i].Term == p.Term
}

// byRecency is the order of Raft's elections.
func byRecency(a, b Copy) int {
	return cmp.Or(cmp.Compare(a.last().Term, b.last().Term), cmp.Compare(a.last().Index, b.last().Index), cmp.Compare(b.Replica, a.Replica))
}

// remnant is the copies of one group that have a state, the most recent last.
type remnant []Copy

func remnantsOf(copies []Copy) map[wire.GroupID]remnant {
	remnants := map[wire.GroupID]remnant{}
	for _, c := range slices.SortedFunc(slices.Values(copies), byRecency) {
		if !c.isEmpty() {
			remnants[c.Group] = append(remnants[c.Group], c)
		}
	}
	return remnants
}

// intact reports whether a majority has survived, so that the most recent log has all that
// was ever committed. It goes by the voters in that log, since the map may be out of date.
// Should that be no voter's, it must also be a majority as the most recent voter sees it.
func (r remnant) intact() bool {
	for _, c := range slices.Backward(r) {
		if slices.ContainsFunc(c.Electorates, r.lacksMajorityOf) {
			return false
		}
		if slices.Contains(c.Electorates[len(c.Electorates)-1], c.Replica) {
			return true
		}
	}
	return false
}

func (r remnant) lacksMajorityOf(voters []wire.ReplicaID) bool {
	present := 0
	for _, c := range r {
		if slices.Contains(voters, c.Replica) {
			present++
		}
	}
	return present <= len(voters)/2
}

// furthest returns the copy that has applied the most.
func (r remnant) furthest() Copy {
	return slices.MaxFunc(r, func(a, b Copy) int { return cmp.Compare(a.Applied.Index, b.Applied.Index) })
}

// source returns the most recent copy that holds an entry which is known to be committed.
// Among a minority, the most recent of all may be a deposed leader's that does not.
func (r remnant) source(floor wal.Position) Copy {
	for _, c := range slices.Backward(r) {
		if c.holds(floor) {
			return c
		}
	}
	return r[len(r)-1]
}

package consensus

import (
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/rows"
	"github.com/patchouli/patchouli/internal/storage/tiered"
)

// budgeting keeps a tiered replica to its share of the node's memory.
type budgeting struct {
	budget int64
	// missed is about how many bytes came from the disk lately, as of the tree's count of
	// admitted rows.
	missed   int64
	admitted uint64
	// counted holds the status's counters, less what the present tree counts itself.
	counted wire.TierStatus
}

// tier has a new state keep to a budget, if there is one and its machine can.
func (s *state) tier(budget int64, t tuning.Tuning) *state {
	if m, ok := s.machine.(tiered.Machine); ok && budget > 0 {
		s.tiered, s.tree = m, m.Tree()
		s.tree.Tier(budget, rows.Grain{Rows: t.GapRows, Bytes: t.GapBytes, Section: m.Section})
	}
	return s
}

// wholeBytes is about what a tiered state would take if none of its rows were cold.
func (s *state) wholeBytes() int64 {
	u := s.tree.Usage()
	return u.Total() + u.Cold
}

func (r *replica) isTiered() bool { return r.state.tiered != nil }

// Need returns what the replicas ask of the node's budget. Call it at a steady interval,
// since each call also ages their misses.
func (h *Host) Need() (sum tiered.Need) {
	for _, r := range h.replicas {
		if r.isTiered() {
			r.countMisses()
			sum = sum.Plus(r.need())
		}
	}
	return sum
}

// SetBudget changes a budget that the Host was given, and divides it among the replicas.
func (h *Host) SetBudget(bytes int64) {
	h.cfg.Budget = bytes
	var sharers []*replica
	var needs []tiered.Need
	for _, r := range h.replicas {
		if r.isTiered() {
			sharers, needs = append(sharers, r), append(needs, r.need())
		}
	}
	for i, share := range tiered.Divide(bytes, needs) {
		sharers[i].setBudget(share)
	}
}

func (r *replica) countMisses() {
	const memory = 32 // calls
	tree := r.state.tree
	admitted, rowSize := tree.Stats().Admitted, r.state.wholeBytes()/int64(tree.Len()+1)
	r.missed = r.missed*(memory-1)/memory + int64(admitted-r.admitted)*rowSize
	r.admitted = admitted
}

// need grows with a snapshot that is being received, so that there is a share for it.
func (r *replica) need() tiered.Need {
	bytes := 1 + r.state.wholeBytes() + r.base.chain.Memory()
	if r.incoming != nil {
		bytes = max(bytes, r.incoming.received)
	}
	return tiered.Need{Bytes: bytes, Missed: r.missed, Stuck: r.state.tree.Usage().Stuck() + r.base.chain.Memory()}
}

func (r *replica) setBudget(share int64) {
	r.budget = share
	rest := max(share-r.base.chain.Memory(), 1)
	if r.state.tree.SetBudget(rest); r.state.tree.Usage().Total() > rest {
		r.advance.Pull()
	}
}

// trim evicts a little, and yields to the loop before the next step.
func (r *replica) trim() {
	if r.state.tree.Trim() {
		r.advance.Pull()
	}
}

// changesAllowed is how much memory changes take before they are cut. Twice as much may gather
// while the last cut is written, so what cannot be evicted stays within half of the budget.
func (r *replica) changesAllowed() int64 { return max(r.budget/8, r.host.share(r.Tuning.LeastCut)) }

// changesFull reports whether the state must stay as it is until its changes have been cut.
func (r *replica) changesFull() bool {
	return r.isTiered() && r.state.applied.Index > r.base.Index && r.state.tree.Usage().Changes >= 2*r.changesAllowed()
}

func (r *replica) tierStatus() wire.TierStatus {
	if !r.isTiered() {
		return wire.TierStatus{Files: len(r.base.closed), FileBytes: r.base.bytes}
	}
	s, tree, files := r.counted, r.state.tree, r.base.chain
	u := tree.Usage()
	s.Budget, s.Memory, s.Unsaved, s.Fixed = r.budget, u.Total()+files.Memory(), u.Changes+u.Saving, u.Index+files.Memory()
	s.ColdRows, s.ColdBytes, s.Files, s.FileBytes = int64(tree.Cold()), u.Cold, len(files), files.Bytes()
	spoolFiles, spoolBytes := r.spool.size()
	s.Files, s.FileBytes = s.Files+spoolFiles, s.FileBytes+spoolBytes
	s.ColdReads += tree.Stats().Fetched
	return s
}

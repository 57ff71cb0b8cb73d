package core

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/consensus"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/storage/tiered"
)

// budgetInterval is how often the memory budget is divided anew.
const budgetInterval = 250 * time.Millisecond

// firstBudget is the share of some of a node's replicas before their needs are known.
func (n *Node) firstBudget(some int, all []consensus.Assignment) int64 {
	if n.cfg.MemoryBudget == 0 {
		return 0
	}
	return max(n.cfg.MemoryBudget/int64(max(countShards(all), 1))*int64(some), 1)
}

func countShards(assigned []consensus.Assignment) (count int) {
	for _, a := range assigned {
		if a.Group != layout.Controller {
			count++
		}
	}
	return count
}

// shareBudget keeps dividing the budget among the workers, by the needs that they last gave.
// So one that is busy holds up no other.
func (n *Node) shareBudget() {
	needs := make([]tiered.Need, len(n.workers))
	ask := func(i int, w *worker) {
		need := w.steward.Replicas.Need()
		n.supervisor.Post(func() { needs[i] = need })
	}
	for i, w := range n.workers {
		w.loop.Post(func() { ask(i, w) })
	}
	loop.Every(n.supervisor, budgetInterval, func() {
		for i, share := range tiered.Divide(n.cfg.MemoryBudget, needs) {
			w := n.workers[i]
			w.loop.Post(func() {
				w.steward.Replicas.SetBudget(share)
				ask(i, w)
			})
		}
	})
}

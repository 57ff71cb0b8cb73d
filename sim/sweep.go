package sim

import (
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/raftnode"
)

// slowSweep makes half of all seeds sweep late, and only a few items with each entry. At the real
// pace, no command of so small a workload would meet what has expired and is still there.
func (s *storeSubject) slowSweep(shard raftnode.StateMachine) raftnode.StateMachine {
	if d := newDice(s.scenario.seed, "sweep", 0); d.percent(50) {
		shard.(*steward.Store).Participant().Store.Pace = keyspace.Pace{
			Expiry: oneOf[keyspace.Budget](d, 1, 8), Reclaim: oneOf[keyspace.Budget](d, 2, 8), Lag: oneOf[int64](d, 0, 2000, 10_000),
		}
	}
	return shard
}

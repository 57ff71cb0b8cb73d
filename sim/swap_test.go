package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// A power cut may take from the heir both the news that the swap has ended and an entry
// that it had sent on. The old voter then has the longer log, and no right to campaign.
func TestAnHeirThatForgetsTheEndOfASwapIsElected(t *testing.T) {
	for round := range 8 {
		c := calm(t, 2, 0)
		c.scenario.settings.Replicas, c.scenario.syncTime = 1, 20*time.Millisecond
		c.settle(t)
		old, _ := c.office()
		heir := c.machines[1-old.index]
		for range round { // so that the last one has other luck in each round
			heir.crash(true)
			heir.boot()
			c.runFor(2 * time.Second)
		}
		demoted := func() bool {
			return slices.ContainsFunc(old.status().Replicas, func(r wire.ReplicaStatus) bool { return r.Group == 1 && !r.Voter })
		}
		c.operator().change(shardctl.Change{Kind: shardctl.DrainNode, Node: old.name})
		for end := c.now + 5*time.Second; !demoted(); c.runFor(time.Millisecond) {
			if c.now > end {
				t.Fatal("the vote did not change hands")
			}
		}
		c.scenario.syncTime = time.Second
		c.runFor(100 * time.Millisecond)
		heir.crash(true)
		c.scenario.syncTime = time.Millisecond
		heir.boot()
		c.runFor(5 * time.Second)
		if leader, _ := c.office(); leader != heir || c.failure != nil {
			t.Errorf("round %d: the heir does not lead (%v)", round, c.failure)
		}
	}
}

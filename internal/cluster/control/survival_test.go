package control

import (
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// drawReports gives each group a leader's account in which some voters lag, and other
// nodes learn or have just been given a vote.
func drawReports(t *rapid.T, o *Overview) {
	oneIn := rapid.SampledFrom([]int{5, 50, 1000}).Draw(t, "one in")
	rarely := func(label string) bool {
		return rapid.Uint64().Draw(t, label)*0x9e3779b97f4a7c15>>32%uint64(oneIn) == 1
	}
	for _, g := range o.Map.Groups {
		health := o.Groups[g.ID]
		for _, n := range o.Map.Nodes {
			if id := g.ReplicaOn(n.ID); id != 0 {
				health.Report.Lag = append(health.Report.Lag, layout.Lag{Replica: id, Current: !rarely("lags")})
			} else if !n.Router && rapid.IntRange(0, 5).Draw(t, "extra") == 3 {
				health.Report.Lag = append(health.Report.Lag, layout.Lag{Replica: wire.NewReplicaID(n.ID, 0), Learner: !rarely("votes"), Current: true})
			}
		}
		o.Groups[g.ID] = health
	}
}

// stoppedBy returns the groups that would have no majority without the nodes whose bits are set.
func stoppedBy(o *Overview, failed uint) (stopped []int) {
	for _, g := range o.Map.Groups {
		ayes, noes := 0, 0
		for _, member := range o.Groups[g.ID].Report.Lag {
			switch node := member.Replica.Node(); {
			case member.Learner:
			case member.Current && o.Nodes[node].Live && failed>>(node-1)&1 == 0:
				ayes++
			default:
				noes++
			}
		}
		if matters := g.ID == layout.Controller || len(g.Slots) > 0; matters && (ayes <= noes || o.Groups[g.ID].Leader == 0) {
			stopped = append(stopped, int(g.ID))
		}
	}
	return stopped
}

func TestSurvivalAgreesWithTryingEveryFailure(t *testing.T) {
	seen := map[int]int{}
	rapid.Check(t, func(t *rapid.T) {
		o := drawOverview(t, 5, rapid.Bool().Draw(t, "troubled"))
		drawReports(t, o)
		s := o.Survival()
		seen[s.Nodes]++

		fewest, weakestFalls := len(o.Map.Nodes), false
		for failed := range uint(1) << len(o.Map.Nodes) {
			if size := bits.OnesCount(failed); size <= fewest {
				if stopped := stoppedBy(o, failed); len(stopped) > 0 {
					fewest, weakestFalls = size, weakestFalls && size == fewest || slices.Contains(stopped, s.Weakest)
				}
			}
		}
		if s.Nodes != max(fewest-1, 0) || !weakestFalls {
			t.Fatalf("%d nodes can stop a group (the weakest: %v), and the claim is %+v", fewest, weakestFalls, s)
		}
		for _, z := range s.Zones {
			var failed uint
			for i, n := range o.Map.Nodes {
				if n.Zone == z.Zone {
					failed |= 1 << i
				}
			}
			if stopped := stoppedBy(o, failed); z.Survives != (stopped == nil) || !slices.Equal(stopped, slices.Sorted(slices.Values(z.Stops))) {
				t.Fatalf("the zone stops %v, and the claim is %+v", stopped, z)
			}
		}
	})
	if seen[0] == 0 || seen[1]+seen[2] == 0 {
		t.Errorf("the cases were one-sided: %v", seen)
	}
}

func TestSurvivalInSentences(t *testing.T) {
	want := func(c *toy, text string) {
		t.Helper()
		c.run(5 * time.Second)
		if got := strings.Join(c.overview().Survival().Summary, " "); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
	want(newZonedToy(t, "a1 a2 b1 b2 c1", 5), "The cluster survives the loss of any 2 nodes. It survives the loss of any one zone.")
	want(newZonedToy(t, "a1 a2 b1", 3), "The cluster survives the loss of any 1 node. It survives the loss of zone b. "+
		"Losing zone a would stop the controller, shard 1, shard 2 and 4 more.")

	c := newZonedToy(t, "a1 b1 c1 r1", 3)
	c.change(shardctl.Change{Kind: shardctl.StandbyZone, Zone: "r"})
	want(c, "The cluster survives the loss of any 1 node. It survives the loss of any one zone. Zone r has a current copy of every shard and of the controller.")
	c.stop("c1")
	const all = "the controller, shard 1, shard 2 and 4 more"
	degraded := "The loss of one node could stop the cluster: shard 1 has 2 of 3 voters live and caught up. It survives the loss of zone c or zone r. " +
		"Losing zone a would stop " + all + ". Losing zone b would stop " + all + ". "
	want(c, degraded+"Zone r has a current copy of every shard and of the controller.")
	c.stop("r1")
	want(c, degraded+"Zone r has no current copy of "+all+".")
}

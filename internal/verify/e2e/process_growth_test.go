//go:build unix

package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

func TestProcessSplitsOntoAPoolByItselfAndShrinks(t *testing.T) {
	slow(t)
	founders := serveCluster(t, "--capacity", "1GiB")
	a := founders[0]
	stock := stockUp(t, a, someSlots)
	size := a.fullStatus(t).Shards[0].Bytes
	recorded := func(outcome shardctl.SplitOutcome) {
		t.Helper()
		eventually(t, "a split is recorded as "+string(outcome), func() bool {
			return slices.ContainsFunc(a.status().Splits, func(s shardctl.Split) bool { return s.Outcome == outcome })
		})
	}
	a.admin(t, "settings", "--split-size", fmt.Sprint(size*3/4), "--split-pause", "0s", "--split-pool", "big")
	recorded(shardctl.SplitNoRoom)

	a.admit(t, "tiny", "--pool", "big", "--capacity", "1KiB")
	for _, name := range []string{"d", "e", "f"} {
		a.admit(t, name, "--pool", "big", "--capacity", "1GiB")
	}
	recorded(shardctl.SplitStarted)
	a.carryOut(t, "plan", "wait")
	a.hasSlots(t, 8192, 8192)
	stock.audit(t, a)
	var status node.Status
	eventually(t, "the sizes add up", func() bool {
		status = a.fullStatus(t)
		return status.Used == 3*(status.Shards[0].Bytes+status.Shards[1].Bytes) && status.Shards[1].Bytes > size*2/5
	})
	if added := status.Shards[1]; added.Pool != "big" || !slices.Equal(added.Replicas, []string{"d", "e", "f"}) || added.Bytes > size*3/5 {
		t.Fatalf("of %d bytes, the new shard is %+v", size, added)
	}
	if status.Capacity != 6<<30+1<<10 || status.Free != status.Capacity-status.Used || status.Splits[0].Time.Year() < 2020 {
		t.Fatalf("the room is %+v, and the record %+v", status.Room, status.Splits)
	}

	a.admin(t, "settings", "--split-size", "0")
	a.carryOut(t, "shard", "split", "1")
	a.hasSlots(t, 4096, 8192, 4096)
	a.carryOut(t, "shrink", "--keep-nodes", "6")
	if status = a.fullStatus(t); len(status.Nodes) != 6 || len(status.Shards) != 2 {
		t.Fatalf("a shrink left %+v and %+v", status.Nodes, status.Shards)
	}
	stock.audit(t, a)
}

package node_test

import (
	"testing"
	"time"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

func TestANodeWithNoReplicaReportsTheNewLeader(t *testing.T) {
	nodes, configs := startThree(t)
	router := start(t, node.Config{Name: "r", Dir: t.TempDir(), Listen: ":0", Join: statusAt(t, nodes[0]).Nodes[0].Addr, Router: true})
	ctx := within(t, time.Minute)
	must(t, router.WaitReady(ctx))
	carryOut(t, nodes[0], shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: configs[1].Name})
	for leaderAt(t, router) != configs[1].Name {
		if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
			t.Fatalf("it still names %s, and not %s", leaderAt(t, router), configs[1].Name)
		}
	}
}

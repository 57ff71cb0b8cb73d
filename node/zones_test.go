package node_test

import (
	"testing"
	"time"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// A node with no replica of an idle shard has no cause to learn of its new leader.
func TestARouterReportsALeaderThatMovedWithoutIt(t *testing.T) {
	_, configs := startThree(t)
	router := start(t, node.Config{Dir: t.TempDir(), Name: "r", Zone: "edge", Join: configs[0].Cluster[0].Addr, Listen: ":0", Router: true})
	must(t, router.WaitReady(within(t, time.Minute)))
	for _, cfg := range configs[:2] {
		carryOut(t, router, shardctl.Change{Kind: shardctl.TransferLeadership, Shard: 1, Node: cfg.Name})
		if status := statusAt(t, router); !status.Partial && status.Shards[0].Leader != cfg.Name {
			t.Fatalf("the status says that %q leads, after %s took over", status.Shards[0].Leader, cfg.Name)
		}
	}
	_, err := router.Admin().Start(t.Context(), shardctl.Change{Kind: shardctl.SwitchZone, Zone: "edge"})
	wantError(t, err, "node r is a router", node.ErrRefused)
}

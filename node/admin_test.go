package node_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

func carryOut(t *testing.T, n *node.Node, change shardctl.Change) {
	t.Helper()
	plan, err := n.Admin().Start(within(t, time.Minute), change)
	must(t, err)
	plan, err = n.Admin().Wait(within(t, time.Minute), plan.ID)
	if must(t, err); plan.State != shardctl.PlanDone || plan.Skipped > 0 {
		t.Fatal(plan)
	}
}

func statusAt(t *testing.T, n *node.Node) node.Status {
	t.Helper()
	status, err := n.Status(t.Context())
	must(t, err)
	return status
}

func TestAClusterChangesShapeAroundItsData(t *testing.T) {
	const keys = 200
	nodes, configs := startThree(t)
	a, ctx := nodes[1], within(t, 2*time.Minute)
	fill := a.Client().Pipeline()
	for i := range keys {
		fill.Add(a.Client().Atom(fmt.Sprint("k", i)).Set([]byte(fmt.Sprint(i)), time.Hour))
	}
	must(t, fill.Run(ctx))

	_, err := a.Admin().Start(ctx, shardctl.Change{Kind: shardctl.RemoveNode, Node: configs[0].Name})
	wantError(t, err, "short of replicas", node.ErrRefused, client.ErrNotApplied)
	plan, err := a.Admin().DryRun(ctx, shardctl.Change{Kind: shardctl.AddShards, Count: 1})
	if must(t, err); len(plan.Steps) < 2 || len(statusAt(t, a).Shards) != 1 {
		t.Fatalf("a dry run gave %v", plan)
	}

	contact := configs[0].Cluster[0].Addr
	d := start(t, node.Config{Dir: t.TempDir(), Name: "d", Join: contact, Listen: ":0"})
	router := start(t, node.Config{Dir: t.TempDir(), Name: "r", Join: contact, Listen: ":0", Router: true})
	must(t, errors.Join(d.WaitReady(ctx), router.WaitReady(ctx)))
	carryOut(t, router, shardctl.Change{Kind: shardctl.AddShards, Count: 1})
	carryOut(t, router, shardctl.Change{Kind: shardctl.Rebalance, BySize: true})
	carryOut(t, router, shardctl.Change{Kind: shardctl.RemoveNode, Node: configs[0].Name})
	<-nodes[0].Done()
	wantError(t, nodes[0].Err(), "empty data folder", node.ErrRemoved)

	for _, shard := range statusAt(t, router).Shards {
		if !slices.Contains(shard.Replicas, "d") || slices.Contains(shard.Replicas, "r") || shard.Slots == 0 {
			t.Errorf("shard %+v", shard)
		}
	}
	if count, err := router.Client().Len().Run(ctx); err != nil || count != keys {
		t.Fatalf("%d keys, error %v", count, err)
	}
	for i := range keys {
		key := router.Client().Atom(fmt.Sprint("k", i))
		value, err := key.Get().Run(ctx)
		ttl, ttlErr := key.TTL().Run(ctx)
		if err != nil || ttlErr != nil || string(value) != fmt.Sprint(i) || ttl <= 0 || ttl > time.Hour {
			t.Fatalf("key %d has %q (%v), with the TTL %v (%v)", i, value, err, ttl, ttlErr)
		}
	}
}

func TestAMachineOfYourOwnGrowsFromOneNode(t *testing.T) {
	ctx := within(t, time.Minute)
	configs := threeOnLoopback(t.TempDir())
	var replicas []*node.Machine
	for i, cfg := range configs {
		if cfg.Cluster = nil; i > 0 {
			cfg.Join = configs[0].Listener.Addr().String()
		}
		m, err := node.StartMachine(cfg, newTickets)
		must(t, err)
		t.Cleanup(func() { must(t, m.Close()) })
		_, err = m.Apply(ctx, []byte("bakery"))
		must(t, err)
		replicas = append(replicas, m)
	}
	for whole := false; !whole; time.Sleep(10 * time.Millisecond) {
		status, err := replicas[0].Status(ctx)
		must(t, err)
		whole = len(status.Shards[0].Replicas) == 3 && !status.Shards[0].Changing
	}
	must(t, replicas[0].Close())
	if ticket, err := replicas[2].Apply(ctx, []byte("bakery")); err != nil || string(ticket) != "4" {
		t.Fatalf("ticket %q, error %v", ticket, err)
	}
}

// Its name answers again, but a router cannot take the place of the folder that was lost.
func TestAShardThatCountsOnALostFolderIsNotShownAsWhole(t *testing.T) {
	nodes, configs := startThree(t)
	must(t, nodes[2].Close())
	contact := configs[0].Cluster[slices.IndexFunc(configs[0].Cluster, func(m node.Member) bool { return m.Name == configs[0].Name })]
	router := start(t, node.Config{Dir: t.TempDir(), Name: configs[2].Name, Join: contact.Addr, Listen: ":0", Router: true})
	must(t, router.WaitReady(within(t, time.Minute)))
	if status := statusAt(t, router); !status.Shards[0].Changing || !status.Controller.Changing {
		t.Errorf("the shard is %+v, and the controller %+v", status.Shards[0], status.Controller)
	}
}

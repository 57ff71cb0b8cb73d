package node_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

func TestRecoveryRebuildsARunningNodeAndFencesTheRest(t *testing.T) {
	t.Parallel()
	nodes, configs := startThree(t)
	ctx, survivor := within(t, time.Minute), nodes[0]
	admin, greeting := survivor.Admin(), survivor.Client().Atom("greeting")
	must(t, greeting.Set([]byte("hello"), client.Never).Run(ctx))
	_, err := greeting.Get().Run(ctx) // so that its own replica has applied the write
	must(t, err)
	_, err = admin.PreviewRecovery(ctx)
	wantError(t, err, "nothing to recover", node.ErrRefused)

	must(t, nodes[1].Close())
	must(t, nodes[2].Close())
	interrupted := make(chan error, 1)
	go func() { interrupted <- survivor.Client().Atom("late").Set(nil, client.Never).Run(ctx) }()
	preview, err := admin.PreviewRecovery(ctx)
	must(t, err)
	if shard := preview.Groups[1]; len(preview.Lost) != 2 || shard.Loss != node.RecentLoss || shard.Source != configs[0].Name || shard.KeptUntil.IsZero() {
		t.Fatalf("the preview is %+v", preview)
	}
	_, err = admin.Recover(ctx, "another")
	wantError(t, err, "not of the present preview", node.ErrRefused, client.ErrNotApplied)
	for range 2 {
		done, err := admin.Recover(ctx, preview.Confirmation)
		must(t, err)
		if done.Confirmation != preview.Confirmation || done.Groups[1].KeptUntil.Before(preview.Groups[1].KeptUntil) {
			t.Fatalf("the recovery is %+v, after the preview %+v", done, preview)
		}
	}
	wantError(t, <-interrupted, "restarts for a recovery")
	must(t, survivor.WaitReady(ctx))
	if got, err := greeting.Get().Run(ctx); err != nil || string(got) != "hello" {
		t.Fatalf("the key holds %q: %v", got, err)
	}

	old := start(t, configs[1])
	select {
	case <-old.Done():
	case <-ctx.Done():
	}
	wantError(t, old.Err(), "recovered without it", node.ErrFenced)
	_, err = node.Start(configs[1])
	wantError(t, err, "empty data folder", node.ErrFenced)
}

func TestRecoverySwitchesToAStandbyZoneThroughARouter(t *testing.T) {
	t.Parallel()
	ctx, configs := within(t, time.Minute), threeOnLoopback(t.TempDir())
	var voters []*node.Node
	for _, cfg := range configs {
		cfg.Zone = "home"
		voters = append(voters, start(t, cfg))
	}
	join := configs[0].Cluster[0].Addr
	standby := start(t, node.Config{Dir: t.TempDir(), Name: "far", Zone: "away", Listen: ":0", Join: join})
	router := start(t, node.Config{Dir: t.TempDir(), Name: "edge", Router: true, Listen: ":0", Join: join})
	must(t, standby.WaitReady(ctx))
	must(t, router.WaitReady(ctx))
	must(t, router.Client().Atom("greeting").Set([]byte("hello"), client.Never).Run(ctx))
	// The controller refuses until it has heard from the new node.
	for err := node.ErrRefused; err != nil; time.Sleep(50 * time.Millisecond) {
		_, err = router.Admin().Start(ctx, shardctl.Change{Kind: shardctl.StandbyZone, Zone: "away"})
		must(t, ctx.Err())
	}
	for copied := false; !copied; time.Sleep(50 * time.Millisecond) {
		status, err := standby.Status(ctx)
		must(t, err)
		copied = status.Shards[0].Applied > 0
	}
	for _, n := range voters {
		must(t, n.Close())
	}

	preview, err := router.Admin().PreviewRecovery(ctx)
	must(t, err)
	if shard := preview.Groups[1]; shard.Source != "far" || shard.Loss != node.RecentLoss {
		t.Fatalf("the preview is %+v", preview)
	}
	_, err = router.Admin().Recover(ctx, preview.Confirmation)
	must(t, err)
	must(t, router.WaitReady(ctx))
	if got, err := router.Client().Atom("greeting").Get().Run(ctx); err != nil || string(got) != "hello" {
		t.Fatalf("the key holds %q: %v", got, err)
	}

	must(t, standby.Close())
	_, err = router.Admin().PreviewRecovery(ctx)
	wantError(t, err, "only routers survive", node.ErrRefused)
}

func TestRecoveryKeepsAMachineOfYourOwn(t *testing.T) {
	t.Parallel()
	ctx, configs := within(t, time.Minute), threeOnLoopback(t.TempDir())
	startMachine := func(cfg node.Config) *node.Machine {
		cfg.Logger = quiet
		m, err := node.StartMachine(cfg, newTickets)
		must(t, err)
		t.Cleanup(func() { must(t, m.Close()) })
		return m
	}
	wantCount := func(call func(context.Context, []byte) ([]byte, error), want string) {
		t.Helper()
		if got, err := call(ctx, []byte("bakery")); err != nil || string(got) != want {
			t.Fatalf("the count is %q, want %s: %v", got, want, err)
		}
	}
	survivor, second, third := startMachine(configs[0]), startMachine(configs[1]), startMachine(configs[2])
	wantCount(second.Apply, "1")
	wantCount(third.Apply, "2")
	wantCount(survivor.Read, "2")
	must(t, second.Close())
	must(t, third.Close())

	preview, err := survivor.Admin().PreviewRecovery(ctx)
	must(t, err)
	_, err = survivor.Admin().Recover(ctx, preview.Confirmation)
	must(t, err)
	wantCount(survivor.Apply, "3")

	joiner := startMachine(node.Config{Dir: t.TempDir(), Name: "d", Listen: ":0", Join: configs[0].Cluster[0].Addr})
	wantCount(joiner.Apply, "4")
	for filled := false; !filled; time.Sleep(50 * time.Millisecond) {
		status, err := joiner.Status(ctx)
		must(t, err)
		filled = status.Shards[0].Applied > 0
	}
	wantCount(joiner.Read, "4")
}

func TestRecoverySaysThatItHasFoundTheSurvivorDamaged(t *testing.T) {
	t.Parallel()
	nodes, configs := startThree(t)
	ctx, admin := within(t, time.Minute), nodes[0].Admin()
	must(t, nodes[1].Close())
	must(t, nodes[2].Close())
	preview, err := admin.PreviewRecovery(ctx)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(configs[0].Dir, "map"), []byte("rotten"), 0o600))
	_, err = admin.Recover(ctx, preview.Confirmation)
	wantError(t, err, "found its data damaged", node.ErrRefused)
}

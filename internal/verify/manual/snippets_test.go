package manual_test

// These tests run the manual's Go examples that no package has as an Example of its own.

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
	"github.com/patchouli/patchouli/shardctl"
	"github.com/patchouli/patchouli/sim"
)

func onANode(t *testing.T, example func(context.Context, *node.Node) error) {
	t.Helper()
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := errors.Join(n.WaitReady(ctx), example(ctx, n)); err != nil {
		t.Fatal(err)
	}
}

// It is only checked, since the addresses are other machines'.
func TestAFoundersConfig(t *testing.T) {
	secret := strings.Repeat("s", 32)
	config := node.Config{
		Dir:  "data",
		Name: "a",
		Cluster: []node.Member{
			{Name: "a", Addr: "10.0.0.1:7380"},
			{Name: "b", Addr: "10.0.0.2:7380"},
			{Name: "c", Addr: "10.0.0.3:7380"},
		},
		PeerSecret: secret,
	}
	if err := config.Check(); err != nil {
		t.Error(err)
	}
}

func TestAChange(t *testing.T) {
	onANode(t, func(ctx context.Context, n *node.Node) error {
		plan, err := n.Admin().Start(ctx, shardctl.Change{Kind: shardctl.AddShards, Count: 2})
		if err != nil {
			return err // node.ErrRefused if the cluster will not do it
		}
		plan, err = n.Admin().Wait(ctx, plan.ID)
		if plan.State != shardctl.PlanDone || plan.Skipped > 0 {
			t.Errorf("the plan is %v", plan)
		}
		return err
	})
}

func TestARemoteWriteWithAKey(t *testing.T) {
	onANode(t, func(ctx context.Context, n *node.Node) error {
		respAddr, httpAddr, token, later := ":0", ":0", "", ctx
		s, err := server.Start(n, server.Config{RESP: respAddr, HTTP: httpAddr})
		if err != nil {
			return err
		}
		defer s.Close()
		httpAddr = s.HTTPAddr()

		conn, err := remote.Dial(ctx, remote.Config{Addrs: []string{httpAddr}, Token: token})
		if err != nil {
			return err
		}
		defer conn.Close()
		c := conn.Client()

		for range 2 {
			sold := c.Idempotent("order-17").Atom("sold").Increment(1)
			count, err := sold.Run(ctx)
			if errors.Is(err, client.ErrUnknownOutcome) {
				count, err = sold.Run(later)
			}
			if count != 1 {
				t.Errorf("the count is %d: %v", count, err)
			}
		}
		return nil
	})
}

// A oneKeyCache ends the example once it has been told to drop its key.
type oneKeyCache struct {
	key  string
	drop func()
}

func (c oneKeyCache) Clear() {}

func (c oneKeyCache) Delete(key string) {
	if key == c.key {
		c.drop()
	}
}

func TestFollowingChanges(t *testing.T) {
	follow := func(ctx context.Context, c *client.Client, cache oneKeyCache) error {
		sub, err := c.Subscribe(ctx, client.Topics{Patterns: []string{"__keyspace@shop__:*"}})
		if err != nil {
			return err
		}
		defer sub.Close()
		if err := c.Namespace("shop").Atom(cache.key).Set([]byte("3"), client.Never).Run(ctx); err != nil {
			return err
		}
		for {
			switch m, err := sub.Receive(ctx); {
			case errors.Is(err, client.ErrMissed):
				cache.Clear()
			case err != nil:
				return err
			default:
				cache.Delete(strings.TrimPrefix(m.Channel, "__keyspace@shop__:"))
			}
		}
	}
	onANode(t, func(ctx context.Context, n *node.Node) error {
		if err := n.Client().SetKeyspaceEvents(ctx, "KA"); err != nil {
			return err
		}
		ctx, drop := context.WithCancel(ctx)
		defer drop()
		if err := follow(ctx, n.Client(), oneKeyCache{"tea", drop}); !errors.Is(err, context.Canceled) {
			t.Errorf("it ended with %v", err)
		}
		return nil
	})
}

func TestAScript(t *testing.T) {
	result := sim.Run(sim.Options{Duration: 10 * time.Second, Script: &sim.Script{
		Nodes:  3,
		Faults: []sim.Fault{{Kind: "crash", At: 2 * time.Second, For: time.Second, Node: 1}},
	}})
	if result.Err != nil {
		t.Error(result.Err)
	}
}

package sim

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// Real nodes, with the real limits, and clients at work throughout.
func TestALargeClusterGrowsAndRepairsItself(t *testing.T) {
	nodes, shards := 20, 60
	if os.Getenv("PATCHOULI_SCALE") != "" {
		nodes, shards = 200, 1000
	}
	s := scenario{
		seed: 1, nodes: nodes, founders: 6, shards: shards, workers: 2, clients: 3,
		settings: layout.Settings{Replicas: 3, MoveRate: 32 << 20, ReplaceAfter: 10 * time.Second},
		tuning:   tuning.Default(),
		latency:  500 * time.Microsecond, syncTime: time.Millisecond, cpuDelay: 10 * time.Microsecond,
	}
	s.tuning.SegmentSize = 256 << 10
	c := newCluster(s, ownWorkload{}, nil)
	defer c.dismantle()
	phase := func(name string, check func() error) {
		t.Helper()
		began, beganInReality := c.now, time.Now()
		if err := errors.Join(check(), c.failure); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		t.Logf("%s: %v simulated, %v real", name, (c.now - began).Round(time.Second), time.Since(beganInReality).Round(time.Second))
	}
	await := func(what string, done func() bool) error {
		return c.eventually(30*time.Minute, func() error {
			if c.layout == nil || !done() {
				return fmt.Errorf("it never happened that %s", what)
			}
			return nil
		})
	}
	replicasOn := func() map[wire.NodeID]int {
		counts := map[wire.NodeID]int{}
		for _, g := range c.layout.Shards() {
			for _, id := range g.Replicas() {
				counts[id.Node()]++
			}
		}
		return counts
	}
	carryOut := func(change shardctl.Change) error {
		planned := planProbe(change.Kind)
		strike{cluster: c, dice: newDice(s.seed, planned, 0)}.change(change)
		return errors.Join(await(planned, func() bool { return c.happened[planned] > 0 }), c.awaitRepair(30*time.Minute))
	}

	for _, m := range c.machines {
		m.join()
	}
	c.subject.start()
	phase("found and join", func() error {
		return await("all are ready", func() bool {
			return !slices.ContainsFunc(c.machines, func(m *machine) bool { return m.running() == nil || !m.process.ready })
		})
	})
	phase("rebalance", func() error { return carryOut(shardctl.Change{Kind: shardctl.Rebalance}) })
	if counts := slices.Collect(maps.Values(replicasOn())); len(counts) != nodes || slices.Max(counts) > slices.Min(counts)+2 {
		t.Fatalf("replicas on each node: %v", counts)
	}
	phase("add a shard", func() error { return carryOut(shardctl.Change{Kind: shardctl.AddShards, Count: 1}) })
	phase("replace a dead node", func() error {
		dead := c.machines[0]
		dead.crash(true)
		defer dead.boot()
		return await("its replicas are replaced", func() bool { return replicasOn()[c.layout.NodeNamed(dead.name).ID] == 0 })
	})
	c.heal()
	phase("check", c.checkAll)
	t.Logf("%d nodes, %d shards, %d operations, a map of %d bytes", nodes, len(c.layout.Shards()), c.subject.ops(), len(c.layout.Append(nil)))
}

package control

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

// BenchmarkAtScale runs on 200 nodes, ten of them new, and 1,000 shards.
func BenchmarkAtScale(b *testing.B) {
	c := newLargeToy(b)
	c.growTo200()
	c.change(shardctl.Change{Kind: shardctl.AddShards, Count: 10})
	o, driver, sizes := c.overview(), c.groups[layout.Controller].leader.driver, map[int]int64{}
	for slot := range slots.Count {
		sizes[slot] = c.rng.Int64N(1 << 20)
	}
	for _, change := range []shardctl.Change{
		{Kind: shardctl.Rebalance}, {Kind: shardctl.Rebalance, BySize: true}, {Kind: shardctl.AddShards, Count: 24}, {Kind: shardctl.RemoveNode, Node: "n1"},
	} {
		b.Run("Plan/"+change.String(), func(b *testing.B) {
			var p shardctl.Plan
			var err error
			for b.Loop() {
				if p, err = o.Plan(change, sizes); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(p.Steps)), "steps")
		})
	}
	measure := func(name string, f func() []byte) {
		b.Run(name, func(b *testing.B) {
			var out []byte
			for b.Loop() {
				out = f()
			}
			b.ReportMetric(float64(len(out)), "bytes")
		})
	}
	review := func() []byte {
		driver.news = true
		return driver.Decide(c.machine, nil, c.now)
	}
	measure("Map", func() []byte { return o.Map.Append(nil) })
	measure("Overview", func() []byte { return driver.Overview(c.machine, c.now) })
	measure("Decide/idle", func() []byte { return driver.Decide(c.machine, nil, c.now) })
	measure("Decide/review", review)
	c.submit(shardctl.Change{Kind: shardctl.Rebalance})
	measure("Decide/busy", review)
	op := review()
	measure("ApplyAndHash", func() []byte {
		m := Machine{state: c.machine.state}
		if _, err := ParseReply(m.Apply(op)); err != nil || m.Hash() == 0 {
			b.Fatal(err)
		}
		return op
	})
	b.Run("Found", func(b *testing.B) {
		for b.Loop() {
			if _, err := Found(1, layout.StoreMachine, founders(200, 3), 1000, 1, o.Map.Settings); err != nil {
				b.Fatal(err)
			}
		}
	})
}

package respserver

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

// A fixedNode is node a of a cluster in which nothing happens.
type fixedNode struct {
	registry.Store
	instruments *instrument.Set
	layout      *layout.Map
	backend.Sighting
}

func (*fixedNode) Name() string                                      { return "a" }
func (n *fixedNode) Map(context.Context) (*layout.Map, error)        { return n.layout, nil }
func (n *fixedNode) Sight(context.Context) (backend.Sighting, error) { return n.Sighting, nil }
func (n *fixedNode) Instruments() *instrument.Set                    { return n.instruments }

func (n *fixedNode) Reading(context.Context) (figures.Reading, error) {
	return figures.Reading{Process: figures.Process{Heap: 8, Total: 9}}, nil
}

// threeNodes has four even shards, led by a, b, b and c, at the ports 1, 2 and 3.
func threeNodes() *fixedNode {
	n := &fixedNode{instruments: instrument.New(), layout: new(layout.Map), Sighting: backend.Sighting{
		Leaders: map[wire.GroupID]wire.NodeID{1: 1, 2: 2, 3: 2, 4: 3}, Reachable: map[wire.NodeID]bool{1: true, 2: true, 3: true},
	}}
	n.layout.Nodes = []layout.Node{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}, {ID: 3, Name: "c"}}
	n.layout.Registry = []layout.Document{{Name: string(ClusterDoors), Data: `{"format": 1, "value": {"a": "127.0.0.1:1", "b": "127.0.0.1:2", "c": "127.0.0.1:3"}}`}}
	n.layout.Groups = []layout.Group{{ID: layout.Controller}}
	for i := range 4 {
		g := layout.Group{ID: wire.GroupID(i + 1), Slots: slots.Set{{Start: 4096 * i, End: 4096 * (i + 1)}}}
		for _, node := range n.layout.Nodes {
			g.Voters = append(g.Voters, wire.NewReplicaID(node.ID, 1))
		}
		n.layout.Groups = append(n.layout.Groups, g)
	}
	return n
}

func dialAs(t *testing.T, n *fixedNode, protocol int) *redis.Client {
	d := open(t, mirror, func(s *setup) { s.Node, s.Cluster = n, true })
	client := redis.NewClient(&redis.Options{Addr: d.listener.Addr().String(), Protocol: protocol})
	t.Cleanup(func() { client.Close() })
	return client
}

func TestEverySlotIsListedAtALiveNode(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*fixedNode)
		want, state string
	}{
		"at peace":  {func(*fixedNode) {}, "0-4095 at 1 2 3; 4096-12287 at 2 1 3; 12288-16383 at 3 1 2; ", "ok"},
		"no leader": {func(n *fixedNode) { delete(n.Leaders, 3) }, "0-4095 at 1 2 3; 4096-8191 at 2 1 3; 8192-12287 at 1 2 3; 12288-16383 at 3 1 2; ", "fail"},
		"b is dead": {func(n *fixedNode) { n.Reachable[2] = false }, "0-12287 at 1 3; 12288-16383 at 3 1; ", "fail"},
		"b has no door": {
			func(n *fixedNode) {
				n.layout.Registry[0].Data = `{"format": 1, "value": {"a": "127.0.0.1:1", "c": "127.0.0.1:3"}}`
			}, "0-12287 at 1 3; 12288-16383 at 3 1; ", "ok",
		},
		"c lacks a shard": {
			func(n *fixedNode) { n.layout.Groups[2].Voters = n.layout.Groups[2].Voters[:2] }, "0-4095 at 1 2 3; 4096-12287 at 2 1; 12288-16383 at 3 1 2; ", "ok",
		},
	} {
		for _, protocol := range []int{2, 3} {
			n := threeNodes()
			c.change(n)
			ctx, client := t.Context(), dialAs(t, n, protocol)
			var bySlots, byShards string
			for _, r := range client.ClusterSlots(ctx).Val() { //nolint:staticcheck // most clients still ask this
				bySlots += fmt.Sprintf("%d-%d at", r.Start, r.End)
				for _, node := range r.Nodes {
					bySlots += " " + strings.TrimPrefix(node.Addr, "127.0.0.1:")
				}
				bySlots += "; "
			}
			nodes := client.ClusterNodes(ctx).Val()
			for _, shard := range client.ClusterShards(ctx).Val() {
				for _, r := range shard.Slots {
					byShards = fmt.Sprintf("%d-%d at", r.Start, r.End)
					for _, node := range shard.Nodes {
						byShards += fmt.Sprint(" ", node.Port)
					}
					_, line, _ := strings.Cut(nodes, shard.Nodes[0].ID)
					line, _, _ = strings.Cut(line, "\n")
					if !strings.Contains(c.want, byShards+";") || !strings.Contains(line, fmt.Sprintf(" %d-%d", r.Start, r.End)) {
						t.Errorf("%s: SHARDS has %s, and NODES %q", name, byShards, line)
					}
				}
			}
			if info := client.ClusterInfo(ctx).Val(); bySlots != c.want || byShards == "" || !strings.Contains(info, "cluster_state:"+c.state) {
				t.Errorf("%s: SLOTS has %s, want %s\n%s", name, bySlots, c.want, info)
			}
		}
	}
}

func TestANodeNamesItselfBeforeItHasAdvertised(t *testing.T) {
	n := threeNodes()
	n.layout.Registry = nil
	ctx, client := t.Context(), dialAs(t, n, 3)
	want := fmt.Sprintf("%s %s@0 myself,master - 0 0 1 connected 0-16383\n", client.ClusterMyID(ctx).Val(), client.Options().Addr)
	if got := client.ClusterNodes(ctx).Val(); got != want || strings.Index(got, " ") != 40 {
		t.Errorf("got %q, want %q", got, want)
	}
	if info := client.InfoMap(ctx, "server", "cluster").Val(); info["Server"]["redis_mode"] != "cluster" || info["Cluster"]["cluster_enabled"] != "1" {
		t.Errorf("INFO says %v", info)
	}
}

func TestWaitCountsTheSmallestMajority(t *testing.T) {
	for want, change := range []func(*layout.Group){
		func(g *layout.Group) { g.Epoch++ }, // perhaps from one replica
		func(*layout.Group) {},
	} {
		n := threeNodes()
		change(&n.layout.Groups[2])
		client := dialAs(t, n, 3)
		if got, err := client.Wait(t.Context(), 2, 0).Result(); err != nil || got != int64(want) {
			t.Errorf("WAIT gave %d and %v, want %d", got, err, want)
		}
		if got := fmt.Sprint(client.Do(t.Context(), "WAITAOF", 1, 2, 0).Val()); got != fmt.Sprint([]int{1, want}) {
			t.Errorf("WAITAOF gave %s, want 1 and %d", got, want)
		}
	}
}

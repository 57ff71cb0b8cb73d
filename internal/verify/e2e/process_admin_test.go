//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// Rates for moves. At a crawl, a move sends its first chunk and then waits for minutes.
const crawl, unthrottled = "1KiB", "0"

// ask starts a command that is addressed to the node.
func (n *servedNode) ask(t *testing.T, args ...string) *process {
	t.Helper()
	return launch(t, patchouliCommand(t, slices.Concat(args, []string{"--addr", n.http})...))
}

// admin runs a command that must succeed.
func (n *servedNode) admin(t *testing.T, args ...string) {
	t.Helper()
	began := time.Now()
	n.ask(t, args...).exitsWith(t, 0)
	t.Logf("%q took %v", args, time.Since(began).Round(time.Millisecond))
}

// carryOut runs a command that waits for a plan, all of whose steps must be done.
func (n *servedNode) carryOut(t *testing.T, args ...string) {
	t.Helper()
	n.admin(t, args...)
	if plan := n.lastPlan(t); plan.State != shardctl.PlanDone || plan.Skipped > 0 {
		t.Fatalf("%q ended with %v", args, plan)
	}
}

// comesToRefuse waits until a dry run of the change fails for that reason. The controller takes a
// killed node for live until it has been silent for some seconds.
func (n *servedNode) comesToRefuse(t *testing.T, reason string, change ...string) {
	t.Helper()
	eventually(t, "a dry run says "+reason, func() bool {
		dryRun := n.ask(t, slices.Concat(change, []string{"--dry-run"})...)
		eventually(t, "the dry run ends", func() bool { return !dryRun.running() })
		return dryRun.stderr.has(reason)
	})
}

// status is zero if the node does not answer.
func (n *servedNode) status() (status node.Status) {
	_ = json.Unmarshal(n.get("/v1/status"), &status)
	return status
}

// fullStatus waits for a status that has the controller's word.
func (n *servedNode) fullStatus(t *testing.T) (status node.Status) {
	t.Helper()
	eventually(t, "node "+n.name+" hears from the controller", func() bool {
		status = n.status()
		return status.Name != "" && !status.Partial
	})
	return status
}

func (n *servedNode) lastPlan(t *testing.T) shardctl.Plan {
	t.Helper()
	plans := n.fullStatus(t).Plans
	if len(plans) == 0 {
		t.Fatal("the cluster has no plan")
	}
	return plans[len(plans)-1]
}

// awaitCopying waits until the last plan is copying slots.
func (n *servedNode) awaitCopying(t *testing.T) {
	t.Helper()
	eventually(t, "slots are being copied", func() bool {
		plan := n.lastPlan(t)
		if plan.Finished() {
			t.Fatalf("no copying was seen of %v", plan)
		}
		return slices.ContainsFunc(plan.Steps, func(s shardctl.Step) bool {
			return s.State == shardctl.StepRunning && s.Copied < s.Total
		})
	})
}

// hasSlots checks how many slots each shard has, and so how many shards there are.
func (n *servedNode) hasSlots(t *testing.T, want ...int) {
	t.Helper()
	var got []int
	for _, shard := range n.fullStatus(t).Shards {
		got = append(got, shard.Slots)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the shards have %v slots, want %v", got, want)
	}
}

func groupsOf(s node.Status) []node.ShardStatus {
	return slices.Concat([]node.ShardStatus{s.Controller}, s.Shards)
}

// holds reports whether the node is to have a replica of any shard.
func (n *servedNode) holds(shards []node.ShardStatus) bool {
	return slices.ContainsFunc(shards, func(s node.ShardStatus) bool { return slices.Contains(s.Replicas, n.name) })
}

// settles waits until every group has a leader and three filled replicas among the
// nodes, and each of the nodes says so.
func (c servedCluster) settles(t *testing.T) {
	t.Helper()
	var obstacle string
	defer func() {
		if obstacle != "" {
			t.Log(obstacle)
		}
	}()
	eventually(t, "the cluster settles", func() bool {
		obstacle = c.unsettled()
		return obstacle == ""
	})
}

func (c servedCluster) unsettled() string {
	for _, n := range c {
		status := n.status()
		if !status.Ready || status.Partial || len(status.Alarms) > 0 {
			return fmt.Sprintf("node %s says %+v", n.name, status)
		}
		for _, g := range groupsOf(status) {
			elsewhere := slices.ContainsFunc(g.Replicas, func(name string) bool { return c.named(name) == nil })
			// The name may still stand for the node's earlier folder.
			empty := slices.Contains(g.Replicas, n.name) && g.Applied == 0
			if g.Leader == "" || g.Changing || len(g.Replicas) != node.DefaultReplicas || elsewhere || empty {
				return fmt.Sprintf("node %s says %+v", n.name, g)
			}
		}
	}
	return ""
}

// isWholeCluster checks that the cluster has these nodes, at their addresses, and no other.
func (c servedCluster) isWholeCluster(t *testing.T) {
	t.Helper()
	for _, n := range c {
		eventually(t, "node "+n.name+" reaches all the nodes and knows no other", func() bool {
			peers := n.fullStatus(t).Nodes
			return len(peers) == len(c) && !slices.ContainsFunc(peers, func(p node.MemberStatus) bool {
				return c.named(p.Name) == nil || c.named(p.Name).peer != p.Addr || !p.Reachable
			})
		})
	}
}

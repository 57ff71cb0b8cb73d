//go:build unix

package e2e_test

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/shardctl"
)

// slow marks a test that takes many seconds and holds real nodes to their real timeouts.
// `make slow` runs these one at a time, so that no other test starves the nodes.
func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("PATCHOULI_SLOW") == "" {
		t.Skip("slow: set PATCHOULI_SLOW=1, or run `make slow`")
	}
}

func TestProcessGrowsAndShrinksUnderLoad(t *testing.T) {
	slow(t)
	founders := serveCluster(t)
	a := founders[0]
	stock := stockUp(t, a, everySlot)
	load := startShardedLoad(t, founders)
	stage := func(name string, c servedCluster, auditor *servedNode, slots ...int) {
		t.Helper()
		c.settles(t)
		c.isWholeCluster(t)
		auditor.hasSlots(t, slots...)
		stock.audit(t, auditor)
		load.progresses(t, name, c)
		load.undisturbed(t, c)
	}
	stage("at first", founders, a, 16384)

	d := a.admit(t, "d")
	e := d.admit(t, "e")
	all := append(slices.Clone(founders), d, e)
	load.extend(t, d, e)
	stage("on five nodes", all, e, 16384)

	a.admin(t, "settings", "--move-rate", crawl)
	a.admin(t, "shard", "add", "--count", "3", "--no-wait")
	a.awaitCopying(t)
	stock.audit(t, d)
	// The leader of the sender is the one that runs the move.
	mover := all.leader(t)
	load.outage(t, mover, func() {
		others := all.without(mover)
		others[0].awaitCopying(t)
		mover.kill()
		others[0].admin(t, "settings", "--move-rate", "1MiB")
		stock.audit(t, others[0])
		load.progresses(t, "without the mover", others)
		mover.start(t)
	})
	a.carryOut(t, "plan", "wait")
	a.carryOut(t, "rebalance")
	stage("with four shards", all, mover, 4096, 4096, 4096, 4096)
	status := a.fullStatus(t)
	for _, n := range all {
		if !n.holds(status.Shards) {
			t.Fatalf("node %s has no replica: %+v", n.name, status.Shards)
		}
	}

	wiped := all.named(status.Controller.Leader)
	load.outage(t, wiped, func() {
		wiped.wipe(t)
		wiped.start(t)
	})
	stage("after a wipe", all, wiped, 4096, 4096, 4096, 4096)

	a.admin(t, "settings", "--move-rate", unthrottled)
	removeShard := func(id string, auditor *servedNode) {
		t.Helper()
		a.admin(t, "shard", "remove", id, "--no-wait")
		stock.audit(t, auditor) // while it moves
		a.carryOut(t, "plan", "wait")
	}
	removeNode := func(n *servedNode) {
		t.Helper()
		a.carryOut(t, "node", "drain", n.name)
		load.undisturbed(t, servedCluster{n})
		a.carryOut(t, "node", "remove", n.name)
		n.failsWith(t, 1, "removed from its cluster")
	}
	removeNode(e)
	removeShard("1", d) // so that no slot ends where it began
	removeNode(d)
	removeShard("3", a)
	stage("with two shards", founders, founders[1], 8192, 8192)
	removeShard("4", founders[1])
	stage("at last", founders, founders[2], 16384)

	load.check(t, founders)
	load.undisturbed(t, founders)
	founders.kill()
	founders.start(t)
	stock.audit(t, a)
}

func TestProcessPausesResumesAndCancelsAMove(t *testing.T) {
	slow(t)
	c := serveCluster(t, "--shards", "2")
	a, b := c[0], c[1]
	stock := stockUp(t, a, everySlot)
	load := startShardedLoad(t, c)
	startCrawling := func(to string) {
		t.Helper()
		a.admin(t, "settings", "--move-rate", crawl)
		a.admin(t, "slots", "move", "0-2047", "--to", to, "--no-wait")
		a.awaitCopying(t)
	}

	startCrawling("2")
	b.admin(t, "plan", "pause")
	// From here only the pause holds the move up.
	b.admin(t, "settings", "--move-rate", unthrottled)
	stock.audit(t, b)
	stays(t, time.Second, "the plan is paused", func() bool {
		plan := b.lastPlan(t)
		return plan.State == shardctl.PlanPaused && plan.Done == 0
	})
	b.hasSlots(t, 8192, 8192)
	b.admin(t, "plan", "resume")
	b.carryOut(t, "plan", "wait")
	b.hasSlots(t, 6144, 10240)

	startCrawling("1")
	b.admin(t, "plan", "cancel")
	b.ask(t, "plan", "wait").failsWith(t, 1, "was cancelled")
	b.hasSlots(t, 6144, 10240)
	stock.audit(t, b)

	// What the cancelled move had copied must not be in the way of the next.
	b.admin(t, "settings", "--move-rate", unthrottled)
	b.carryOut(t, "slots", "move", "0-2047", "--to", "1")
	b.hasSlots(t, 8192, 8192)
	stock.audit(t, b)
	load.progresses(t, "at last", c)
	load.check(t, c)
	load.undisturbed(t, c)
}

func TestProcessRouterServesEveryKeyAndStoresNone(t *testing.T) {
	t.Parallel()
	c := serveCluster(t, "--shards", "3")
	router := c[0].admit(t, "r", "--router")
	stock := stockUp(t, router, someSlots)
	stock.audit(t, c[1])

	// A router has the fewest replicas, and still gets none.
	router.carryOut(t, "shard", "add")
	router.carryOut(t, "rebalance")
	router.hasSlots(t, 4096, 4096, 4096, 4096)
	stock.audit(t, router)
	if groups := groupsOf(router.fullStatus(t)); router.holds(groups) {
		t.Errorf("the router has a replica: %+v", groups)
	}
	for n, want := range map[*servedNode]bool{router: false, c[0]: true} {
		paths, _ := n.files(t, "*")
		stores := slices.ContainsFunc(paths, func(path string) bool {
			content, _ := os.ReadFile(path) // a running node may have removed it
			return bytes.Contains(content, []byte(stock.keys[0]))
		})
		if stores != want {
			t.Errorf("that the folder of node %s holds a key is %v", n.name, stores)
		}
	}
}

func TestProcessServesWhileTheControllerIsDown(t *testing.T) {
	t.Parallel()
	c := planCluster(t, "a", "b", "c", "d", "e")
	c.start(t)
	stock := stockUp(t, c[0], someSlots)
	// The first shard is where the controller is. The second goes to the emptier nodes.
	c[0].carryOut(t, "shard", "add")
	c[0].carryOut(t, "slots", "move", "0-16383", "--to", "2")
	c.settles(t)
	load := startShardedLoad(t, c)
	load.progresses(t, "at first", c)

	status := c[0].fullStatus(t)
	var lost servedCluster
	for _, name := range status.Controller.Replicas {
		if n := c.named(name); !n.holds(status.Shards[1:]) {
			lost = append(lost, n)
		}
	}
	if len(lost) != 2 {
		t.Fatalf("the controller and the second shard should share just one of five nodes: %+v", groupsOf(status))
	}
	rest := c.without(lost...)
	lost.kill()
	eventually(t, "the controller is missed", func() bool { return rest[0].status().Partial })
	load.progresses(t, "without the controller", rest)

	// Neither an election nor a start needs the controller.
	leader := rest.named(status.Shards[1].Leader)
	load.outage(t, leader, func() {
		leader.kill()
		load.progresses(t, "without the shard's leader too", rest.without(leader))
		leader.start(t)
	})
	stock.audit(t, leader)
	if !leader.status().Partial {
		t.Error("the controller answered without a majority")
	}

	lost.start(t)
	c.settles(t)
	load.check(t, c)
	load.undisturbed(t, rest)
}

func TestProcessRefusesToLoseAMajority(t *testing.T) {
	slow(t)
	c := serveCluster(t)
	a, b, dead := c[0], c[1], c[2]
	dead.kill()
	// Until the controller misses the dead node, it refuses for want of a spare one.
	a.comesToRefuse(t, "would lose its majority", "node", "remove", b.name)
	for _, verb := range []string{"drain", "remove", "replace"} {
		a.ask(t, "node", verb, b.name).failsWith(t, 1, "would lose its majority without node b")
	}
	if status := a.fullStatus(t); len(status.Plans) > 0 || len(status.Nodes) != 3 || status.Nodes[1].Draining {
		t.Errorf("the refused changes left a trace: %+v", status)
	}
	stock := stockUp(t, b, someSlots)

	// The safe way out is open.
	spare := a.admit(t, "d")
	a.carryOut(t, "node", "replace", dead.name, "--with", spare.name)
	c = servedCluster{a, b, spare}
	c.settles(t)
	c.isWholeCluster(t)
	stock.audit(t, spare)
}

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// confirm starts the plan that is shown under that heading, and waits for its end.
func (b *tab) confirm(m *member, heading string) {
	b.t.Helper()
	b.see(heading)
	b.click("Start the plan")
	b.seeNo("Start the plan")
	m.await(b, "the plan is done", func(s node.Status) bool { return s.Plans[len(s.Plans)-1].State == shardctl.PlanDone })
	m.awaitCalm(b)
	b.seeNo("Pause Cancel…") // or the page would shift under the next click
}

func (b *tab) choose(subject, action string) {
	b.t.Helper()
	b.click("Actions for " + subject)
	b.click(action)
}

func TestBrowserAddsAShardAndPausesItsMove(t *testing.T) {
	a := startCluster(t, 3, withShards(1))[0]
	a.fill(t, "0", 512, 16<<10)
	a.call(t, "Admin/UpdateSettings", `{"moveRate": 1}`) // which keeps the move from ending
	b := openTab(t, a.url())
	a.awaitCalm(b)
	b.click("Add shards")
	b.click("Show the plan")
	b.see("Add 1 shard: 9 steps", "from shard 1 to shard 2")
	b.shoot("plan-preview")
	if plans, err := a.Admin().Plans(t.Context()); err != nil || len(plans) > 0 {
		t.Fatalf("before the confirmation there are the plans %v, %v", plans, err)
	}
	b.click("Start the plan")
	b.see("Add 1 shard Running", "Moving")

	isIn := func(state shardctl.PlanState) func(node.Status) bool {
		return func(s node.Status) bool { return s.Plans[len(s.Plans)-1].State == state }
	}
	b.click("Plans")
	b.click("Pause")
	b.see("Add 1 shard Paused")
	a.await(b, "the plan is paused", isIn(shardctl.PlanPaused))
	b.shoot("plans")
	b.click("Resume")
	a.await(b, "the plan runs", isIn(shardctl.PlanRunning))
	a.call(t, "Admin/UpdateSettings", `{"moveRate": 0}`)
	b.see("Add 1 shard Done", "9 of 9 steps done")

	a.call(t, "Admin/UpdateSettings", `{"moveRate": 1}`)
	b.click("Shards")
	b.see("Shard 2 Healthy", "8,192")
	b.choose("shard 2", "Remove…")
	b.click("Start the plan")
	b.click("Cancel…")
	b.click("Cancel the plan")
	a.await(b, "the plan is cancelled", isIn(shardctl.PlanCancelled))
}

func TestBrowserStartsOnlyThePlanThatItShowed(t *testing.T) {
	a := startCluster(t, 1, withShards(2))[0]
	b := openTab(t, a.url()+"#/shards")
	a.awaitCalm(b)
	b.click("Move slots")
	b.fill("First slot", "0")
	b.fill("Last slot", "99")
	b.fill("To", "Shard 2")
	b.click("Show the plan")
	b.see("Move slots 0–99 from shard 1 to shard 2")

	a.call(t, "Admin/StartPlan", `{"change": {"kind": "move-slots", "first": 0, "last": 49, "shard": 2}}`)
	a.awaitCalm(b)
	b.click("Start the plan")
	b.see("The cluster has changed, and so has the plan.")
	a.await(b, "only the other plan has run", func(s node.Status) bool { return len(s.Plans) == 1 })
	b.confirm(a, "Move slots 50–99 from shard 1 to shard 2")
	b.see("8,292")

	b.click("Rebalance")
	b.click("Show the plan")
	b.confirm(a, "Rebalance: 1 step")
	b.seeNo("8,292")
	b.click("Rebalance")
	b.click("Show the plan")
	b.see("There is nothing to do")
}

func TestBrowserSaysThatALostAnswerMayHideAChange(t *testing.T) {
	a := startCluster(t, 1, withShards(1))[0]
	var losing atomic.Bool
	left := make(chan struct{})
	b := openTab(t, a.interpose(t, "Admin/StartPlan", func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if !losing.Load() {
			node.ServeHTTP(w, r)
			return
		}
		node.ServeHTTP(httptest.NewRecorder(), r)
		select {
		case <-left:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	a.awaitCalm(b)
	b.click("Add shards")
	b.click("Show the plan")
	b.see("Add 1 shard")
	losing.Store(true)
	b.click("Start the plan")
	b.click("Close")
	close(left)
	b.see("The change may or may not have been made", "Shard 2 Healthy")
}

func TestBrowserChangesNodes(t *testing.T) {
	a := startCluster(t, 5, withShards(2))[0]
	b := openTab(t, a.url()+"#/shards")
	a.awaitCalm(b)
	var heir string
	a.await(b, "shard 1 has a follower", func(s node.Status) bool {
		heir = slices.DeleteFunc(s.Shards[0].Replicas, func(name string) bool { return name == s.Shards[0].Leader })[0]
		return true
	})
	b.see("Shard 1 Healthy")
	b.choose("shard 1", "Change the leader…")
	b.fill("New leader", heir)
	b.click("Show the plan")
	b.confirm(a, fmt.Sprintf("Let node %s lead shard 1", heir))
	b.see("Shard 1 Healthy " + heir)

	b.click("Nodes")
	// By the keyboard alone: the menu, its second item, and back to where it was opened.
	b.see("Clock ahead")
	evaluate[bool](b, `!document.querySelector('[aria-label="Actions for node b"]').focus()`)
	b.press(kb.Enter + kb.ArrowDown + kb.Enter)
	b.see("Replace node b")
	b.press(kb.Escape)
	b.see("Clock ahead")
	b.press(kb.Enter + kb.Enter)
	b.confirm(a, "Close node b to new replicas")
	b.see("Drained")
	b.choose("node b", "Undrain…")
	b.confirm(a, "Open node b to new replicas")
	b.seeNo("Drained")
	b.choose("node c", "Replace…")
	b.fill("With", "b")
	b.click("Show the plan")
	b.confirm(a, "Replace node c with b")
	b.choose("node d", "Remove…")
	b.confirm(a, "Remove node d")
	a.await(b, "three nodes are left", func(s node.Status) bool { return len(s.Nodes) == 3 })

	b.choose("node e", "Remove…")
	b.until("the refusal is shown", func() bool { return evaluate[bool](b, `!!document.querySelector('dialog [role=alert]')`) })
	b.shoot("plan-refused")
}

func TestBrowserPutsAZoneOnStandby(t *testing.T) {
	a := startCluster(t, 4, withShards(1), withZones("dublin", "frankfurt", "paris", "sydney"))[0]
	b := openTab(t, a.url()+"#/zones")
	a.awaitCalm(b)
	b.click("Make standby: sydney")
	b.confirm(a, "Put zone sydney on standby")
	b.see("sydney Standby Nodes up 1 of 1 Leaders 0 Copies 1")
	b.click("Shards")
	b.see("d (non-voting copy)")
	b.click("Zones")
	b.click("End standby")
	b.confirm(a, "Put no zone on standby")
	b.see("sydney Nodes up 1 of 1 Leaders 0 Replicas 0")
}

func TestBrowserSplitsAShardAndShowsAutomaticSplits(t *testing.T) {
	a := startCluster(t, 1, withShards(1))[0]
	a.fill(t, "0", 300, 10<<10)
	b := openTab(t, a.url()+"#/shards")
	a.awaitCalm(b)
	b.see("They are off.")
	b.choose("shard 1", "Split…")
	b.confirm(a, "Split shard 1:")
	b.see("Shard 2 Healthy")
	a.call(t, "Admin/UpdateSettings", `{"splitSize": 1048576, "splitMaxShards": 3, "splitPauseNs": 1e9}`)
	b.see("A shard is split once it is past 1 MiB.", "Started", "Max shards")
	b.shoot("splits")
}

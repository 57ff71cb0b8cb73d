package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// browse keeps reading through a node, at a rate that drifts, until the test ends.
func (m *member) browse(t *testing.T) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	t.Cleanup(func() { stop(); reader.Wait() })
	reader.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_, _ = m.Client().Namespace("sessions").Atom(fmt.Sprint("key:", i%1000)).Get().Run(ctx) // only the traffic matters
			time.Sleep(time.Duration(i/500%3) * time.Millisecond)
		}
	})
}

// Its picture overview-1440.png is docs/console.png.
func TestBrowserShowsAndSwitchesThreeZones(t *testing.T) {
	zones := []string{"dublin", "frankfurt", "paris"}
	a := startCluster(t, 6, withAdmin, withShards(4), withZones(zones...), func(_ int, n *node.Config, _ *server.Config) { n.Capacity = 64 << 20 })[0]
	a.fill(t, "sessions", 2000, 16<<10)
	a.browse(t)
	b := openTab(t, a.url()+"#/zones")
	a.awaitAdmin(b)
	b.logIn("admin", adminPassword)
	a.awaitCalm(b)
	b.see("The cluster survives its loss.")
	b.click("Switch here: frankfurt")
	b.confirm(a, "Switch to zone frankfurt")
	b.see("frankfurt Preferred Nodes up 2 of 2 Leaders 4")
	b.shoot("zones")

	a.call(t, "Admin/UpdateSettings", `{"moveRate": 100000}`)
	b.click("Overview")
	b.click("Add shards")
	b.click("Show the plan")
	b.click("Start the plan")
	b.see("All is well", "in 3 zones", "Moving", "%")
	if os.Getenv("PATCHOULI_SCREENSHOTS") != "" { // for a livelier picture
		b.see("3 of 5 steps done")
		b.seeNo(" 0%")
		a.call(t, "Admin/UpdateSettings", `{"moveRate": 1}`)
	}
	b.shoot("overview")
	b.click("Use the dark theme")
	b.shoot("overview-dark")
	b.click("Use the light theme")
	b.click("Nodes")
	b.see("of 64 MiB")
	b.shoot("nodes")
	b.click("Shards")
	b.see("Controller Healthy")
	b.shoot("shards")

	b.do(chromedp.EmulateViewport(narrow, height))
	b.click("Menu")
	b.click("Plans")
	b.see("Switch to zone frankfurt Done")
}

func TestBrowserFollowsAClusterAsItFails(t *testing.T) {
	members := startCluster(t, 3, withShards(2))
	b := openTab(t, members[0].url())
	b.see("All is well")
	members[2].kill()
	b.see("Node c does not answer, but every key is served.", "Degraded")
	b.seeNo("survives the loss of any")
	b.see("firing")
	b.shoot("overview-degraded")
	members[1].kill()
	b.see("No shard has a majority", "Nodes b and c do not answer node a.")
	b.shoot("overview-no-quorum")
	members[0].kill()
	b.see("Node a does not answer.", "The state of the cluster is unknown.")
	b.shoot("overview-unreachable")
}

// largeStatus is of more nodes than a test can run: 200, of which n7 is down, with 1,000 shards.
func largeStatus() *pb.GetStatusResponse {
	const nodes, shards, slots = 200, 1000, 16384
	name := func(i int) string { return fmt.Sprint("n", i%nodes) }
	status := &pb.GetStatusResponse{
		Name: "n0", Ready: true, Settings: &pb.Settings{Replicas: 3}, Capacity: nodes << 36, Used: nodes << 34,
		Controller: &pb.ShardStatus{Leader: "n0", Replicas: []string{"n0", "n1", "n2"}},
	}
	for i := range nodes {
		status.Nodes = append(status.Nodes, &pb.NodeStatus{
			Name: name(i), Addr: name(i) + ".internal:7380", Zone: fmt.Sprint("zone-", i%3), Reachable: i != 7, Capacity: 1 << 36, Used: 1 << 34,
		})
	}
	for i := range shards {
		first, end := i*slots/shards, (i+1)*slots/shards
		status.Shards = append(status.Shards, &pb.ShardStatus{
			Id: int32(i + 1), Leader: name(i), Replicas: []string{name(i), name(i + 1), name(i + 2)},
			Slots: int32(end - first), Ranges: fmt.Sprintf("%d-%d", first, end-1), Bytes: 1<<30 + int64(i)<<18,
		})
	}
	return status
}

func TestBrowserCopesWithALargeCluster(t *testing.T) {
	b := openTab(t, startCluster(t, 1)[0].interpose(t, "Admin/GetStatus", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, protojson.Format(largeStatus()))
	}))
	b.see("Node n7 does not answer", "199 of 200")
	if text := b.text(); strings.Contains(text, "Healthy") {
		t.Errorf("the shards in trouble do not come first: %s", text)
	}
	b.shoot("overview-large")
	b.click("All 1,000 shards")
	b.click("Next page")
	b.see("26–50 of 1,001")
	b.fill("Filter shards", "degraded")
	b.seeNo("Healthy")
	b.click("Nodes")
	b.click("State")
	b.see("n7 n7.internal:7380 Unreachable")
	b.shoot("nodes-large")
}

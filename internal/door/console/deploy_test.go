package console_test

import (
	"testing"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// idle makes every node wait in the pool of the first.
func idle(i int, n *node.Config, _ *server.Config) {
	if i > 0 {
		n.Join = n.Cluster[0].Addr
	}
	n.Idle, n.Cluster = true, nil
}

func TestBrowserFoundsGrowsAndShrinksACluster(t *testing.T) {
	a := startNodes(t, 5, idle, withAdmin, withZones("dublin", "frankfurt", "paris"))[0]
	b := openTab(t, a.url())
	b.logIn("admin", adminPassword)
	b.see("Found a cluster", "A cluster of 3 nodes")
	b.seeNo("Overview")
	for _, name := range []string{"a", "b", "c", "e"} {
		b.click("Use " + name)
	}
	b.see("A cluster of 4 nodes")
	b.click("Use e")
	b.fill("Shards", "2")
	b.see("A cluster of 3 nodes, with 2 shards of 3 replicas.")
	b.shoot("deploy-found")
	b.click("Found the cluster")
	b.see("All is well", "in 3 zones", "Shard 2 Healthy")

	a.awaitCalm(b)
	b.click("Deploy")
	b.fill("Nodes", "2")
	b.fill("New shards", "1")
	b.see("Add 2 nodes, then add 1 shard.")
	b.shoot("deploy-grow")
	b.click("Grow the cluster")
	b.see("The cluster has grown by d and e.", "No node is idle")
	b.shoot("deploy-empty")
	b.click("Plans")
	b.see("Add 1 shard Done")

	a.awaitCalm(b)
	b.click("Nodes")
	b.click("Shrink")
	b.fill("Fewest nodes", "5")
	b.click("Show the plan")
	b.confirm(a, "Shrink:")
	a.await(b, "one shard is left", func(s node.Status) bool { return len(s.Shards) == 1 })
}

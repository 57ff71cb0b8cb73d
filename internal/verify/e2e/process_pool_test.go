//go:build unix

package e2e_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/node"
)

// awaitPool waits until the node lists exactly these machines, all free.
func (n *servedNode) awaitPool(t *testing.T, names ...string) {
	t.Helper()
	eventually(t, "node "+n.name+" lists the pool", func() bool {
		p := n.ask(t, "pool", "--json")
		<-p.exited
		var list struct{ Machines []node.IdleMachine }
		return json.Unmarshal([]byte(p.stdout.String()), &list) == nil &&
			slices.EqualFunc(list.Machines, names, func(m node.IdleMachine, name string) bool { return m.Name == name && !m.Enlisted })
	})
}

func TestProcessFoundsAndGrowsAClusterFromThePool(t *testing.T) {
	slow(t)
	all := planCluster(t, "a", "b", "c", "d", "e")
	for i, n := range all {
		n.founders, n.sponsor = "", all[0]
		n.flags = []string{"--idle", "--zone", []string{"east", "east", "north", "west", "east"}[i], "--capacity", []string{"4MiB", "5MiB", "3MiB", "2MiB", "1MiB"}[i]}
		n.launch(t)
	}
	desk, founders := all[4], all[1:4]
	desk.awaitPool(t, "a", "b", "c", "d", "e")
	desk.ask(t, "deploy", "--nodes", "6").failsWith(t, 1, "too few free machines")
	dryRun := desk.ask(t, "deploy", "a", "b", "c", "--dry-run")
	if dryRun.exitsWith(t, 0); !dryRun.stdout.has("2 of 3 nodes are in zone east") || all[0].ready() {
		t.Fatalf("the dry run said:\n%s", &dryRun.stdout)
	}

	desk.admin(t, "deploy")
	founders.kill()
	founders.start(t)
	founders.isWholeCluster(t)
	data := &ledger{valueSize: 100}
	succeeds(t, data.write(t, founders[0].resp, 200))

	founders[1].wipe(t)
	founders[1].start(t)
	founders.settles(t)

	founders[2].awaitPool(t, "a", "e")
	founders[2].carryOut(t, "deploy", "--nodes", "2")
	all.isWholeCluster(t)
	all.settles(t)
	for _, n := range all {
		if data.audit(t, n.resp); !n.holds(n.fullStatus(t).Shards) {
			t.Errorf("node %s holds no shard", n.name)
		}
	}
}

func TestProcessDevGrowsFromItsSpares(t *testing.T) {
	http := threeFreePorts(t)
	flags := []string{"--data", t.TempDir(), "--resp", "127.0.0.1:0", "--http", http[0], "--nodes", "1", "--idle", "2"}
	dev, first := startDev(t, t.TempDir(), flags...), &servedNode{name: "a", http: http[0]}
	awaitGreeting(t, dev)
	first.awaitPool(t, "b", "c")
	first.admin(t, "deploy", "c", "--json")
	dev.terminate(t)

	dev = startDev(t, t.TempDir(), flags...)
	if awaitGreeting(t, dev); !dev.stdout.has("b (idle)") || dev.stdout.has("c (idle)") {
		t.Errorf("the greeting is:\n%s", &dev.stdout)
	}
}

//go:build unix

package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// admissionSilence is how long a name must be silent before another folder gets it.
const admissionSilence = 3 * time.Second

// A node that has lost its data must not vote: with one that missed the latest
// writes, it would make a majority that knows nothing of them.
func TestProcessRefillsAWipedFolder(t *testing.T) {
	slow(t)
	c := serveCluster(t)
	wiped, intact, laggard := c[0], c[1], c[2]
	c.settles(t)
	laggard.kill()
	stock := stockUp(t, intact, someSlots)
	intact.kill()
	wiped.wipe(t)

	laggard.launch(t)
	wiped.launch(t)
	eventually(t, "the wiped node says what it waits for", func() bool {
		return strings.Contains(wiped.status().Waiting, `the cluster has a node "a" already`)
	})
	stays(t, admissionSilence+time.Second, "the two make no majority", func() bool {
		return wiped.running() && !wiped.ready() && !laggard.ready()
	})

	intact.start(t)
	c.settles(t)
	c.isWholeCluster(t)
	intact.kill()
	stock.audit(t, wiped)
}

// Each node is damaged in turn, so in the end all data is in replicas that were refilled.
func TestProcessRefillsDamagedFolders(t *testing.T) {
	slow(t)
	c := serveCluster(t, "--shards", "2")
	stock := stockUp(t, c[0], someSlots)
	// Damage to the last record would pass for a write that a crash cut short.
	late := &ledger{valueSize: 100}
	succeeds(t, late.write(t, c[0].resp, 50))
	late.audit(t, c[0].resp)

	for i, damage := range []struct {
		files    string
		landmark []byte
	}{
		{segmentFiles, late.value(10)},
		{"map", []byte(c[0].peer)},
		{"identity", []byte("store")},
	} {
		n := c[i]
		n.kill()
		paths, _ := n.files(t, damage.files)
		path := paths[len(paths)-1]
		content, err := os.ReadFile(path)
		succeeds(t, err)
		succeeds(t, flipBitAt(damage.landmark)(path, content))
		before := fingerprints(t, n.dir)

		n.start(t)
		c.settles(t)
		c.isWholeCluster(t)
		stock.audit(t, n)
		late.audit(t, n.resp)

		n.terminate(t)
		after := fingerprints(t, n.dir)
		delete(before, "identity") // it is written anew, and holds no data
		for name, hash := range before {
			if kept, _ := n.files(t, name+".damaged-*"); len(kept) != 1 || after[filepath.Base(kept[0])] != hash {
				t.Errorf("after damage to %s, %s is not kept as it was among %q", path, name, slices.Sorted(maps.Keys(after)))
			}
		}
		n.start(t)
	}
}

func TestProcessClusterOfOneGrowsAndOutlivesItsFounder(t *testing.T) {
	slow(t)
	founder, data := serveAlone(t)
	b, last := founder.admit(t, "b"), founder.admit(t, "c")
	c := servedCluster{founder, b, last}
	c.settles(t)

	founder.wipe(t)
	succeeds(t, data.write(t, b.resp, 10))
	// Its flags name no other node, and would do to found a cluster.
	founder.start(t)
	data.audit(t, founder.resp)
	c.settles(t)
	c.isWholeCluster(t)

	b.kill()
	succeeds(t, data.write(t, founder.resp, 10))
	data.audit(t, last.resp)
}

func TestProcessReplacesADeadNode(t *testing.T) {
	slow(t)
	c := serveCluster(t, "--shards", "2")
	a, b, dead := c[0], c[1], c[2]
	spare := a.admit(t, "d")
	stock := stockUp(t, a, someSlots)
	const replaceAfter = 4 * time.Second
	a.admin(t, "settings", "--replace-after", replaceAfter.String())
	rest := servedCluster{a, b, spare}
	load := startShardedLoad(t, rest)

	dead.kill()
	killed := time.Now()
	rest.settles(t)
	// Silence counts from the last report, which came a little before the kill.
	if took := time.Since(killed); took < replaceAfter-time.Second {
		t.Errorf("the node was replaced after only %v", took)
	}
	load.undisturbed(t, rest)

	// Now there is no majority without the new replicas.
	a.kill()
	rest = rest.without(a)
	load.progresses(t, "with two of four nodes", rest)
	stock.audit(t, spare)
	load.check(t, rest)
	load.undisturbed(t, rest)
}

func TestProcessComesBackAtNewAddresses(t *testing.T) {
	t.Parallel()
	founders := serveCluster(t, "--shards", "4")
	d := founders[0].admit(t, "d")
	e := d.admit(t, "e")
	c := append(slices.Clone(founders), d, e, e.admit(t, "r", "--router"))
	stock := stockUp(t, d, someSlots)
	d.carryOut(t, "rebalance")
	if shards := d.fullStatus(t).Shards; !d.holds(shards) || !e.holds(shards) {
		t.Fatalf("the nodes that joined have no replicas: %+v", shards)
	}
	restart := func() {
		t.Helper()
		founders.listAsFounders()
		c.start(t)
		c.settles(t)
		c.isWholeCluster(t)
		for _, n := range c {
			stock.audit(t, n)
		}
	}

	c.kill()
	for _, n := range c {
		n.choosePorts(t)
	}
	restart()

	// Addresses are reused, too: each node gets one that all remember as another's.
	c.kill()
	for i, n := range c[1:] {
		c[i].peer, n.peer = n.peer, c[i].peer
	}
	restart()
}

//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
)

func TestProcessKillsLoseNothing(t *testing.T) {
	t.Parallel()
	c := serveCluster(t)
	load := startLoad(t, c)
	load.progresses(t, "at first", c)

	leader := c.leader(t)
	leader.kill()
	load.progresses(t, "without the leader", c.without(leader))
	leader.start(t)
	load.progresses(t, "once the leader is back", c)

	c.kill()
	c.start(t)
	load.progresses(t, "after all were killed", c)

	load.check(t, c)
	for _, n := range c {
		if load.tally(n).broken == 0 {
			t.Errorf("no kill caught a request to node %s", n.name)
		}
	}
}

func TestProcessLeaderStopsUnnoticed(t *testing.T) {
	c := serveCluster(t)
	load := startLoad(t, c)
	load.progresses(t, "at first", c)

	leader := c.leader(t)
	others := c.without(leader)
	leader.terminate(t)
	// With no hand-over, they would follow it until their election timeout.
	if name := others[0].leaderName(); name == leader.name || leader.stderr.has("level=WARN msg=\"stopping") {
		t.Error("the leader exited without handing over")
	}
	load.progresses(t, "without the leader", others)

	load.check(t, others)
	load.undisturbed(t, others)
	if refusals := load.tally(leader).refusals; len(refusals) > 0 {
		t.Errorf("clients of the leader were refused: %q", refusals)
	}
}

func TestProcessCatchesUpBySnapshot(t *testing.T) {
	const written = 160 // MiB: snapshots come every 64
	c := serveCluster(t)
	leader := c.leader(t)
	laggard := c.without(leader)[0]
	laggard.kill()
	// The early keys are never written again, so they outlive the log.
	early, churn := &ledger{valueSize: 100}, &ledger{valueSize: mebibyte, keys: 8}
	succeeds(t, early.write(t, leader.resp, 100))
	succeeds(t, churn.write(t, leader.resp, written))
	audit := func(n *servedNode) {
		t.Helper()
		early.audit(t, n.resp)
		churn.audit(t, n.resp)
	}

	laggard.start(t)
	eventually(t, "the laggard installs a snapshot", func() bool { return laggard.stderr.has("installed a snapshot") })
	// Now there is no majority without the laggard's log.
	third := c.without(leader, laggard)
	third.kill()
	succeeds(t, early.write(t, laggard.resp, 10))
	audit(laggard)
	third.start(t)

	for _, n := range c {
		eventually(t, "node "+n.name+" has a snapshot and a trimmed log", func() bool {
			// A log is trimmed as it is written.
			succeeds(t, early.write(t, n.resp, 1))
			_, logSize := n.files(t, segmentFiles)
			return n.hasSnapshotOf(t, 8*mebibyte) && logSize < written/2*mebibyte
		})
	}
	c.kill()
	c.start(t)
	for _, n := range c {
		audit(n)
		if n.stderr.has("installed a snapshot") {
			t.Errorf("node %s did not restart from its own snapshot", n.name)
		}
	}
}

func TestProcessKeepsALargeValue(t *testing.T) {
	c := serveCluster(t)
	large := &ledger{valueSize: 16 * mebibyte}
	if testing.Short() {
		// Under the race detector, two cores may need longer for the largest value than a request waits.
		large.valueSize = 2 * mebibyte
	}
	succeeds(t, large.write(t, c.without(c.leader(t))[0].resp, 1))
	c.kill()
	c.start(t)
	for _, n := range c {
		large.audit(t, n.resp)
	}
}

func TestProcessEndsAtOnceOnASecondSignal(t *testing.T) {
	c := serveCluster(t)
	leader := c.leader(t)
	// With nobody to take over, the first signal leaves it trying.
	for _, n := range c.without(leader) {
		n.signal(t, syscall.SIGSTOP)
	}
	leader.signal(t, syscall.SIGINT)
	leader.signal(t, syscall.SIGTERM)
	leader.failsWith(t, 1, "second signal")
}

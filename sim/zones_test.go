package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/linearizability"
	"github.com/patchouli/patchouli/shardctl"
)

// zoned returns a calm cluster that has made some changes. Each digit is a node's zone.
func zoned(t *testing.T, zones string, changes ...shardctl.Change) *cluster {
	t.Helper()
	c := calm(t, len(zones), 0)
	c.scenario.zones = zones
	c.settle(t)
	for _, change := range changes {
		c.carryOut(t, change)
	}
	return c
}

func switchTo(zone string) shardctl.Change {
	return shardctl.Change{Kind: shardctl.SwitchZone, Zone: zone}
}

func standby(zone string) shardctl.Change {
	return shardctl.Change{Kind: shardctl.StandbyZone, Zone: zone}
}

func (c *cluster) operator() strike { return strike{cluster: c, dice: newDice(1, "operator", 0)} }

func (c *cluster) carryOut(t *testing.T, change shardctl.Change) {
	t.Helper()
	c.operator().change(change)
	if _, err := c.awaitOverview(planBound, func(o *control.Overview) error {
		if n := len(o.Plans); n == 0 || o.Plans[n-1].Change != change || o.Plans[n-1].Done < len(o.Plans[n-1].Steps) {
			return fmt.Errorf("%v is not done: %v", change, o.Plans)
		}
		return c.unfinishedIn(o)
	}); err != nil {
		t.Fatal(err)
	}
}

// office returns the machine that leads shard 1 in the latest term, or nil, and that term.
func (c *cluster) office() (leader *machine, term uint64) {
	for _, m := range c.machines {
		for _, r := range m.status().Replicas {
			if r.Group == 1 && r.InOffice && r.Term > term {
				leader, term = m, r.Term
			}
		}
	}
	return leader, term
}

func TestFailoverStaysInThePreferredZone(t *testing.T) {
	c := zoned(t, "001", switchTo("zone0"))
	for round := range 12 {
		old, term := c.office()
		old.crash(round%2 == 0)
		c.runFor(1500 * time.Millisecond)
		if leader, next := c.office(); leader == nil || leader.zone() != "zone0" || next != term+1 {
			t.Fatalf("round %d: after %s in term %d, term %d is not led from its zone", round, old.name, term, next)
		}
		old.boot()
		c.runFor(2*time.Second + time.Duration(round)*7*time.Millisecond)
	}
}

// The controller has no part in it, so the map stays as it is.
func TestALeaderHandsBackOnlyToAZoneThatStays(t *testing.T) {
	c := zoned(t, "012", switchTo("zone0"))
	c.runFor(time.Second)
	preferred := c.machines[0]
	preferred.crash(true)
	c.runFor(5 * time.Second)
	_, term := c.office()
	for range 5 {
		preferred.boot()
		c.runFor(time.Second)
		preferred.crash(false)
		c.runFor(3 * time.Second)
	}
	if _, now := c.office(); now != term {
		t.Errorf("a node that came and went took the term from %d to %d", term, now)
	}
	preferred.boot()
	c.runFor(time.Second)
	version := c.layout.Version
	c.runFor(3 * time.Second)
	if leader, _ := c.office(); leader != preferred || c.layout.Version != version {
		t.Errorf("%s leads, and the map went from version %d to %d", leader.name, version, c.layout.Version)
	}
}

func TestAnHeirThatRefusesIsAskedEverLessOften(t *testing.T) {
	c := zoned(t, "012", switchTo("zone0"))
	c.machines[0].process.node.Retire()
	c.runFor(time.Minute)
	if offers := c.reached[probe.HandedBack] / len(c.layout.Groups); offers < 2 || offers > 5 {
		t.Errorf("a leader held up its writes for %d offers in a minute", offers)
	}
}

// timeWrites returns how long the slowest of some writes through a node takes.
func (m *machine) timeWrites(t *testing.T, count int) (slowest time.Duration) {
	t.Helper()
	for range count {
		began := m.now
		if _, err := m.ask(requestIn("0", "INCR n")); err != nil {
			t.Fatal(err)
		}
		slowest = max(slowest, m.now-began)
	}
	return slowest
}

func TestACopyServesReadsAndHoldsNothingUp(t *testing.T) {
	c := zoned(t, "0123", standby("zone3"), switchTo("zone0"))
	near, far := c.machines[0], c.machines[3]
	usual := near.timeWrites(t, 20)
	wantRead := func(stale bool, want string) {
		t.Helper()
		r := requestIn("0", "GET n")
		r.Stale = stale
		if got, err := far.ask(r); err != nil || got.Text != want {
			t.Fatalf("the copy's node read %v (%v), want %s", got, err, want)
		}
	}
	wantRead(false, "20")

	// Cut off, it still has what it had. With one voter down too, the other two are enough.
	s := c.operator()
	s.lasting = 10 * time.Second
	s.cut(func(from, to int) bool { return from == far.index || to == far.index })
	c.machines[2].crash(true)
	if slowest := near.timeWrites(t, 20); slowest > 2*usual {
		t.Errorf("a write took %v, and with the copy %v", slowest, usual)
	}
	wantRead(true, "20")
	wantRead(false, "40")

	// The copy does not make up for a second voter.
	c.machines[1].crash(true)
	x := &exchange{process: near.process, requests: []request.Request{requestIn("0", "INCR n")}, done: func() {}}
	x.start(5 * time.Second)
	c.runFor(6 * time.Second)
	if op := describe(&x.requests[0]); op.Outcome == linearizability.Answered {
		t.Errorf("one voter and a copy answered %v", op.Reply)
	}
}

// A distant copy is always many entries behind a busy leader.
func TestASwitchToADistantCopyFailsNoWrite(t *testing.T) {
	c := zoned(t, "0003", standby("zone3"))
	far := c.machines[3]
	var delay func()
	delay = func() {
		c.operator().eachLink(func(from, to int, l *link) {
			if from == far.index || to == far.index {
				l.heldUntil = c.now + 100*time.Millisecond
			}
		})
		c.after(time.Millisecond, delay)
	}
	delay()
	written := 0
	var write func()
	write = func() {
		x := &exchange{process: c.machines[1].process, requests: []request.Request{requestIn("0", "INCR n")}}
		x.done = func() {
			if written++; c.healed {
				return
			}
			if op := describe(&x.requests[0]); op.Outcome != linearizability.Answered || op.Reply.Int != int64(written) {
				t.Errorf("write %d got %v", written, op.Reply)
				return
			}
			c.after(0, write)
		}
		x.start(4 * time.Second)
	}
	write()
	c.runFor(time.Second)
	c.carryOut(t, switchTo("zone3"))
	if leader, _ := c.office(); leader != far {
		t.Errorf("%s leads", leader.name)
	}
	c.healed = true
}

// Both the old voter and the new are in the zone that is lost, at each step of the move.
func TestAZoneMayBeLostWhileAVoterMovesWithinIt(t *testing.T) {
	for step := 1; ; step++ {
		c := zoned(t, "0120")
		var lost []*machine
		remaining := step
		c.onStep = func(at *probe.Probe) {
			if at != probe.MembersChanged && at != probe.SwapBegun {
				return
			}
			if remaining--; remaining == 0 {
				lost = []*machine{c.machines[0], c.machines[3]}
			}
		}
		i := slices.IndexFunc(c.layout.Group(1).Voters, func(id wire.ReplicaID) bool { return c.layout.Node(id.Node()).Zone == "zone0" })
		c.operator().change(shardctl.Change{Kind: shardctl.DrainNode, Node: c.layout.Node(c.layout.Group(1).Voters[i].Node()).Name})
		if c.runUntil(c.now+5*time.Second, func() bool { return lost != nil }); lost == nil {
			if step < 8 {
				t.Errorf("the move had only %d steps", step-1)
			}
			return
		}
		if err := c.operator().serveWithout(lost); err != nil || c.failure != nil {
			t.Fatalf("at step %d: %v, %v", step, err, c.failure)
		}
	}
}

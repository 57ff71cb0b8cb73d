//go:build unix

package e2e_test

import (
	"iter"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"
)

// A fault strikes a victim. Its heal reports whether it had any effect.
type fault struct {
	name   string
	strike func(r *torture, t *testing.T, victim *servedNode) (heal func() bool)
}

var faults = []fault{
	{"SIGKILL", func(r *torture, t *testing.T, victim *servedNode) func() bool {
		return r.kill(t, servedCluster{victim})
	}},
	{"SIGKILL to all", func(r *torture, t *testing.T, _ *servedNode) func() bool {
		return r.kill(t, r.nodes)
	}},
	{"SIGSTOP", (*torture).freeze},
	{"black hole", func(r *torture, _ *testing.T, victim *servedNode) func() bool {
		return r.network.cut(slices.Concat(r.linksFrom(victim), r.linksTo(victim)), false)
	}},
	{"black hole outward", func(r *torture, _ *testing.T, victim *servedNode) func() bool {
		return r.network.cut(r.linksFrom(victim), false)
	}},
	{"resets inward", func(r *torture, _ *testing.T, victim *servedNode) func() bool {
		return r.network.cut(r.linksTo(victim), true)
	}},
	// The victim loses two nodes, and the rest still reach all three.
	{"resets in part", func(r *torture, _ *testing.T, victim *servedNode) func() bool {
		one, two := servedCluster{victim}, r.nodes.without(victim)[:2]
		return r.network.cut(slices.Concat(linksBetween(one, two), linksBetween(two, one)), true)
	}},
}

func (r *torture) linksFrom(n *servedNode) []link {
	return linksBetween(servedCluster{n}, r.nodes.without(n))
}

func (r *torture) linksTo(n *servedNode) []link {
	return linksBetween(r.nodes.without(n), servedCluster{n})
}

func (r *torture) kill(t *testing.T, victims servedCluster) (heal func() bool) {
	// Another fault may have got to some first.
	victims = slices.DeleteFunc(slices.Clone(victims), func(n *servedNode) bool { return r.killed[n.process] })
	victims.kill()
	for _, n := range victims {
		// One that had already ended by itself must not pass for a victim.
		if status := n.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
			t.Fatalf("node %s ended by itself: %v", n.name, n.cmd.ProcessState)
		}
		r.killed[n.process] = true
	}
	return func() bool {
		if !t.Failed() {
			r.launch(t, victims)
		}
		return len(victims) > 0
	}
}

func (r *torture) freeze(_ *testing.T, victim *servedNode) (heal func() bool) {
	frozen := victim.cmd.Process
	err := frozen.Signal(syscall.SIGSTOP) // fails if another fault has killed it
	return func() bool { return frozen.Signal(syscall.SIGCONT) == nil && err == nil }
}

// A blow is one fault, and how long the round goes on after it.
type blow struct {
	fault
	// aim picks the victim: a group's leader, or past the last group a node.
	aim   int
	lasts time.Duration
}

// schedule yields rounds of blows that overlap. Each fault leads a round before any
// leads two. The seed decides all but who the leaders are.
func schedule(seed uint64) iter.Seq[[]blow] {
	rng := rand.New(rand.NewPCG(seed, 1))
	draw := func(f fault) blow {
		// From less than an election to several, and now and then past the deadline of
		// requests and the patience of connections.
		b := blow{f, rng.IntN(1 + tortureShards + len(tortureNodes)), time.Duration(200+rng.IntN(2000)) * time.Millisecond}
		if rng.IntN(10) == 0 {
			b.lasts = 6 * time.Second
		}
		return b
	}
	return func(yield func([]blow) bool) {
		for {
			for _, i := range rng.Perm(len(faults)) {
				round := []blow{draw(faults[i])}
				if rng.IntN(3) == 0 {
					round = append(round, draw(faults[rng.IntN(len(faults))]))
				}
				if !yield(round) {
					return
				}
			}
		}
	}
}

// inflict deals a round's blows, and heals them all.
func (r *torture) inflict(t *testing.T, round []blow) {
	t.Helper()
	groups := groupsOf(r.nodes[0].fullStatus(t))
	for _, b := range round {
		victim := r.nodes[b.aim%len(r.nodes)]
		if b.aim < len(groups) && groups[b.aim].Leader != "" {
			victim = r.nodes.named(groups[b.aim].Leader)
		}
		r.note(t, "%s at node %s, then %v", b.name, victim.name, b.lasts)
		heal := b.strike(r, t, victim)
		defer func() {
			if heal() {
				r.struck[b.name]++
			}
		}()
		time.Sleep(b.lasts)
	}
}

package pool

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func ignore(error) {}

var errPending = errors.New("the deployment has not ended")

// outcome returns a callback for a deployment, and where it puts the error.
func outcome() (func(error), *error) {
	result := errPending
	return func(err error) { result = err }, &result
}

// until runs the world for as long as the machines are not at those stages.
func (w *world) until(stages func(string) bool) {
	w.Helper()
	for deadline := w.now + Patience; !stages(w.stages()); w.run(10 * time.Microsecond) {
		if w.now > deadline {
			w.Fatalf("the machines stay %s", w.stages())
		}
	}
}

func TestSilentMachinesAreDroppedAndFoundAgain(t *testing.T) {
	w := newWorld(t, 1, 4)
	expectListed := func(n int) {
		t.Helper()
		if listed := w.machines[3].boot.pool.Machines(); len(listed) != n {
			t.Fatalf("at %v it lists %+v", w.now, listed)
		}
	}
	expectListed(4)
	w.machines[0].boot, w.machines[1].cutUntil = nil, w.now+time.Minute // so no flag links the rest
	w.run(silentAfter + time.Second)
	expectListed(2)
	w.run(time.Minute)
	expectListed(3)
	if w.run(forgetAfter); w.machines[3].boot.pool.roll.knows("m0:1") {
		t.Error("a dead machine is never forgotten")
	}
}

func TestTheRollIsBounded(t *testing.T) {
	var r roll
	card := func(i int) Card { return Card{Join: layout.Join{Addr: fmt.Sprint(i), Store: uint64(i)}} }
	for i := range 2 * maxKnown {
		r.note(card(i), 0)
	}
	if len(r) != maxKnown {
		t.Errorf("it holds %d", len(r))
	}
	if r.note(card(-1), silentAfter); !r.knows("-1") {
		t.Error("silent machines keep a new one out")
	}
}

func TestOnePoolServesTwoClusters(t *testing.T) {
	w := newWorld(t, 1, 8)
	for _, step := range []struct {
		through  int
		found    bool
		machines []int
		stages   string
	}{
		{7, true, []int{0, 1, 2}, "MMMFFFFF"},
		{3, true, []int{3, 4}, "MMMMMFFF"},
		{1, false, []int{5, 6}, "MMMMMMMF"},
	} {
		done, err := outcome()
		w.deploy(step.through, step.found, done, step.machines...)
		if w.run(time.Second); *err != nil {
			t.Fatal(*err)
		}
		w.expect(step.stages)
	}
	if first := w.machines[0].folder.Map.Cluster; len(w.clusters) != 2 || w.machines[6].folder.Map.Cluster != first {
		t.Errorf("%d clusters, and the last machine is in %+v", len(w.clusters), w.machines[6].folder.Map)
	}
}

func TestTheLoserOfARaceFreesItsMachinesAtOnce(t *testing.T) {
	w := newWorld(t, 1, 5)
	won, winner := outcome()
	lost, loser := outcome()
	w.deploy(2, true, won, 0, 1, 2)
	w.deploy(3, true, lost, 2, 3, 4)
	w.run(time.Second)
	w.expect("MMMFF")
	if *winner != nil || *loser == nil || errors.Is(*loser, ErrUndecided) || !strings.Contains((*loser).Error(), "m2") {
		t.Errorf("the outcomes are %v and %v", *winner, *loser)
	}
}

func TestADeadMachineHoldsTheOthersOnlyForAWhile(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.machines[2].boot = nil
	done, err := outcome()
	w.deploy(0, true, done, 0, 1, 2)
	w.run(time.Second)
	w.expect("EE-")
	w.run(enlistedFor)
	w.expect("FF-")
	w.start(w.machines[2])
	w.run(Patience)
	if w.expect("FFF"); !errors.Is(*err, ErrUndecided) {
		t.Errorf("the outcome is %v", *err)
	}
}

func TestAFoundingNeedsItsCoordinatorOnlyToInvite(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.deploy(3, true, ignore, 0, 1, 2)
	w.machines[3].boot = nil
	w.until(func(s string) bool { return !strings.Contains(s, "F") })
	for _, m := range w.machines[:3] {
		w.start(m)
	}
	w.run(time.Second)
	w.expect("MMM-")
}

func TestASealedFounderOutlivesItsFellows(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(0, true, ignore, 0, 1, 2)
	w.until(func(s string) bool { return strings.Contains(s, "S") })
	survivor := w.machines[strings.Index(w.stages(), "S")]
	for _, m := range w.machines {
		if m != survivor {
			m.boot = nil
		}
	}
	if w.run(sealedFor - time.Second); survivor.boot.pool.card().Stage != Sealed {
		t.Fatalf("the machines are %s", w.stages())
	}
	if w.run(2 * time.Second); survivor.boot.pool.card().Stage != Free {
		t.Fatalf("the machines are %s", w.stages())
	}
}

func TestAWipedMemberComesBackAsANewNode(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(0, true, ignore, 0, 1, 2)
	w.run(time.Second)
	m := w.machines[1]
	w.wipe(m)
	w.start(m)
	w.run(2 * time.Second)
	if w.expect("MMM"); len(w.clusters) != 1 || m.folder.Identity.Node != 4 {
		t.Errorf("there are %d clusters, and it is node %d", len(w.clusters), m.folder.Identity.Node)
	}
}

func TestAJoinerFollowsItsClusterThroughARecovery(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(0, true, ignore, 0)
	w.run(time.Second)
	w.deploy(0, false, ignore, 1)
	survivor := w.machines[0]
	recovered := *survivor.folder.Map
	recovered.Cluster, recovered.Lineage.Predecessors = 7, []uint64{recovered.Cluster}
	survivor.folder.Map, w.clusters[7] = &recovered, &recovered
	w.start(survivor)
	w.run(time.Second)
	w.expect("MM")
}

func TestRacesUnderFaults(t *testing.T) {
	reached := map[*probe.Probe]int{}
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, 6)
			w.reached, w.loss, w.delay = reached, w.rand.IntN(30), time.Millisecond+w.upTo(200*time.Millisecond)
			wipes := seed%3 == 0
			refused := w.brawl(wipes)
			w.loss = 0
			for deadline := w.now + sealedFor + Patience; strings.Trim(w.stages(), "FM") != ""; w.run(time.Second) {
				if w.now > deadline {
					t.Fatalf("the machines stay %s", w.stages())
				}
			}
			if slices.ContainsFunc(*refused, func(s founding.Seat) bool { return w.adopted[s.To] }) {
				t.Error("a deployment was refused, and took effect")
			}
			if !wipes {
				w.checkMajorities()
			}
		})
	}
	for _, p := range probe.All() {
		if p.Area == probe.Pool && reached[p] == 0 {
			t.Errorf("never reached: %s", p)
		}
	}
}

// brawl starts deployments and faults at random. It returns the seats that have been refused.
func (w *world) brawl(wipes bool) (refused *[]founding.Seat) {
	refused = new([]founding.Seat)
	for range 60 {
		i := w.rand.IntN(len(w.machines))
		switch m, draw := w.machines[i], w.rand.IntN(10); {
		case m.boot == nil:
		case draw < 5:
			var seats []founding.Seat
			found := m.boot.pool.Idle() || draw == 0
			seats = w.deploy(i, found, func(err error) {
				if err != nil && !errors.Is(err, ErrUndecided) {
					*refused = append(*refused, seats...)
				}
			}, w.rand.Perm(len(w.machines))[:2+w.rand.IntN(3)]...)
		case draw < 7:
			m.cutUntil = w.now + w.upTo(2*enlistedFor)
		default:
			if m.boot = nil; wipes && draw == 9 {
				w.wipe(m)
			}
			w.after(w.upTo(time.Duration(1+w.rand.IntN(2)*7)*time.Second), func() { w.start(m) })
		}
		w.run(w.upTo(w.delay) + time.Duration(w.rand.IntN(3)/2)*w.upTo(2*time.Second))
	}
	w.run(Patience)
	return refused
}

// checkMajorities requires that no member was left in a cluster that can never work.
func (w *world) checkMajorities() {
	for _, m := range w.machines {
		if m.folder.Map == nil {
			continue
		}
		for _, g := range m.folder.Map.Groups {
			absent := slices.DeleteFunc(slices.Clone(g.Voters), func(id wire.ReplicaID) bool { return w.adopted[m.folder.Map.Node(id.Node()).Store] })
			if 2*len(absent) >= len(g.Voters) {
				w.Fatalf("%s is in a cluster whose group %d lacks %v of %v", m.plan.Name, g.ID, absent, g.Voters)
			}
		}
	}
}

// A message goes to a free machine and to a member. Whatever it says, both must go on, and
// be able to start again.
func FuzzMessage(f *testing.F) {
	prepare := func(t testing.TB) *world {
		w := newWorld(t, 1, 2)
		w.deploy(0, true, ignore, 0)
		w.run(time.Second)
		return w
	}
	w := prepare(f)
	member, free := w.machines[0].boot.pool, w.machines[1].boot.pool
	founds, err := member.draft(Order{Machines: free.Machines(), Found: true, Shards: 1, Replicas: 1})
	if err != nil {
		f.Fatal(err)
	}
	for _, m := range []message{
		{Card: member.card(), Invitation: founds},
		{Card: member.card(), Invitation: member.invite(member.card().Cluster, free.card()), Known: []string{"x:1"}},
		{Card: free.card(), Curious: true, Joining: member.card().Cluster},
	} {
		body, err := json.Marshal(m)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		w := prepare(t)
		for _, m := range w.machines {
			fuzzing.Bounded(t, 0, body, func() { m.boot.pool.Receive(body) })
			w.run(time.Second)
			w.start(m)
		}
	})
}

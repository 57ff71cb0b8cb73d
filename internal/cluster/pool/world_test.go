package pool

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// A world runs pools and nothing else. Unlike package sim it can hold several clusters,
// whose controllers admit whoever asks.
type world struct {
	testing.TB
	rand     *rand.Rand
	now      time.Duration
	events   []event // the next one last
	machines []*machine
	// loss is in percent, and delay the longest that a frame or a write takes.
	loss  int
	delay time.Duration
	// clusters holds the newest map of each, and adopted the stores that have joined one.
	clusters map[uint64]*layout.Map
	adopted  map[uint64]bool
	reached  map[*probe.Probe]int
}

type event struct {
	at  time.Duration
	run func()
}

// A machine has a folder, and a boot unless it is down.
type machine struct {
	plan     founding.Plan
	folder   founding.Folder
	boot     *boot
	cutUntil time.Duration
}

// newWorld starts machines that all name the first.
func newWorld(t testing.TB, seed uint64, machines int) *world {
	w := &world{
		TB: t, rand: rand.New(rand.NewPCG(seed, 0)), delay: 5 * time.Millisecond,
		clusters: map[uint64]*layout.Map{}, adopted: map[uint64]bool{}, reached: map[*probe.Probe]int{},
	}
	for i := range machines {
		name := fmt.Sprint("m", i)
		m := &machine{plan: founding.Plan{Name: name, Addr: name + ":1", Join: "m0:1", Idle: true, Machine: layout.StoreMachine}}
		w.machines = append(w.machines, m)
		w.wipe(m)
		w.start(m)
	}
	w.run(2 * time.Second)
	return w
}

func (w *world) after(d time.Duration, run func()) {
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at <= w.now+d })
	w.events = slices.Insert(w.events, i, event{w.now + d, run})
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

func (w *world) run(d time.Duration) {
	end := w.now + d
	for last := len(w.events) - 1; last >= 0 && w.events[last].at <= end; last = len(w.events) - 1 {
		next := w.events[last]
		w.events, w.now = w.events[:last], next.at
		next.run()
	}
	w.now = end
}

func (w *world) wipe(m *machine) {
	m.boot, m.folder = nil, founding.Folder{Identity: founding.Identity{Store: w.rand.Uint64()}}
}

func (w *world) start(m *machine) {
	if m.folder.Identity.Boot++; m.folder.Map != nil {
		m.folder.Identity.Enlistment, m.folder.Identity.Former = nil, 0
	}
	b := &boot{w: w, m: m, folder: m.folder}
	m.boot = b
	b.pool = Start(Config{
		World: b, Loop: b, Logger: slog.New(slog.DiscardHandler), Plan: m.plan,
		Folder:  func() founding.Folder { return b.folder },
		Save:    func(id founding.Identity, done func()) { b.write(founding.Folder{Identity: id}, done) },
		Adopt:   b.adopt,
		Sponsor: b.sponsor,
		Members: func() []string { return nil },
	})
}

// deploy has a machine deploy those at the given indexes, as it last saw them.
func (w *world) deploy(through int, found bool, done func(error), indexes ...int) []founding.Seat {
	p, order := w.machines[through].boot.pool, Order{Found: found, Shards: 2, Replicas: 3}
	for _, c := range p.Machines() {
		if slices.ContainsFunc(indexes, func(i int) bool { return w.machines[i].plan.Name == c.Name }) {
			order.Machines = append(order.Machines, c)
		}
	}
	return p.Deploy(order, done)
}

// stages has a letter for each machine: Free, Enlisted, Sealed, Member, or - if it is down.
func (w *world) stages() (letters string) {
	for _, m := range w.machines {
		if m.boot == nil {
			letters += "-"
		} else {
			letters += string("FESM"[m.boot.pool.card().Stage])
		}
	}
	return letters
}

func (w *world) expect(stages string) {
	w.Helper()
	if got := w.stages(); got != stages {
		w.Fatalf("at %v the machines are %s, want %s", w.now, got, stages)
	}
}

// A boot is the world and the loop of one run of a machine.
type boot struct {
	loop.World
	loop.Loop
	w      *world
	m      *machine
	pool   *Pool
	folder founding.Folder
}

func (b *boot) Now() time.Duration   { return b.w.now }
func (b *boot) Rand() *rand.Rand     { return b.w.rand }
func (b *boot) Reach(p *probe.Probe) { b.w.reached[p]++ }
func (b *boot) Stop(reason error)    { b.w.Fatal(reason) }

func (b *boot) After(d time.Duration, event func()) {
	b.w.after(d, func() {
		if b.m.boot == b {
			event()
		}
	})
}

func (b *boot) Send(addr string, frame []byte) {
	w := b.w
	i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.plan.Addr == addr })
	if i < 0 || w.now < max(b.m.cutUntil, w.machines[i].cutUntil) || w.rand.IntN(100) < w.loss {
		return
	}
	_, body := wire.Split(frame)
	deliver := func() {
		if to := w.machines[i].boot; to != nil {
			to.pool.Receive(body)
		}
	}
	if w.after(w.upTo(w.delay), deliver); w.rand.IntN(100) < w.loss {
		w.after(w.upTo(20*time.Second), deliver)
	}
}

// write can be cut short before it has reached the disk, and after.
func (b *boot) write(folder founding.Folder, done func()) {
	b.After(b.w.upTo(b.w.delay), func() {
		b.m.folder = folder
		if store := folder.Identity.Store; folder.Map != nil {
			if b.w.adopted[store] {
				b.w.Fatalf("%s has joined with a store that had joined before", b.m.plan.Name)
			}
			b.w.adopted[store] = true
		}
		b.After(b.w.upTo(b.w.delay), func() {
			b.folder = folder
			done()
		})
	})
}

func (b *boot) adopt(m *layout.Map, self wire.NodeID) {
	folder := b.folder
	if b.m.folder.Map != nil || m.Node(self).Store != b.m.folder.Identity.Store {
		b.w.Fatalf("%s, whose disk has %+v, takes the place %+v", b.m.plan.Name, b.m.folder, m.Node(self))
	}
	if b.w.clusters[m.Cluster] == nil {
		b.w.clusters[m.Cluster] = m
	}
	folder.Map, folder.Identity.Node = m, self
	b.write(folder, func() {})
}

func (b *boot) sponsor(j layout.Join) {
	m := *b.w.clusters[b.folder.Map.Cluster]
	if placeOf(&m, j.Store) == 0 {
		m.Nodes = slices.Clone(m.Nodes)
		if old := m.NodeNamed(j.Name); old != nil {
			old.State = layout.Superseded
		}
		m.Nodes = append(m.Nodes, layout.Node{ID: wire.NodeID(len(m.Nodes) + 1), Name: j.Name, Addr: j.Addr, Store: j.Store})
	}
	b.w.clusters[m.Cluster], b.folder.Map = &m, &m
}

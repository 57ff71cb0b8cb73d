package control

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

const tick = 100 * time.Millisecond

// A toy is a cluster of fake nodes that obey the map. It has the real controller, with
// one machine that stands for its log and a driver on every node.
type toy struct {
	t       testing.TB
	rng     *rand.Rand
	now     time.Duration
	machine *Machine
	first   *layout.Map
	nodes   []*toyNode
	byID    map[wire.NodeID]*toyNode
	groups  map[wire.GroupID]*toyGroup
	pending map[time.Duration][]func()
	watch   watch
	// rough loses and delays messages, and changes leaders for no reason.
	rough bool
	// heap is the bytes in slot 0, beyond the one that every slot has.
	heap int64

	officeTerm uint64
	inFlight   bool
}

type toyNode struct {
	layout.Join
	id     wire.NodeID
	up     bool
	serial uint64
	m      *layout.Map
	driver *Driver
}

// A toyGroup is the truth that a group's log would hold.
type toyGroup struct {
	members, learners    []wire.ReplicaID
	voters, copies       []wire.ReplicaID
	epoch, settled, term uint64
	leader               *toyNode
	slots                slots.Set
	quota                layout.Quota
	finished             uint64
	moved                bool
	moving               layout.Progress
}

func founders(count, zones int) (joins []layout.Join) {
	for i := range count {
		joins = append(joins, layout.Join{Name: fmt.Sprint("n", i+1), Zone: fmt.Sprint("z", i%zones), Store: uint64(i + 1), Boot: 1})
	}
	return joins
}

func newToy(t testing.TB, seed uint64, joins []layout.Join, shards int, settings layout.Settings) *toy {
	first, err := Found(7, layout.StoreMachine, joins, shards, 1<<30, settings)
	if err != nil {
		t.Fatal(err)
	}
	c := &toy{
		t: t, rng: rand.New(rand.NewPCG(seed, 1)), machine: NewMachine(), first: first,
		byID: map[wire.NodeID]*toyNode{}, groups: map[wire.GroupID]*toyGroup{}, pending: map[time.Duration][]func(){},
	}
	for _, j := range joins {
		c.nodes = append(c.nodes, &toyNode{Join: j, up: true, driver: NewDriver()})
		c.learn(c.nodes[len(c.nodes)-1], first)
	}
	c.foundGroups(first)
	c.run(2 * time.Second)
	return c
}

func (c *toy) chance(oneIn int) bool { return c.rng.IntN(oneIn) == 0 }

// send runs f after a delay, or when the going is rough perhaps much later or never.
func (c *toy) send(f func()) {
	delay := 1
	if c.rough {
		if c.chance(8) {
			return
		}
		if delay += c.rng.IntN(3); c.chance(30) {
			delay += c.rng.IntN(300)
		}
	}
	c.after(delay, f)
}

func (c *toy) after(ticks int, f func()) {
	at := c.now + time.Duration(ticks)*tick
	c.pending[at] = append(c.pending[at], f)
}

func (c *toy) run(d time.Duration) {
	for range d / tick {
		c.now += tick
		for _, f := range c.pending[c.now] {
			f()
		}
		delete(c.pending, c.now)
		for _, id := range slices.Sorted(maps.Keys(c.groups)) {
			c.stepGroup(id, c.groups[id])
		}
		for i, n := range c.nodes {
			if n.up && (int(c.now/tick)+i)%int(layout.ReportInterval/tick) == 0 {
				c.stepNode(n)
			}
		}
		c.stepController()
	}
}

// until runs the cluster until done, which must come within the limit.
func (c *toy) until(what string, limit time.Duration, done func() bool) {
	c.t.Helper()
	for deadline := c.now + limit; !done(); c.run(tick) {
		if c.now >= deadline {
			m := c.machine.Map()
			c.t.Fatalf("waited %v until %s\n%+v\n%+v\n%v", limit, what, m.Nodes, m.Groups, unfinished(c.machine.state.plans))
		}
	}
}

func (c *toy) learn(n *toyNode, m *layout.Map) {
	if m == nil || n.m != nil && m.Version <= n.m.Version {
		return
	}
	n.m = m
	if self := m.NodeNamed(n.Name); self != nil && self.Store == n.Store {
		n.id, c.byID[self.ID] = self.ID, n
	}
}

func (c *toy) stepNode(n *toyNode) {
	current := c.machine.Map()
	c.send(func() { c.learn(n, current) })
	if n.m == nil {
		return
	}
	n.serial++
	join, report := n.Join, layout.Report{Node: n.id, Boot: n.Boot, Serial: n.serial, Addr: n.Addr, Zone: n.Zone, Pool: n.Pool, Capacity: n.Capacity, MapVersion: n.m.Version}
	for i := range n.m.Groups {
		if id := n.m.Groups[i].ID; n.m.Groups[i].ReplicaOn(n.id) != 0 && c.groups[id] != nil && c.groups[id].leader == n {
			report.Led = append(report.Led, c.withHalf(c.report(id), n.m))
		}
	}
	for _, replica := range n.m.Groups[0].Replicas() {
		c.send(func() {
			switch to := c.byID[replica.Node()]; {
			case to == nil || !to.up:
			case report.Node == 0:
				to.driver.Request(join, c.now)
			default:
				to.driver.Observe(report, c.now)
			}
		})
	}
}

func (c *toy) report(id wire.GroupID) layout.GroupReport {
	g := c.groups[id]
	r := layout.GroupReport{
		Group: id, Term: g.term, Settled: g.settled, Bytes: int64(g.slots.Len()), Quota: g.quota,
		Finished: g.finished, Moved: g.moved, Moving: g.moving,
	}
	for i, replica := range slices.Concat(g.members, g.learners) {
		r.Lag = append(r.Lag, layout.Lag{Replica: replica, Learner: i >= len(g.members), Current: c.running(id, replica)})
	}
	return r
}

func (c *toy) foundGroups(m *layout.Map) {
	for _, g := range m.Groups {
		if c.groups[g.ID] == nil {
			c.groups[g.ID] = &toyGroup{
				members: g.Founders, voters: g.Founders, epoch: 1, settled: 1, slots: slots.Set{}.With(g.FoundingSlots),
			}
		}
	}
}

// running reports whether a replica's node is up and has heard that it holds it.
func (c *toy) running(id wire.GroupID, replica wire.ReplicaID) bool {
	n := c.byID[replica.Node()]
	return n != nil && n.up && n.m.Group(id) != nil && n.m.Group(id).ReplicaOn(n.id) == replica
}

func (c *toy) majority(id wire.GroupID, members []wire.ReplicaID) bool {
	up := 0
	for _, replica := range members {
		if c.running(id, replica) {
			up++
		}
	}
	return 2*up > len(members)
}

func (c *toy) elect(id wire.GroupID, g *toyGroup, replica wire.ReplicaID) {
	if slices.Contains(g.members, replica) && c.running(id, replica) {
		g.leader, g.moving = c.byID[replica.Node()], layout.Progress{}
		g.term++
	}
}

func (c *toy) stepGroup(id wire.GroupID, g *toyGroup) {
	switch {
	case !c.majority(id, g.members):
		g.leader = nil
		return
	case g.term == 0:
		c.elect(id, g, g.members[0])
		g.term = 1
		return
	case g.leader == nil || !g.leader.up || !slices.Contains(nodesOf(g.members), g.leader.id) || c.rough && c.chance(200):
		g.leader = nil
		c.elect(id, g, g.members[c.rng.IntN(len(g.members))])
		return
	}
	m := g.leader.m
	wanted := m.Group(id)
	if wanted == nil {
		return
	}
	if wanted.Epoch > g.epoch {
		g.epoch, g.voters, g.copies = wanted.Epoch, wanted.Voters, wanted.Copies
	}
	if g.settled != g.epoch && c.chance(2) {
		c.changeMembers(id, g)
	}
	if move := moveOf(m, id); move != nil && move.From == id && move.ID > g.finished {
		c.moveSlots(g, move)
	}
	if wanted.Lead != 0 && wanted.Lead != g.leader.id {
		c.elect(id, g, wanted.ReplicaOn(wanted.Lead))
	}
}

func (c *toy) changeMembers(id wire.GroupID, g *toyGroup) {
	g.learners = slices.DeleteFunc(g.learners, func(r wire.ReplicaID) bool { return !slices.Contains(slices.Concat(g.voters, g.copies), r) })
	for _, r := range g.copies {
		if !slices.Contains(g.members, r) && !slices.Contains(g.learners, r) {
			g.learners = append(g.learners, r)
		}
	}
	for _, r := range g.voters {
		switch {
		case slices.Contains(g.members, r):
			continue
		case !slices.Contains(g.learners, r):
			g.learners = append(g.learners, r)
		case c.running(id, r):
			g.members, g.learners = append(slices.Clone(g.members), r), without(g.learners, r)
		}
		return
	}
	for _, r := range g.members {
		if rest := without(g.members, r); !slices.Contains(g.voters, r) && c.majority(id, rest) {
			g.members = rest
			return
		}
	}
	if len(g.members) == len(g.voters) {
		g.settled = g.epoch
	}
}

func (c *toy) moveSlots(g *toyGroup, move *layout.Move) {
	to := c.groups[move.To]
	switch {
	case move.Cancelled:
		g.finished, g.moved, g.moving = move.ID, false, layout.Progress{}
	case move.Paused || to.leader == nil:
	case g.moving.Copied < 8:
		g.moving = layout.Progress{Move: move.ID, Copied: g.moving.Copied + 1, Total: 8}
	case !g.slots.Covers(move.Slots):
		c.t.Fatalf("move %+v is of slots that the shard does not serve", *move)
	default:
		g.slots, to.slots = g.slots.Without(move.Slots), to.slots.With(move.Slots)
		g.finished, g.moved, g.moving = move.ID, true, layout.Progress{}
	}
}

func (c *toy) stepController() {
	g := c.groups[layout.Controller]
	if g.leader == nil {
		return
	}
	if g.term != c.officeTerm {
		c.officeTerm, c.inFlight = g.term, false
		g.leader.driver.TakeOffice(c.now)
	}
	g.leader.driver.Follow(c.machine, c.now)
	if c.inFlight {
		return
	}
	op, term := g.leader.driver.Decide(c.machine, c.first, c.now), g.term
	if op == nil {
		return
	}
	commit := func() {
		if _, err := c.apply(op); err != nil && !errors.Is(err, ErrOutdated) {
			c.t.Fatal("the driver's operation was refused:", err)
		}
	}
	c.inFlight = true
	c.after(1, func() { c.inFlight = c.inFlight && c.officeTerm != term })
	if c.send(commit); c.rough && c.chance(4) {
		c.after(1+c.rng.IntN(200), commit)
	}
}

func (c *toy) apply(op []byte) (uint64, error) {
	id, err := ParseReply(c.machine.Apply(op))
	if m := c.machine.Map(); m != nil {
		c.foundGroups(m)
		c.check(m)
	}
	return id, err
}

func (c *toy) must(op []byte) uint64 {
	c.t.Helper()
	id, err := c.apply(op)
	if err != nil {
		c.t.Fatal(err)
	}
	return id
}

func (c *toy) overview() *Overview {
	c.t.Helper()
	c.until("the controller has a leader", time.Minute, func() bool { return c.groups[layout.Controller].leader != nil })
	o, err := DecodeOverview(c.groups[layout.Controller].leader.driver.Overview(c.machine, c.now))
	if err != nil {
		c.t.Fatal(err)
	}
	return o
}

func (c *toy) submit(change shardctl.Change) uint64 {
	c.t.Helper()
	o := c.overview()
	p, err := o.Plan(change, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	return c.must(o.Submit(p))
}

func (c *toy) plan() shardctl.Plan {
	plans := c.overview().Plans
	return plans[len(plans)-1]
}

func (c *toy) finish() shardctl.Plan {
	c.t.Helper()
	c.until("the plan ends", 10*time.Minute, func() bool { return unfinished(c.machine.state.plans) == nil })
	return c.plan()
}

// change makes a change of which every step must be done.
func (c *toy) change(change shardctl.Change) shardctl.Plan {
	c.t.Helper()
	c.submit(change)
	p := c.finish()
	if p.State != shardctl.PlanDone || p.Done != len(p.Steps) {
		c.t.Fatal(p)
	}
	return p
}

// start starts a node with a new folder.
func (c *toy) start(name, zone string) *toyNode {
	n := &toyNode{Join: layout.Join{Name: name, Zone: zone, Store: uint64(len(c.nodes) + 1), Boot: 1}, up: true, driver: NewDriver()}
	c.nodes = append(c.nodes, n)
	return n
}

func (c *toy) join(name string) *toyNode {
	c.t.Helper()
	n := c.start(name, "z0")
	c.until(name+" has joined", time.Minute, func() bool { return n.id != 0 })
	c.run(time.Second)
	return n
}

func (c *toy) restart(n *toyNode) {
	n.Boot++
	n.up, n.serial, n.driver, n.Addr = true, 0, NewDriver(), fmt.Sprint("host", n.Boot)
}

// whole reports whether every group has all its replicas, and on nodes that are up.
func (c *toy) whole() bool {
	m, holders := c.machine.Map(), 0
	for _, n := range m.Nodes {
		if n.State == layout.Active && !m.Settings.OnStandby(&n) && c.byID[n.ID] != nil && c.byID[n.ID].up {
			holders++
		}
	}
	return !slices.ContainsFunc(m.Groups, func(g layout.Group) bool {
		return !settled(&g) || len(g.Voters) < min(m.Settings.Wanted(g.ID), holders) ||
			slices.ContainsFunc(g.Voters, func(r wire.ReplicaID) bool { return !c.running(g.ID, r) })
	})
}

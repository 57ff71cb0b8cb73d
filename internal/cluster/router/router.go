// Package router takes requests on any node to the group that serves them, and
// brings back the one honest answer.
//
// It batches whatever is waiting, and sends a batch to the same group, under the
// same number, until a result comes out of the log; the group runs each number at
// most once. Nothing else is proof of anything: a node that is not the leader now
// may have logged an earlier copy. So a write goes to another shard, or is reported
// as not applied, only if it was never sent, or if the log said that it did not run.
//
// A request that needs several shards gets a coordinator (package txn), which runs
// here as a coroutine. Only those have deadlines: whoever starts a Task cancels it.
package router

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// Config connects a Router to its node.
type Config struct {
	Loop   loop.Loop
	Tuning tuning.Tuning
	// OnReady is told when the node becomes able to serve every slot, and when it
	// ceases to be.
	OnReady func(ready bool)
}

// A Router runs on one loop, from which all its methods must be called.
type Router struct {
	Config
	peers *wire.Peers // nil until Connect
	boot  uint64
	// early holds the tasks that were started before that.
	early []Task

	links   []*link // in the map's order
	byGroup map[wire.GroupID]*link
	layout  *layout.Map
	// owners is the map, corrected by what shards have said since.
	owners [slots.Count]wire.GroupID

	spread  spreadKeys
	waiting *waiting
	// origin, latches and holds are shared by the coordinators, which are among the routines.
	origin   txn.Origin
	latches  latches
	holds    map[uint64]*coordinator
	depots   map[string]*depot       // by the IDs of their keys
	boarding map[wire.GroupID]*depot // that are about to send off their first convoy
	routines []*routine
	// fetched counts the bytes that the routines hold.
	fetched int

	lastSeq uint64
	// watched are the links that wait for an answer, or for a leader.
	watched  []*link
	watching bool
	// unready counts the links that serve slots and cannot serve them now.
	unready int
	ready   bool
}

// A Task is work for a Router: an *Op, a *Call, a *Pinning or a *Resolution. It ends exactly once.
type Task interface {
	start(*Router)
	cancel(reason string)
	// Abandon ends the task, unless it has ended, when its router has stopped or it
	// was never started.
	Abandon(reason string)
}

// New returns a Router. Tasks wait in it until Connect.
func New(cfg Config) *Router {
	r := &Router{Config: cfg, byGroup: map[wire.GroupID]*link{}, spread: spreadKeys{}, latches: latches{}, holds: map[uint64]*coordinator{}}
	r.waiting, r.depots, r.boarding = newWaiting(r), map[string]*depot{}, map[wire.GroupID]*depot{}
	return r
}

// Connect says that the node is a member. boot is greater at each of its starts,
// and names the router's sessions.
func (r *Router) Connect(peers *wire.Peers, boot uint64, m *layout.Map) {
	r.peers, r.boot = peers, boot
	r.origin = txn.Origin{
		ID: uint64(peers.Self)<<32 + boot, ChunkSize: r.Tuning.MoveChunkSize, Lease: r.Tuning.Lease(),
		OnBuckets: func(k keyspace.Key, buckets int) { r.spread.note(string(k.Namespace), k.Name, buckets) },
	}
	r.SetMap(m)
	for _, t := range r.early {
		t.start(r)
	}
	r.early = nil
}

// Start begins a task.
func (r *Router) Start(t Task) {
	if r.peers == nil {
		r.early = append(r.early, t)
	} else {
		t.start(r)
	}
}

// Close releases what unfinished transactions hold. The loop and its jobs must have ended.
func (r *Router) Close() {
	for _, routine := range r.routines {
		routine.stop()
	}
}

// Cancel ends a started task now, unless it has ended.
func (r *Router) Cancel(t Task, reason string) {
	if i := slices.Index(r.early, t); i >= 0 {
		r.early = slices.Delete(r.early, i, i+1)
	}
	t.cancel(reason)
}

// SetMap takes a newer map.
func (r *Router) SetMap(m *layout.Map) {
	r.origin.Events = pubsub.SettingIn(m).InEffect()
	previous := r.links
	r.layout, r.links = m, make([]*link, len(m.Groups))
	for i := range m.Groups {
		g := &m.Groups[i]
		if r.byGroup[g.ID] == nil {
			r.byGroup[g.ID] = newLink(r, g)
		}
		r.links[i] = r.byGroup[g.ID]
		r.links[i].setGroup(g)
		for _, owned := range g.Slots {
			r.setOwner(owned, g.ID)
		}
	}
	for _, l := range previous {
		if m.Group(l.group.ID) == nil {
			delete(r.byGroup, l.group.ID)
			l.close()
		}
	}
	r.noteReadiness()
}

func (r *Router) setOwner(owned slots.Range, group wire.GroupID) {
	for slot := owned.Start; slot < owned.End; slot++ {
		r.owners[slot] = group
	}
}

// redirect takes a shard's word on where slots went. If the shard does not know, or
// names one that we do not, the map is the best guess.
func (r *Router) redirect(moved slots.Range, to wire.GroupID) {
	r.Loop.Reach(probe.Redirected)
	if to != layout.Controller && r.byGroup[to] != nil {
		r.setOwner(moved, to)
		return
	}
	for _, g := range r.layout.Shards() {
		for _, owned := range g.Slots.Within(moved) {
			r.setOwner(owned, g.ID)
		}
	}
}

// SetPeers takes new addresses, and news of who answers.
func (r *Router) SetPeers(all []wire.Peer) {
	before := *r.peers
	r.peers.All = all
	for _, l := range r.links {
		if before.Find(l.leader).Reachable && !r.peers.Find(l.leader).Reachable {
			l.doubtLeader()
		}
	}
	r.noteReadiness()
}

// SetStanding passes on what a local replica knows.
func (r *Router) SetStanding(group wire.GroupID, s wire.Standing) {
	if l := r.byGroup[group]; l != nil {
		l.setStanding(s)
		r.noteReadiness()
	}
}

// Leaders returns the leader of each group that is known to have one.
func (r *Router) Leaders() map[wire.GroupID]wire.NodeID {
	leaders := map[wire.GroupID]wire.NodeID{}
	for _, l := range r.links {
		if l.leader != 0 {
			leaders[l.group.ID] = l.leader
		}
	}
	return leaders
}

// Receive handles an Outcome, a PartOutcome, a LeaderClaim or a Ring.
func (r *Router) Receive(h wire.Header, body []byte) {
	l := r.byGroup[h.Group]
	if l == nil || !r.peers.Accepts(h) {
		return
	}
	in := codec.NewReader(body)
	switch h.Kind {
	case wire.Ring:
		r.waiting.receiveRing(in)
	case wire.Outcome:
		if result := wire.ReadResult(&in); in.Finish() == nil {
			l.receive(result)
		}
	case wire.PartOutcome:
		if instalment := wire.ReadInstalment(&in); in.Finish() == nil {
			l.receiveInstalment(instalment)
		}
	default:
		if claim := wire.ReadClaim(&in); in.Finish() == nil {
			l.hearClaim(h.From, claim)
			r.noteReadiness()
		}
	}
}

func (r *Router) noteReadiness() {
	if ready := r.unready == 0; ready != r.ready {
		r.ready = ready
		r.OnReady(ready)
	}
}

// watch has a link looked at on every tick, until it waits for nothing. An idle
// router sets no timer.
func (r *Router) watch(l *link) {
	if !l.watched {
		l.watched = true
		r.watched = append(r.watched, l)
	}
	r.keepTicking()
}

func (r *Router) keepTicking() {
	if !r.watching {
		r.watching = true
		r.Loop.After(r.Tuning.Tick, r.tick)
	}
}

func (r *Router) tick() {
	links := r.watched
	r.watched, r.watching = nil, false
	for _, l := range links {
		l.watched = false
		l.tick()
	}
	for _, routine := range slices.Clone(r.routines) {
		routine.tick()
	}
	if len(r.routines) > 0 {
		r.keepTicking()
	}
	r.noteReadiness()
}

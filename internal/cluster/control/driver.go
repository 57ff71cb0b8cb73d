package control

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// silentAfter is the silence after which a node no longer counts as live: it is
	// given nothing new, and another folder may take its name.
	silentAfter = 3 * time.Second
	// giveUpAfter is the silence after which nothing waits for a node any longer.
	giveUpAfter = 10 * time.Second
	// leadTimeout is how long a leader is asked to hand over.
	leadTimeout = 5 * time.Second
	// retireAfter lets writes that are on their way to an emptied shard be refused
	// through its log, which is the only certain answer.
	retireAfter = 10 * time.Second
	// reviewInterval is how often the leader looks over a cluster that has no news.
	reviewInterval = 250 * time.Millisecond

	// requestLife is how long a request to join is kept unless it is repeated.
	requestLife = 5 * time.Second
	maxRequests = layout.MaxNodes
	// These bound what is remembered of reports, with room for those that have left.
	maxHeardNodes  = 4 * layout.MaxNodes
	maxHeardGroups = 4 * layout.MaxShards
)

// A Driver is what one replica of the controller has heard, and on the leader decides
// what to do about it. Nothing in it is replicated. Times are from a monotonic clock.
type Driver struct {
	nodes    map[wire.NodeID]*heardNode
	groups   map[wire.GroupID]*heardGroup
	requests []joinRequest
	quota    layout.Quota
	tracked  *layout.Map

	office time.Duration
	// fence is the revision that this leader found on taking office. Until the state has
	// moved on, an operation of the one before could still be accepted.
	fence      uint64
	fenceKnown bool
	// waits holds the start of each wait that is under way.
	waits map[wait]waitStart
	// A split waits for a long enough lull, and is not looked for before nextSplit.
	lull      lull
	nextSplit time.Duration

	// There is nothing to decide until there is news, a new state, or time has passed.
	news       bool
	reviewed   *state
	nextReview time.Duration
}

type heardNode struct {
	// last is the latest report, without its groups. Its Node is zero if there is none.
	last layout.Report
	// at is when that came, or else when the node was first seen in the map.
	at time.Duration
}

type heardGroup struct {
	last layout.GroupReport
	at   time.Duration
	// It came in this report of this node.
	node         wire.NodeID
	boot, serial uint64
}

type joinRequest struct {
	layout.Join
	first, last time.Duration
}

// NewDriver returns a driver that has heard nothing.
func NewDriver() *Driver {
	return &Driver{nodes: map[wire.NodeID]*heardNode{}, groups: map[wire.GroupID]*heardGroup{}}
}

// TakeOffice says that this replica has become the leader. Silence counts only from
// here, since it may be this node that was cut off.
func (d *Driver) TakeOffice(now time.Duration) {
	d.office, d.fenceKnown, d.waits, d.news = now, false, nil, true
}

// Observe takes in a node's report. One that is no later than the last is ignored.
func (d *Driver) Observe(r layout.Report, now time.Duration) {
	n := entry(d.nodes, r.Node, maxHeardNodes, func(n *heardNode) bool { return now-n.at > giveUpAfter })
	if n == nil || n.last.Node != 0 && cmp.Or(cmp.Compare(r.Boot, n.last.Boot), cmp.Compare(r.Serial, n.last.Serial)) <= 0 {
		return
	}
	d.news = d.news || !d.live(r.Node, now) || r.Boot != n.last.Boot
	for _, led := range r.Led {
		if led.Quota.Serial > d.quota.Serial {
			d.quota, d.news = led.Quota, true
		}
		g := entry(d.groups, led.Group, maxHeardGroups, func(g *heardGroup) bool { return now-g.at > giveUpAfter })
		if g == nil || led.Term < g.last.Term {
			continue
		}
		d.news = d.news || r.Node != g.node || led.Settled != g.last.Settled || led.Finished != g.last.Finished
		*g = heardGroup{last: led, at: now, node: r.Node, boot: r.Boot, serial: r.Serial}
	}
	r.Led = nil
	n.last, n.at = r, now
}

// entry finds or adds an entry. A full table drops its stale ones, and may return nil.
func entry[K comparable, V any](table map[K]*V, key K, limit int, stale func(*V) bool) *V {
	if table[key] == nil {
		if len(table) >= limit {
			maps.DeleteFunc(table, func(_ K, v *V) bool { return stale(v) })
		}
		if len(table) < limit {
			table[key] = new(V)
		}
	}
	return table[key]
}

// Request takes in a request to join. The node must repeat it at least every few seconds
// until it is in the map.
func (d *Driver) Request(j layout.Join, now time.Duration) {
	d.expireRequests(now)
	switch i := slices.IndexFunc(d.requests, func(r joinRequest) bool { return r.Store == j.Store }); {
	case checkJoin(j) != nil:
	case i < 0 && len(d.requests) < maxRequests:
		d.requests, d.news = append(d.requests, joinRequest{j, now, now}), true
	case i >= 0 && j.Boot >= d.requests[i].Boot:
		d.requests[i].Join, d.requests[i].last = j, now
	}
}

func (d *Driver) expireRequests(now time.Duration) {
	d.requests = slices.DeleteFunc(d.requests, func(r joinRequest) bool { return now-r.last > requestLife })
}

// track starts counting the silence of nodes that are new in the map, and forgets those
// that have left it.
func (d *Driver) track(s *state, now time.Duration) {
	m := s.layout
	if d.tracked == m {
		return
	}
	d.tracked = m
	maps.DeleteFunc(d.nodes, func(id wire.NodeID, _ *heardNode) bool { return id <= s.lastNode && m.Node(id) == nil })
	maps.DeleteFunc(d.groups, func(id wire.GroupID, _ *heardGroup) bool { return id <= s.lastGroup && m.Group(id) == nil })
	for _, n := range m.Nodes {
		if d.nodes[n.ID] == nil {
			d.nodes[n.ID] = &heardNode{at: now}
		}
	}
}

// live reports whether a node has been heard lately. Just after taking office, a node
// may be neither live nor silent for long.
func (d *Driver) live(id wire.NodeID, now time.Duration) bool {
	n := d.nodes[id]
	return n != nil && n.last.Node != 0 && now-n.at < silentAfter
}

func (d *Driver) silence(id wire.NodeID, now time.Duration) time.Duration {
	if n := d.nodes[id]; n != nil {
		return max(0, now-max(n.at, d.office))
	}
	return 0
}

// leader returns the live node whose latest report says that it leads a group, or zero.
func (d *Driver) leader(id wire.GroupID, now time.Duration) wire.NodeID {
	g := d.groups[id]
	if g == nil || !d.live(g.node, now) {
		return 0
	}
	if last := &d.nodes[g.node].last; last.Boot != g.boot || last.Serial != g.serial {
		return 0
	}
	return g.node
}

func (d *Driver) report(id wire.GroupID) layout.GroupReport {
	if g := d.groups[id]; g != nil {
		return g.last
	}
	return layout.GroupReport{}
}

// Decide returns one operation for [Machine.Apply] that holds all there is to do now, or
// nil. Call it on the leader, often, but not while its last operation is in flight. An
// empty machine is started from founding, if that is the cluster's first map.
func (d *Driver) Decide(m *Machine, founding *layout.Map, now time.Duration) []byte {
	s := m.state
	if s == nil {
		if founding == nil || !founding.IsFirst() {
			return nil
		}
		return founding.Append([]byte{opFound})
	}
	if !d.news && d.reviewed == s && now < d.nextReview {
		return nil
	}
	if !d.fenceKnown {
		d.fence, d.fenceKnown = s.revision, true
	}
	d.track(s, now)
	d.expireRequests(now)
	op, edits := d.review(s, now)
	// The operation may be lost, so there is news until a review finds nothing to do.
	d.news = edits > 0 || s.revision == d.fence
	d.reviewed, d.nextReview = s, now+reviewInterval
	if !d.news {
		return nil
	}
	return op
}

// Package directory keeps a node's knowledge of its cluster: the newest map, where
// each node listens, and who can pass frames on to one that is out of reach.
//
// All spread by gossip, with no need of the controller. So a cluster whose nodes all
// come back at new addresses finds itself again from the addresses in its flags, and a
// node that slept through changes learns of them from any other.
package directory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	gossipInterval = 250 * time.Millisecond
	// spreadPerNode spaces out the pushes of a map, more in a larger cluster.
	spreadPerNode = 4 * time.Millisecond
)

// ErrRemoved means that the cluster no longer has a place for this data folder.
var ErrRemoved = errors.New("this node has been removed from its cluster; to add it again, start it with an empty data folder")

// Config connects a Directory to its node.
type Config struct {
	World loop.World
	Loop  loop.Loop
	// Peers is the supervisor's address book, which the Directory keeps up.
	Peers *wire.Peers
	// Map is the one on disk.
	Map *layout.Map
	// Addr and Boot are this node's. Contacts are the addresses in its flags.
	Addr     string
	Boot     uint64
	Contacts []string
	// Save makes a map durable. It runs as a job.
	Save func(*layout.Map) error
	// OnSaving, if set, is told when that begins and ends.
	OnSaving func(saving bool)
	// Reachable says whether a node has answered lately.
	Reachable func(wire.NodeID) bool
	// OnMap is told of each newer map once it is durable, after OnPeers has been told
	// of its nodes.
	OnMap   func(*layout.Map)
	OnPeers func([]wire.Peer)
}

// A Directory runs on the configured loop.
type Directory struct {
	Config
	// newest is the Map, or one on its way to the disk.
	newest    *layout.Map
	saving    bool
	addresses map[wire.NodeID]address
	// via holds, for a node, another that has said that it reaches it.
	via  map[wire.NodeID]wire.NodeID
	turn int
	// spreading says that a push was made too lately for another, and unspread that
	// another is wanted.
	spreading, unspread bool
}

// An address is where a node listens in one of its boots. A later boot's wins.
type address struct {
	boot uint64
	addr string
}

// New returns a Directory, and fills in Peers. It gossips once started.
func New(cfg Config) *Directory {
	d := &Directory{Config: cfg, newest: cfg.Map, addresses: map[wire.NodeID]address{cfg.Peers.Self: {cfg.Boot, cfg.Addr}}}
	d.via = map[wire.NodeID]wire.NodeID{}
	d.Peers.All = d.list()
	return d
}

// Start begins to gossip.
func (d *Directory) Start() {
	d.gossip()
	loop.Every(d.Loop, gossipInterval, d.gossip)
}

// Refresh publishes the address book, if it has changed.
func (d *Directory) Refresh() {
	if all := d.list(); !slices.Equal(all, d.Peers.All) {
		d.Peers.All = all
		d.OnPeers(all)
	}
}

func (d *Directory) list() []wire.Peer {
	all := make([]wire.Peer, len(d.Map.Nodes))
	for i, n := range d.Map.Nodes {
		d.learn(n.ID, address{n.Boot, n.Addr})
		all[i] = wire.Peer{
			ID:         n.ID,
			Name:       n.Name,
			Addr:       d.addresses[n.ID].addr,
			Timekeeper: keepsTime(d.Map, &n),
			Reachable:  n.ID == d.Peers.Self || d.Reachable(n.ID),
		}
		if !all[i].Reachable && d.Reachable(d.via[n.ID]) {
			all[i].Via = d.via[n.ID]
		}
	}
	return all
}

// keepsTime leaves out the standby zone, whose loss must change nothing, but not a node
// there that still votes: without it, one wrong clock in three would leave no majority.
func keepsTime(m *layout.Map, n *layout.Node) bool {
	votes := func(g layout.Group) bool {
		return slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool { return id.Node() == n.ID })
	}
	return !n.Router && n.State != layout.Superseded && (!m.Settings.OnStandby(n) || slices.ContainsFunc(m.Groups, votes))
}

func (d *Directory) learn(id wire.NodeID, a address) {
	if known, ok := d.addresses[id]; !ok || (a.boot > known.boot && id != d.Peers.Self) {
		d.addresses[id] = a
	}
}

// learnWay keeps to one go-between for as long as that serves.
func (d *Directory) learnWay(to listing, through wire.NodeID) {
	switch known := d.via[to.id]; {
	case to.id == through:
	case to.reached && !d.Reachable(known):
		d.via[to.id] = through
	case !to.reached && known == through:
		delete(d.via, to.id)
	}
}

// Offer takes a map, unless the node has that version or a later one. Replicas are
// made and deleted by it, so nobody may act on it before it is on disk.
func (d *Directory) Offer(m *layout.Map) {
	if m.Cluster == d.newest.Cluster && m.Version > d.newest.Version {
		d.newest = m
		d.save()
	}
}

func (d *Directory) save() {
	m := d.newest
	if d.saving || m == d.Map {
		return
	}
	d.setSaving(true)
	d.Loop.Go(func(context.Context) error {
		if err := d.Save(m); err != nil {
			return fmt.Errorf("saving the cluster's map: %w", err)
		}
		return nil
	}, func() {
		if m.Node(d.Peers.Self) == nil {
			d.World.Stop(ErrRemoved)
			return
		}
		d.Map = m
		d.setSaving(false)
		d.Refresh()
		d.OnMap(m)
		d.save()
	})
}

func (d *Directory) setSaving(saving bool) {
	if d.saving = saving; d.OnSaving != nil {
		d.OnSaving(saving)
	}
}

// Spread offers a map to this node and pushes it to all the others, so that a plan's
// steps need not wait for gossip.
func (d *Directory) Spread(m *layout.Map) {
	d.Offer(m)
	d.unspread = true
	d.spread()
}

func (d *Directory) spread() {
	if d.spreading || !d.unspread {
		return
	}
	d.spreading, d.unspread = true, false
	frame := d.frame(message{isAnswer: true, encodedMap: d.newest.Append(nil)})
	for _, peer := range d.Peers.All {
		if peer.ID != d.Peers.Self {
			d.World.Send(peer.Addr, slices.Clone(frame))
		}
	}
	d.Loop.After(time.Duration(len(d.Peers.All))*spreadPerNode, func() {
		d.spreading = false
		d.spread()
	})
}

// gossip asks one node in turn for its news. While some are silent it also asks one of
// those, and the addresses in the flags, and trades whole address books.
func (d *Directory) gossip() {
	var others, silent []string
	for _, peer := range d.Peers.All {
		if peer.ID != d.Peers.Self {
			others = append(others, peer.Addr)
		}
		if !peer.Reachable {
			silent = append(silent, peer.Addr)
		}
	}
	if len(others) == 0 {
		return
	}
	d.turn++
	turn := d.turn + int(d.Peers.Self)
	question, targets := message{}, []string{others[turn%len(others)]}
	if len(silent) > 0 {
		question.addresses = d.book()
		targets = slices.Concat(targets, []string{silent[turn%len(silent)]}, d.Contacts)
	}
	slices.Sort(targets)
	for _, addr := range slices.Compact(targets) {
		d.World.Send(addr, d.frame(question))
	}
}

func (d *Directory) book() []listing {
	book := make([]listing, len(d.Peers.All))
	for i, peer := range d.Peers.All {
		book[i] = listing{peer.ID, d.addresses[peer.ID], peer.Reachable}
	}
	return book
}

// Receive handles Gossip or Hearsay.
func (d *Directory) Receive(h wire.Header, body []byte) {
	m, err := decode(body)
	if err != nil || h.Cluster != d.Peers.Cluster || h.From == d.Peers.Self {
		return
	}
	for _, l := range append(m.addresses, listing{id: h.From, address: m.sender}) {
		if d.Map.Node(l.id) != nil {
			d.learn(l.id, l.address)
			d.learnWay(l, h.From)
		}
	}
	if m.version > d.newest.Version && len(m.encodedMap) > 0 {
		if offered, err := layout.DecodeMap(m.encodedMap); err == nil {
			d.Offer(offered)
		}
	}
	answer := message{isAnswer: true}
	if len(m.addresses) > 0 {
		answer.addresses = d.book()
	}
	if m.version < d.newest.Version {
		answer.encodedMap = d.newest.Append(nil)
	}
	if !m.isAnswer && (answer.addresses != nil || answer.encodedMap != nil) {
		d.World.Send(m.sender.addr, d.frame(answer))
	}
	d.Refresh()
}

func (d *Directory) frame(m message) []byte {
	m.sender, m.version = d.addresses[d.Peers.Self], d.newest.Version
	return m.append(d.Peers.NewFrame(wire.Gossip, 0, 0, 64+len(m.encodedMap)))
}

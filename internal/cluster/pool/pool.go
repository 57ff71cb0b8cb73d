// Package pool lets idle nodes find each other, and makes members of them.
//
// An idle node keeps showing its [Card] to every node that it knows. A deployment invites
// some of them to take a seat each, and needs its coordinator no further: the machines read
// the rest from each other's cards.
//
//	free      takes an invitation that names its store ID, and with it a new ID
//	enlisted  is sealed once every seat is taken, and free again if one never will be
//	sealed    founds the cluster once each group has a sealed majority, or asks to join it
//	member
//
// Each stage is on disk before a card shows it. A store ID is in one deployment at most, and
// a folder has one ID at a time. So no folder is in two clusters, and one that gives up is to
// its cluster only a node that died before it ever voted.
package pool

import (
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	greetInterval = 500 * time.Millisecond
	// retryInterval takes its place for as long as a deployment is under way.
	retryInterval = 100 * time.Millisecond
)

// A Stage is how far a folder is on its way into a cluster.
type Stage byte

// The numbers are transmitted.
const (
	Free Stage = iota
	Enlisted
	Sealed
	Member
)

// A Card is what a node says of itself.
type Card struct {
	layout.Join
	Machine string
	// FreeMemory is in bytes, and zero if unknown.
	FreeMemory int64
	// MemoryBudget is zero for a node that keeps all its data in memory.
	MemoryBudget int64
	Stage        Stage
	// Cluster is a member's.
	Cluster uint64
	// Former is the store ID that the folder last gave up.
	Former uint64
}

// A message is a greeting, or the answer that each one gets.
type message struct {
	Card     Card
	IsAnswer bool `json:",omitempty"`
	// Curious asks for Known, the addresses of the nodes that the other hears from.
	Curious    bool                 `json:",omitempty"`
	Known      []string             `json:",omitempty"`
	Invitation *founding.Enlistment `json:",omitempty"`
	// Joining names the cluster in which the sender wants a place, and Map gives it one.
	Joining uint64 `json:",omitempty"`
	Map     []byte `json:",omitempty"`
}

// Config connects a Pool to its node.
type Config struct {
	World  loop.World
	Loop   loop.Loop
	Logger *slog.Logger
	Plan   founding.Plan
	// Folder returns the node's, as it is on disk.
	Folder func() founding.Folder
	// Save replaces the folder's identity, and calls done once that is durable.
	Save func(id founding.Identity, done func())
	// Adopt and Sponsor are those of founding.Config.
	Adopt   func(*layout.Map, wire.NodeID)
	Sponsor func(layout.Join)
	// Members returns the addresses of the fellow members that answer.
	Members func() []string
	// FreeMemory may be nil.
	FreeMemory   func() int64
	MemoryBudget int64
}

// A Pool is one node's part in all this. A member that was never idle only answers. Its
// methods run on the configured loop.
type Pool struct {
	Config
	roll       roll
	turn       int
	freeMemory int64
	// busy says that the folder is being written.
	busy bool
	// term is nil unless the folder is enlisted.
	term        *term
	deployments []*deployment
}

// Start begins to look for the others, if the node was started idle.
func Start(cfg Config) *Pool {
	p := &Pool{Config: cfg}
	if cfg.Plan.Idle {
		p.beginTerm()
		p.greetAll()
		loop.Every(p.Loop, greetInterval, p.greetAll)
	}
	return p
}

func (p *Pool) card() Card {
	folder := p.Folder()
	id := folder.Identity
	c := Card{Join: p.Plan.Describe(id), Machine: p.Plan.Machine, FreeMemory: p.freeMemory, MemoryBudget: p.MemoryBudget, Former: id.Former}
	switch {
	case folder.Map != nil:
		c.Stage, c.Cluster = Member, folder.Map.Cluster
	case id.Enlistment != nil && id.Enlistment.Sealed:
		c.Stage = Sealed
	case id.Enlistment != nil:
		c.Stage = Enlisted
	}
	return c
}

// Idle reports whether the node waits in the pool, or for its deployment.
func (p *Pool) Idle() bool { return p.Plan.Idle && p.Folder().Map == nil }

// Machines returns the idle nodes that have been heard lately, this one too, by name.
func (p *Pool) Machines() []Card {
	cards := p.roll.heard(p.Loop.Now())
	if p.Idle() {
		cards = append(cards, p.card())
	}
	cards = slices.DeleteFunc(cards, func(c Card) bool { return c.Stage == Member || c.Machine != p.Plan.Machine })
	slices.SortStableFunc(cards, byName)
	return cards
}

// Overhear takes the address of a member that has sent gossip here. It may be missing
// a node whose folder was lost.
func (p *Pool) Overhear(addr string) {
	if p.Idle() {
		p.send(addr, message{})
	}
}

// greetAll asks one node in turn whom else it knows. A member keeps up only the link
// that its flags give, which may be the only one to an idle node that has restarted.
func (p *Pool) greetAll() {
	addrs := p.Plan.Contacts()
	if p.Idle() {
		if p.FreeMemory != nil {
			p.freeMemory = p.FreeMemory()
		}
		addrs = append(addrs, p.roll.acquaintances(p.Loop.Now())...)
	}
	slices.Sort(addrs)
	addrs = slices.Compact(addrs)
	p.turn++
	for i, addr := range addrs {
		p.send(addr, message{Curious: p.Idle() && i == p.turn%len(addrs)})
	}
}

func (p *Pool) send(addr string, m message) {
	if addr == p.Plan.Addr {
		return
	}
	m.Card = p.card()
	body, err := json.Marshal(m)
	if err != nil {
		p.World.Stop(err)
		return
	}
	p.World.Send(addr, append(wire.Header{Kind: wire.PoolCard}.NewFrame(len(body)), body...))
}

// Receive handles a PoolCard.
func (p *Pool) Receive(body []byte) {
	var m message
	if json.Unmarshal(body, &m) != nil || !m.Card.isSound() || m.Card.Addr == p.Plan.Addr {
		return
	}
	p.roll.note(m.Card, p.Loop.Now())
	p.witness(m.Card)
	if p.Idle() {
		for _, addr := range m.Known[:min(len(m.Known), maxKnown)] {
			if !p.roll.knows(addr) {
				p.send(addr, message{})
			}
		}
		p.considerInvitation(m.Invitation)
		p.considerMap(m.Map)
	}
	if !m.IsAnswer {
		p.answer(m)
	}
}

// witness passes a card on to all that may be waiting for it.
func (p *Pool) witness(c Card) {
	for _, d := range p.deployments {
		d.seats.witness(c)
	}
	if p.term != nil {
		p.term.seats.witness(c)
		p.advance()
	}
}

func (p *Pool) answer(greeting message) {
	answer, other := message{IsAnswer: true}, greeting.Card
	if greeting.Curious {
		answer.Known = p.Members()
		for _, c := range p.roll.heard(p.Loop.Now()) {
			answer.Known = append(answer.Known, c.Addr)
		}
	}
	switch m := p.Folder().Map; {
	case m == nil || other.Machine != m.Machine:
	case continues(m, greeting.Joining) && placeOf(m, other.Store) != 0:
		answer.Map = m.Append(nil)
	case continues(m, greeting.Joining):
		p.Sponsor(other.Join)
	case other.Stage == Free:
		answer.Invitation = p.reclaim(m, other)
	}
	p.send(other.Addr, answer)
}

// continues reports whether a map is of that cluster, or of one that was recovered from it.
func continues(m *layout.Map, cluster uint64) bool {
	return m.Cluster == cluster || slices.Contains(m.Lineage.Predecessors, cluster)
}

// placeOf returns zero if the map has none for the store.
func placeOf(m *layout.Map, store uint64) wire.NodeID {
	if i := slices.IndexFunc(m.Nodes, func(n layout.Node) bool { return n.Store == store }); i >= 0 {
		return m.Nodes[i].ID
	}
	return 0
}

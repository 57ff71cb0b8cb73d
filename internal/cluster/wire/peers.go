package wire

import (
	"cmp"
	"slices"
)

// A Peer is a node of the cluster.
type Peer struct {
	ID   NodeID
	Name string
	Addr string
	// Timekeeper says that its clock has a say in agreed time.
	Timekeeper bool
	// Reachable says that it has answered this node lately.
	Reachable bool
	// Via, for one that is not reachable, is a node that is and says that it reaches it.
	Via NodeID
}

// Peers is a node's address book and its way to reach those in it. Each loop has
// its own copy.
type Peers struct {
	Cluster uint64
	Self    NodeID
	// All lists every node, this one too, by ascending ID. It is replaced, never
	// changed, so the copies share it.
	All []Peer
	// Remote sends a frame to an address, and Local to this node.
	Remote func(addr string, frame []byte)
	Local  func(frame []byte)
}

// Find returns the peer with the given ID, or the zero Peer.
func (p *Peers) Find(id NodeID) Peer {
	if i, ok := slices.BinarySearchFunc(p.All, id, func(peer Peer, id NodeID) int { return cmp.Compare(peer.ID, id) }); ok {
		return p.All[i]
	}
	return Peer{}
}

// NewFrame starts a frame from this node, with room for a body of the given size.
func (p *Peers) NewFrame(kind Kind, to NodeID, group GroupID, size int) []byte {
	return Header{Kind: kind, Cluster: p.Cluster, From: p.Self, To: to, Group: group}.NewFrame(size)
}

// Send takes over frame and sends it, with no promise that it arrives.
func (p *Peers) Send(to NodeID, frame []byte) {
	switch peer := p.Find(to); {
	case to == p.Self:
		p.Local(frame)
	case peer.Via != 0 && Kind(frame[0]).mayDetour():
		p.Tell(Detour, peer.Via, 0, frame)
	case peer.Addr != "":
		p.Remote(peer.Addr, frame)
	}
}

// PassOn sends the body of a Detour straight to its addressee, so that none goes in circles.
func (p *Peers) PassOn(frame []byte) {
	h, _ := Split(frame)
	if peer := p.Find(h.To); h.Kind.mayDetour() && peer.Addr != "" {
		p.Remote(peer.Addr, frame)
	}
}

// Tell sends a copy of a small body.
func (p *Peers) Tell(kind Kind, to NodeID, group GroupID, body []byte) {
	p.Send(to, append(p.NewFrame(kind, to, group, len(body)), body...))
}

// Accepts reports whether a frame was meant for this node of this cluster.
// Addresses get reused, so arriving here proves nothing.
func (p *Peers) Accepts(h Header) bool {
	return h.Cluster == p.Cluster && h.To == p.Self
}

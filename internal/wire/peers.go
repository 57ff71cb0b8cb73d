package wire

// A Peer is a node of the cluster.
type Peer struct {
	ID   NodeID
	Name string
	Addr string
}

// Peers is a node's address book and its way to reach those in it. It never
// changes, so loops may share it.
type Peers struct {
	Cluster uint64
	Self    NodeID
	// All lists every node, this one too, by ascending ID.
	All []Peer
	// Remote sends a frame to an address, and Local to this node.
	Remote func(addr string, frame []byte)
	Local  func(frame []byte)
}

// Find returns the peer with the given ID, or the zero Peer.
func (p *Peers) Find(id NodeID) Peer {
	for _, peer := range p.All {
		if peer.ID == id {
			return peer
		}
	}
	return Peer{}
}

// NewFrame starts a frame from this node, with room for a body of the given size.
func (p *Peers) NewFrame(kind Kind, to NodeID, group GroupID, size int) []byte {
	return Header{Kind: kind, Cluster: p.Cluster, From: p.Self, To: to, Group: group}.NewFrame(size)
}

// Send takes over frame and sends it, with no promise that it arrives.
func (p *Peers) Send(to NodeID, frame []byte) {
	if to == p.Self {
		p.Local(frame)
	} else if peer := p.Find(to); peer.ID != 0 {
		p.Remote(peer.Addr, frame)
	}
}

// Accepts reports whether a frame was meant for this node of this cluster.
// Addresses get reused, so arriving here proves nothing.
func (p *Peers) Accepts(h Header) bool {
	return h.Cluster == p.Cluster && h.To == p.Self
}

// Package wire defines who talks in a cluster, and the frames that they exchange.
//
// A frame is a Header followed by a body whose layout belongs to its Kind.
package wire

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A NodeID names one data folder's membership of a cluster. Zero is no node.
type NodeID uint32

// A GroupID names a Raft group.
type GroupID uint32

// A ReplicaID names one member of one group. It is unique in the cluster and
// never reused, and it tells which node holds the replica.
type ReplicaID uint64

// NewReplicaID combines a node with a number that no other replica there has had.
func NewReplicaID(node NodeID, serial uint32) ReplicaID {
	return ReplicaID(serial)<<32 | ReplicaID(node)
}

// Node returns the node that holds the replica.
func (id ReplicaID) Node() NodeID { return NodeID(id) }

// Kind says what a frame's body is.
type Kind byte

// The numbers are transmitted: add kinds at the end.
const (
	FoundingQuestion Kind = iota + 1
	FoundingAnswer
	Gossip // addresses and the map, between any two nodes
	ClockPing
	ClockPong

	RaftMessage
	SnapshotChunk
	SnapshotAck
	Beat // the heartbeats of all a worker's quiet groups
	Wake // a follower's objection to one of them

	Proposal       // a Batch for the log, from a router to a leader
	Query          // a Batch of linearizable reads, to any voter
	StaleQuery     // a Batch of stale reads
	Outcome        // the Result of any of those three
	PartOutcome    // an Instalment of the answers to either kind of query
	LeaderQuestion // from a router that knows no leader
	LeaderClaim    // a Claim

	Report // to the controller's replicas
	Join   // likewise

	Detour  // a whole frame, to be passed on to a node that its sender cannot reach
	Hearsay // Gossip that a node with no cluster has passed on, and that goes no further

	Ring // from a replica to a router whose blocking commands wait for a key

	Broadcast // published messages and keyspace events, to each node
	BroadcastAck

	PoolCard // between idle nodes, and between those and members

	PeerQuestion // of package peercall, which is outside the core
	PeerAnswer

	Recovery // between the survivors of a cluster, and from those to its lost members
)

// mayDetour holds for what passes between a group and its users. Raft has its own answer
// to a missing link, and pings are how one is found.
func (k Kind) mayDetour() bool {
	return Proposal <= k && k <= Join || Ring <= k && k <= BroadcastAck || k == PeerQuestion || k == PeerAnswer
}

// A Header addresses a frame. Founding frames set only the kind, and Gossip goes to
// whichever node has an address.
type Header struct {
	Kind     Kind
	Cluster  uint64
	From, To NodeID
	Group    GroupID
}

const maxHeaderSize = 1 + 8 + 3*binary.MaxVarintLen32

// NewFrame returns the encoded header, with room for a body of the given size.
func (h Header) NewFrame(size int) []byte {
	frame := append(make([]byte, 0, maxHeaderSize+size), byte(h.Kind))
	frame = binary.BigEndian.AppendUint64(frame, h.Cluster)
	return codec.AppendUvarints(frame, uint64(h.From), uint64(h.To), uint64(h.Group))
}

// Split separates a frame's header from its body. A malformed header comes back as the
// zero Header, which no node accepts.
func Split(frame []byte) (Header, []byte) {
	r := codec.NewReader(frame)
	h := Header{
		Kind:    Kind(r.Byte()),
		Cluster: r.Uint64(),
		From:    NodeID(r.Uvarint()),
		To:      NodeID(r.Uvarint()),
		Group:   GroupID(r.Uvarint()),
	}
	if r.Err() != nil {
		return Header{}, nil
	}
	return h, r.Rest()
}

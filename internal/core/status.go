package core

import (
	"time"

	"github.com/patchouli/patchouli/internal/wire"
)

// Status is what a node knows of its cluster, without asking anyone.
type Status struct {
	// Waiting says why the node runs no replicas yet.
	Waiting    string
	Peers      []PeerStatus
	ClockAlarm bool
	Replicas   []wire.ReplicaStatus
}

// PeerStatus is one node as this one sees it.
type PeerStatus struct {
	wire.Peer
	Reachable bool
	// ClockAhead is how far its clock is ahead of agreed time.
	ClockAhead time.Duration
}

// Status gathers the status, and calls done with it on one of the loops.
func (n *Node) Status(done func(Status)) {
	n.supervisor.Post(func() {
		var s Status
		if n.clock == nil {
			s.Waiting = "reading the data folder"
			if n.founding != nil && n.founding.Waiting() != "" {
				s.Waiting = n.founding.Waiting()
			}
			done(s)
			return
		}
		s.ClockAlarm = n.clock.Alarm()
		for _, peer := range n.clock.Peers.All {
			reachable, ahead := n.clock.Observe(peer.ID)
			s.Peers = append(s.Peers, PeerStatus{Peer: peer, Reachable: reachable, ClockAhead: ahead})
		}
		n.worker.Post(func() {
			s.Replicas = n.host.Status()
			done(s)
		})
	})
}

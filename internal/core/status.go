package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// Status is what a node knows of its cluster, without asking anyone.
type Status struct {
	// Waiting says why the node is no working member yet. All else is then empty.
	Waiting string
	Self    wire.NodeID
	Map     *layout.Map
	// Peers lists the map's nodes, in its order.
	Peers      []PeerStatus
	ClockAlarm bool
	// Leaders holds those that the router knows of.
	Leaders map[wire.GroupID]wire.NodeID
	// Replicas are this node's, by ascending group.
	Replicas []wire.ReplicaStatus
}

// PeerStatus is one node as this one sees it.
type PeerStatus struct {
	wire.Peer
	// ClockAhead is how far its clock is ahead of agreed time.
	ClockAhead time.Duration
}

// Status gathers the status, loop by loop, and calls done with it on the last.
func (n *Node) Status(done func(Status)) {
	n.supervisor.Post(func() {
		if n.directory == nil {
			s := Status{Waiting: "reading the data folder"}
			if n.founding != nil {
				s.Waiting = cmp.Or(n.pool.Waiting(), n.founding.Waiting(), s.Waiting)
			}
			if n.recovery != nil {
				s.Waiting = n.recovery.Waiting()
			}
			done(s)
			return
		}
		s := Status{Self: n.folder.Identity.Node, Map: n.folder.Map, ClockAlarm: n.clock.Alarm()}
		for _, peer := range n.clock.Peers.All {
			_, ahead := n.clock.Observe(peer.ID)
			s.Peers = append(s.Peers, PeerStatus{Peer: peer, ClockAhead: ahead})
		}
		n.routing.Post(func() {
			s.Leaders = n.router.Leaders()
			gatherReplicas(n.workers, s, done)
		})
	})
}

func gatherReplicas(workers []*worker, s Status, done func(Status)) {
	if len(workers) == 0 {
		slices.SortFunc(s.Replicas, func(a, b wire.ReplicaStatus) int { return cmp.Compare(a.Group, b.Group) })
		done(s)
		return
	}
	workers[0].loop.Post(func() {
		s.Replicas = append(s.Replicas, workers[0].steward.Replicas.Status()...)
		gatherReplicas(workers[1:], s, done)
	})
}

package directory

import (
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// With only the other two, one wrong clock would leave no majority.
func TestAStandbyNodeKeepsTimeWhileItVotes(t *testing.T) {
	m := &layout.Map{
		Settings: layout.Settings{StandbyZone: "far"},
		Nodes:    []layout.Node{{ID: 1}, {ID: 2}, {ID: 3, Zone: "far"}, {ID: 4, Zone: "far"}},
		Groups: []layout.Group{{
			Voters: []wire.ReplicaID{wire.NewReplicaID(1, 1), wire.NewReplicaID(2, 2), wire.NewReplicaID(3, 3)},
			Copies: []wire.ReplicaID{wire.NewReplicaID(4, 4)},
		}},
	}
	d := New(Config{Map: m, Peers: &wire.Peers{Self: 1}, Reachable: func(wire.NodeID) bool { return true }})
	for _, peer := range d.Peers.All {
		if want := peer.ID != 4; peer.Timekeeper != want {
			t.Errorf("node %d keeps time: %v, want %v", peer.ID, peer.Timekeeper, want)
		}
	}
}

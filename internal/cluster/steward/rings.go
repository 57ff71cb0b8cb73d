package steward

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/raftnode"
)

// ring tells routers that keys which their blocking commands wait for have elements now.
func (s *Steward) ring(group wire.GroupID, machine raftnode.StateMachine) {
	store, ok := machine.(*Store)
	if !ok {
		return
	}
	for _, r := range store.TakeRings() {
		s.Host.Peers.Tell(wire.Ring, wire.NodeID(r.Node), group, codec.AppendUvarints(nil, r.ID, uint64(r.Elements)))
	}
}

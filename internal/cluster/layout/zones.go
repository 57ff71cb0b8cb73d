package layout

import "github.com/patchouli/patchouli/internal/cluster/wire"

// Prefers reports whether a node is in the preferred zone.
func (s Settings) Prefers(n *Node) bool { return s.PreferredZone != "" && n.Zone == s.PreferredZone }

// OnStandby reports whether a node is in the standby zone.
func (s Settings) OnStandby(n *Node) bool { return s.StandbyZone != "" && n.Zone == s.StandbyZone }

// Preferred returns the voters of a group that should lead it while they can.
func (m *Map) Preferred(g *Group) (preferred []wire.ReplicaID) {
	for _, id := range g.Voters {
		if n := m.Node(id.Node()); m.Settings.Prefers(n) && n.State == Active {
			preferred = append(preferred, id)
		}
	}
	return preferred
}

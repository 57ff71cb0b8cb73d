package founding

import "github.com/patchouli/patchouli/internal/cluster/layout"

// An Enlistment binds an idle folder to one deployment. Package pool gives it meaning.
type Enlistment struct {
	Cluster uint64 `json:"cluster"`
	Seats   []Seat `json:"seats"`
	// FirstMap is that of a cluster which the seats found. Without one they join
	// the member at Sponsor.
	FirstMap []byte `json:"first_map,omitempty"`
	Sponsor  string `json:"sponsor,omitempty"`
	// Sealed says that every seat has been taken.
	Sealed bool `json:"sealed,omitempty"`
}

// A Seat is one machine's place in a deployment. Only the folder with the store ID From
// can take it, which it does by changing that ID to To.
type Seat struct {
	Name string `json:"name"`
	Addr string `json:"addr"`
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

// Describe returns what a node with this plan and identity tells others of itself.
func (p Plan) Describe(id Identity) layout.Join {
	return layout.Join{
		Name: p.Name, Zone: p.Zone, Pool: p.Pool, Capacity: p.Capacity, Level: p.Level, Addr: p.Addr, Router: p.Router,
		Store: id.Store, Boot: id.Boot,
	}
}

// leavePool forgets the deployments of a folder that is a member, or no longer idle. The
// latter gets a store ID that none of them can count on.
func (id *Identity) leavePool(newStore uint64) {
	if id.Node == 0 && id.Former != 0 {
		id.Store = newStore
	}
	id.Former, id.Enlistment = 0, nil
}

package control

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// respreadAfter is for how long a better place must have been there before a voter goes to
// it, so that a zone which comes and goes is sent nothing.
const respreadAfter = 10 * time.Second

var errNoRoomInZone = errors.New("no node there holds a replica of it, or can take one")

// setZone applies editPrefer or editStandby.
func (s *state) setZone(kind editKind, zone string) error {
	settings := &s.layout.Settings
	switch {
	case len(zone) > layout.MaxLabel:
		return errors.New("the zone is too long")
	case kind == editPrefer:
		if settings.PreferredZone = zone; zone == settings.StandbyZone {
			settings.StandbyZone = ""
		}
	case zone != "" && zone == settings.PreferredZone:
		return fmt.Errorf("zone %s is the preferred one", zone)
	default:
		settings.StandbyZone = zone
	}
	s.reshape()
	return nil
}

// setsZone reports whether a step changes the settings of zones. It runs alone, and the
// steps after it make sense only if it is done.
func setsZone(s shardctl.Step) bool {
	return s.Kind == shardctl.StepPrefer || s.Kind == shardctl.StepStandby
}

func (r *review) startZone(step *shardctl.Step) (shardctl.StepState, error) {
	kind := editStandby
	if step.Kind == shardctl.StepPrefer {
		kind = editPrefer
		for i := range r.m.Groups {
			if g := &r.m.Groups[i]; step.Zone != "" && step.Zone == r.m.Settings.StandbyZone && !g.Retiring && !votesOnStandby(r.m, g) {
				return shardctl.StepSkipped, fmt.Errorf("zone %s has no vote in %s", step.Zone, phrase.Group(g.ID))
			}
		}
	}
	r.model = nil // Other nodes are open now.
	return shardctl.StepDone, r.try(edit{kind: kind, zone: step.Zone})
}

func (r *review) startPromotion(step *shardctl.Step, g *layout.Group) (shardctl.StepState, error) {
	from, to := r.idOf(step.Node), r.idOf(step.ToNode)
	switch {
	case !settled(g):
		return shardctl.StepWaiting, nil
	case !copied(g, to):
		return shardctl.StepSkipped, errNoReplica(step.ToNode, g)
	case step.Node != "" && !votes(g, from):
		return shardctl.StepSkipped, errNoReplica(step.Node, g)
	case !r.Live(to):
		return r.awaitNodes(errSilent(step.ToNode), to)
	}
	return shardctl.StepRunning, r.moveReplica(g, from, to)
}

func votesOnStandby(m *layout.Map, g *layout.Group) bool {
	return slices.ContainsFunc(g.Voters, func(id wire.ReplicaID) bool { return m.Settings.OnStandby(m.Node(id.Node())) })
}

// respread moves voters to zones that have come, or come back, and out of the standby
// zone. It can wait, so it leaves alone a group that has lost a voter, and gives way to a plan.
func (r *review) respread() {
	zone := r.m.Nodes[0].Zone
	if unfinished(r.draft.plans) != nil || !slices.ContainsFunc(r.m.Nodes, func(n layout.Node) bool { return n.Zone != zone }) {
		return
	}
	for i := range r.m.Groups {
		g := &r.m.Groups[i]
		if g.Retiring || countLive(nodesOf(g.Voters), r) < len(g.Voters) {
			continue
		}
		from, to := r.board().Improvement(g.ID)
		if to != 0 && r.waited(wait{reason: forSpread, group: g.ID}) >= respreadAfter && settled(g) && r.working(g) && r.mayCopy(g, to) {
			_ = r.moveReplica(g, from, to) // The board picks only what the state accepts.
		}
	}
}

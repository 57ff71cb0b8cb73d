package control

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/placement"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

// forcedSwitch ends the refusal of a switch that only a lost majority stands in the way of.
const forcedSwitch = "if those nodes are gone for good, `patchouli recover` forces the switch, and says first what may be lost"

// switchZone gives the standby zone its votes before it changes the settings, so that a
// plan which fails on the way leaves them as they were, for repair to go back to.
func (p *planner) switchZone(zone string) error {
	after := *p.Map
	after.Settings.PreferredZone = zone
	if zone == "" {
		if after.Settings != p.Map.Settings {
			p.add(shardctl.Step{Kind: shardctl.StepPrefer})
		}
		return nil
	}
	if err := p.checkZone(zone); err != nil {
		return err
	}
	promoting := zone == after.Settings.StandbyZone
	if promoting {
		after.Settings.StandbyZone = ""
	}
	board, groups := placement.New(&after, p), p.lastingGroups()
	for _, g := range groups {
		if err := checkMajority(g, p); err != nil {
			return fmt.Errorf("%w; %s", err, forcedSwitch)
		}
		if promoting && !votesOnStandby(p.Map, g) {
			if err := p.promote(board, g); err != nil {
				return fmt.Errorf("zone %s cannot lead %s: %w", zone, phrase.Group(g.ID), err)
			}
		}
	}
	if after.Settings != p.Map.Settings {
		p.add(shardctl.Step{Kind: shardctl.StepPrefer, Zone: zone})
	}
	for _, g := range groups {
		p.spreadZones(board, g)
		if err := p.checkMayLead(board, g, zone); err != nil {
			return fmt.Errorf("zone %s cannot lead %s: %w", zone, phrase.Group(g.ID), err)
		}
	}
	board.SpreadLeaders()
	// The controller goes last, since a new leader of it knows less for a moment.
	for _, g := range slices.Concat(groups[1:], groups[:1]) {
		if leader := board.Leader(g.ID); leader != p.Leader(g.ID) {
			p.add(shardctl.Step{Kind: shardctl.StepLead, Shard: int(g.ID), Node: p.Map.Node(leader).Name})
		}
	}
	return nil
}

// lastingGroups returns the controller, and the shards that are not about to go.
func (p *planner) lastingGroups() (groups []*layout.Group) {
	for i := range p.Map.Groups {
		if g := &p.Map.Groups[i]; !g.Retiring {
			groups = append(groups, g)
		}
	}
	return groups
}

// checkZone says why a zone can be given nothing.
func (p *planner) checkZone(zone string) error {
	var reason error
	for _, n := range p.Map.Nodes {
		if n.Zone == zone && n.State != layout.Superseded {
			if _, reason = p.openNode(n.Name); reason == nil {
				return nil
			}
		}
	}
	if reason == nil {
		return fmt.Errorf("no node is in zone %.64q", zone)
	}
	return fmt.Errorf("no node of zone %s can hold a replica now: %w", zone, reason)
}

func (p *planner) promote(board *placement.Board, g *layout.Group) error {
	i := slices.IndexFunc(g.Copies, func(id wire.ReplicaID) bool {
		return board.Open(id.Node()) && p.Map.Settings.OnStandby(p.Map.Node(id.Node())) && p.current(g, id)
	})
	if i < 0 {
		return errNoCopy
	}
	to := g.Copies[i].Node()
	step := shardctl.Step{Kind: shardctl.StepPromote, Shard: int(g.ID), ToNode: p.Map.Node(to).Name}
	var from wire.NodeID
	if len(g.Voters) >= p.Map.Settings.Wanted(g.ID) {
		from = board.Spare(g.ID)
		if step.Node = p.Map.Node(from).Name; p.Map.Node(from).State == layout.Superseded {
			return errRefilling(step.Node)
		}
	}
	board.Move(g.ID, from, to)
	p.add(step)
	return nil
}

func (p *planner) spreadZones(board *placement.Board, g *layout.Group) {
	for from, to := board.Improvement(g.ID); to != 0; from, to = board.Improvement(g.ID) {
		board.Move(g.ID, from, to)
		p.add(shardctl.Step{Kind: shardctl.StepMoveReplica, Shard: int(g.ID), Node: p.Map.Node(from).Name, ToNode: p.Map.Node(to).Name})
	}
}

// checkMayLead says why none of a group's holders on the board can lead it from a zone.
func (p *planner) checkMayLead(board *placement.Board, g *layout.Group, zone string) error {
	reason := errNoRoomInZone
	for _, id := range board.Holders(g.ID) {
		switch n := p.Map.Node(id); {
		case n.Zone != zone:
		case board.Open(id):
			return nil
		case n.State == layout.Superseded:
			reason = errRefilling(n.Name)
		default:
			_, reason = p.openNode(n.Name)
		}
	}
	return reason
}

// setStandby changes the setting first, so that repair gives the zone no more votes.
func (p *planner) setStandby(zone string) error {
	after := *p.Map
	after.Settings.StandbyZone = zone
	if zone != "" {
		if zone == after.Settings.PreferredZone {
			return fmt.Errorf("zone %s is the preferred one: switch to another first", zone)
		}
		if err := p.checkZone(zone); err != nil {
			return err
		}
	}
	if after.Settings != p.Map.Settings {
		p.add(shardctl.Step{Kind: shardctl.StepStandby, Zone: zone})
	}
	board := placement.New(&after, p)
	for _, g := range p.lastingGroups() {
		var copied wire.NodeID
		for _, id := range g.Voters {
			n := p.Map.Node(id.Node())
			if !after.Settings.OnStandby(n) {
				continue
			}
			if n.State == layout.Superseded {
				return errRefilling(n.Name)
			}
			if err := p.evict(board, g, n, 0, true); err != nil {
				return err
			}
			if copied == 0 && n.State == layout.Active && p.Live(n.ID) {
				copied = n.ID
			}
		}
		p.spreadZones(board, g)
		if zone == "" || slices.ContainsFunc(g.Copies, func(id wire.ReplicaID) bool { return belongs(&after, g, id) }) {
			continue
		}
		if copied = board.PickCopy(g.ID, copied); copied == 0 {
			return fmt.Errorf("zone %s has no room for a copy of %s", zone, phrase.Group(g.ID))
		}
		board.AddCopy(g.ID, copied)
		p.add(shardctl.Step{Kind: shardctl.StepCopy, Shard: int(g.ID), ToNode: p.Map.Node(copied).Name})
	}
	return nil
}

// moveCopy takes a group's copy off a node, and gives it to another if one can take it.
func (p *planner) moveCopy(board *placement.Board, g *layout.Group, from *layout.Node, heir wire.NodeID) {
	step := shardctl.Step{Kind: shardctl.StepCopy, Shard: int(g.ID), Node: from.Name}
	if to := board.PickCopy(g.ID, heir); to != 0 {
		board.AddCopy(g.ID, to)
		step.ToNode = p.Map.Node(to).Name
	}
	p.add(step)
}

// reserveCopy finds room for a new shard's copy, which no step makes, or notes that there is none.
func (p *planner) reserveCopy(board *placement.Board, id wire.GroupID) {
	if to := board.PickCopy(id); to != 0 {
		board.AddCopy(id, to)
	} else if p.Map.Settings.StandbyZone != "" {
		p.uncopied = append(p.uncopied, int(id))
	}
}

// checkLeaderStays refuses a leader that would hand its office back.
func (p *planner) checkLeaderStays(g *layout.Group, n *layout.Node) error {
	switch settings := p.Map.Settings; {
	case settings.OnStandby(n):
		return fmt.Errorf("node %s is in the standby zone, which never leads", n.Name)
	case votes(g, n.ID) && !placement.New(p.Map, p).MayLead(g.ID, n.ID):
		return fmt.Errorf("node %s is outside the preferred zone %s, which would take %s back", n.Name, settings.PreferredZone, phrase.Group(g.ID))
	}
	return nil
}

// warnings say what safety the steps give up.
func (p *planner) warnings() (warnings []string) {
	counts := map[int]map[string]int{} // of voters, by group and zone
	uncopied := p.uncopied
	var crowded []int
	for _, step := range p.steps {
		switch step.Kind {
		case shardctl.StepAddShard:
			zones := map[string]int{}
			for _, name := range step.Nodes {
				zones[p.Map.NodeNamed(name).Zone]++
			}
			if !outlastsAnyZone(zones) {
				crowded = append(crowded, step.Shard)
			}
		case shardctl.StepMoveReplica, shardctl.StepDropReplica, shardctl.StepPromote:
			if counts[step.Shard] == nil {
				counts[step.Shard] = p.votersByZone(p.Map.Group(wire.GroupID(step.Shard)))
			}
			if from := p.Map.NodeNamed(step.Node); from != nil {
				counts[step.Shard][from.Zone]--
			}
			if to := p.Map.NodeNamed(step.ToNode); to != nil {
				counts[step.Shard][to.Zone]++
			}
		case shardctl.StepCopy:
			if step.ToNode == "" && p.Map.Settings.StandbyZone != "" {
				uncopied = append(uncopied, step.Shard)
			}
		default:
		}
	}
	var exposed []int
	for _, g := range p.lastingGroups() {
		if after := counts[int(g.ID)]; after != nil && outlastsAnyZone(p.votersByZone(g)) && !outlastsAnyZone(after) {
			exposed = append(exposed, int(g.ID))
		}
	}
	if len(exposed) > 0 {
		warnings = append(warnings, groupNames(exposed)+" will no longer survive the loss of any one zone")
	}
	if len(crowded) > 0 && !slices.ContainsFunc(p.lastingGroups(), func(g *layout.Group) bool { return !outlastsAnyZone(p.votersByZone(g)) }) {
		warnings = append(warnings, groupNames(crowded)+" will have too many voters in one zone to survive its loss")
	}
	if len(uncopied) > 0 {
		warnings = append(warnings, groupNames(uncopied)+" will have no copy in the standby zone")
	}
	return warnings
}

func (p *planner) votersByZone(g *layout.Group) map[string]int {
	counts := map[string]int{}
	if g != nil {
		for _, id := range g.Voters {
			counts[p.Map.Node(id.Node()).Zone]++
		}
	}
	return counts
}

func outlastsAnyZone(voters map[string]int) bool {
	total, most := 0, 0
	for _, count := range voters {
		total, most = total+count, max(most, count)
	}
	return 2*most < total
}

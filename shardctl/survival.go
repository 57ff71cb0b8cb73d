package shardctl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/layout"
	"github.com/patchouli/patchouli/internal/wire"
)

// Survival says which further failures would leave a majority to every shard and to the
// controller, which is shard 0 here. It counts only voters that are live and have caught up.
type Survival struct {
	// Nodes is how many may fail at once, whichever they are.
	Nodes int `json:"nodes"`
	// Weakest is the shard that sets that number: the first, if several do.
	Weakest int `json:"weakest"`
	// Down lists the shards that have no leader. While there are any, no failure is survived.
	Down []int `json:"down"`
	// Zones are those of the nodes that hold data, by name. It is empty if none has a zone.
	Zones []ZoneSurvival `json:"zones"`
	// Uncopied lists the shards of which the standby zone has nothing that has caught up.
	Uncopied []int `json:"uncopied"`
	// Summary says all this in sentences.
	Summary []string `json:"summary"`
}

// ZoneSurvival says what the loss of one whole zone would do.
type ZoneSurvival struct {
	// Zone is empty for the nodes that have none.
	Zone     string `json:"zone"`
	Survives bool   `json:"survives"`
	// Stops lists the shards that would have no majority.
	Stops []int `json:"stops"`
}

// A footing is what a group stands on, by its leader's account.
type footing struct {
	id     int
	voters int
	// sound holds the zone of each voter that is live and has caught up.
	sound []string
}

// spare is how many sound voters the group could do without. It may be negative.
func (f footing) spare() int { return len(f.sound) - (f.voters/2 + 1) }

func (f footing) outlasts(zone string) bool {
	return len(without(f.sound, zone)) > f.voters/2
}

// current reports whether a replica is live and has caught up.
func (o *Overview) current(g *layout.Group, id wire.ReplicaID) bool {
	health, n := o.Groups[g.ID], o.Map.Node(id.Node())
	return health.Leader != 0 && n != nil && n.State != layout.Superseded && o.Nodes[n.ID].Live && keepsUp(health.Report, id)
}

// footingOf counts both replicas of a vote that is changing hands. A majority of all
// those is one of the old voters and of the new.
func (o *Overview) footingOf(g *layout.Group) footing {
	f := footing{id: int(g.ID)}
	for _, member := range o.Groups[g.ID].Report.Lag {
		if member.Learner {
			continue
		}
		if f.voters++; o.current(g, member.Replica) {
			f.sound = append(f.sound, o.Map.Node(member.Replica.Node()).Zone)
		}
	}
	return f
}

// Survival works out what the cluster would survive now. A shard without slots does not count.
func (o *Overview) Survival() Survival {
	s := Survival{Down: []int{}, Zones: []ZoneSurvival{}, Uncopied: []int{}}
	var footings []footing
	// Among equals, a shard is named before the controller.
	for _, g := range slices.Concat(o.Map.Shards(), o.Map.Groups[:1]) {
		if g.ID != layout.Controller && len(g.Slots) == 0 && moveOf(o.Map, g.ID) == nil {
			continue
		}
		footings = append(footings, o.footingOf(&g))
		if o.Groups[g.ID].Leader == 0 {
			s.Down = append(s.Down, int(g.ID))
		}
		if o.Map.Settings.StandbyZone != "" && !slices.ContainsFunc(g.Replicas(), func(id wire.ReplicaID) bool {
			return o.Map.Settings.OnStandby(o.Map.Node(id.Node())) && o.current(&g, id)
		}) {
			s.Uncopied = append(s.Uncopied, int(g.ID))
		}
	}
	weakest := slices.MinFunc(footings, func(a, b footing) int { return a.spare() - b.spare() })
	s.Nodes, s.Weakest = max(weakest.spare(), 0), weakest.id
	for _, zone := range zonesOf(o.Map) {
		z := ZoneSurvival{Zone: zone, Stops: []int{}}
		for _, f := range footings {
			if !f.outlasts(zone) {
				z.Stops = append(z.Stops, f.id)
			}
		}
		z.Survives = len(z.Stops) == 0
		s.Zones = append(s.Zones, z)
	}
	s.summarize(weakest, slices.ContainsFunc(footings, func(f footing) bool { return f.spare() > weakest.spare() }), o.Map.Settings.StandbyZone)
	return s
}

func zonesOf(m *layout.Map) (zones []string) {
	for _, n := range m.Nodes {
		if !n.Router && n.State != layout.Superseded {
			zones = append(zones, n.Zone)
		}
	}
	slices.Sort(zones)
	if zones = slices.Compact(zones); slices.Equal(zones, []string{""}) {
		return nil
	}
	return zones
}

func (s *Survival) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.Summary = append(s.Summary, strings.ToUpper(text[:1])+text[1:]+".")
}

func (s *Survival) summarize(weakest footing, standsOut bool, standby string) {
	if len(s.Down) > 0 {
		s.say("there is no leader for %s", groupNames(s.Down))
		return
	}
	why := fmt.Sprintf("%s has %d of %s live and caught up", groupName(weakest.id), len(weakest.sound), counted(weakest.voters, "voter"))
	switch {
	case s.Nodes == 0:
		s.say("the loss of one node could stop the cluster: %s", why)
	case standsOut:
		s.say("the cluster survives the loss of any %s, and no more: %s", counted(s.Nodes, "node"), why)
	default:
		s.say("the cluster survives the loss of any %s", counted(s.Nodes, "node"))
	}
	s.summarizeZones()
	switch {
	case standby == "":
	case len(s.Uncopied) == 0:
		s.say("zone %s has a current copy of every shard and of the controller", standby)
	default:
		s.say("zone %s has no current copy of %s", standby, groupNames(s.Uncopied))
	}
}

func (s *Survival) summarizeZones() {
	var safe []string
	var fatal []ZoneSurvival
	for _, z := range s.Zones {
		if z.Survives {
			safe = append(safe, zoneName(z.Zone))
		} else {
			fatal = append(fatal, z)
		}
	}
	switch {
	case len(safe) == 0:
	case len(fatal) == 0:
		s.say("it survives the loss of any one zone")
	default:
		s.say("it survives the loss of %s", listed(safe, "or"))
	}
	for _, z := range fatal[:min(len(fatal), maxListed)] {
		s.say("losing %s would stop %s", zoneName(z.Zone), groupNames(z.Stops))
	}
	if more := len(fatal) - maxListed; more > 0 {
		s.say("it would not survive the loss of %s either", counted(more, "other zone"))
	}
}

func zoneName(zone string) string {
	if zone == "" {
		return "the nodes without a zone"
	}
	return "zone " + zone
}

// maxListed is how many zones or shards a sentence names.
const maxListed = 3

func groupNames(ids []int) string {
	var names []string
	for _, id := range slices.Sorted(slices.Values(ids)) {
		names = append(names, groupName(id))
	}
	return listed(names, "and")
}

func listed(names []string, conjunction string) string {
	if more := len(names) - maxListed; more > 0 {
		names = append(names[:maxListed:maxListed], fmt.Sprint(more, " more"))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return names[0]
}

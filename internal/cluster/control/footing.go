package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/phrase"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/shardctl"
)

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
func (o *Overview) Survival() shardctl.Survival {
	s := shardctl.Survival{Down: []int{}, Zones: []shardctl.ZoneSurvival{}, Uncopied: []int{}}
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
		z := shardctl.ZoneSurvival{Zone: zone, Stops: []int{}}
		for _, f := range footings {
			if !f.outlasts(zone) {
				z.Stops = append(z.Stops, f.id)
			}
		}
		z.Survives = len(z.Stops) == 0
		s.Zones = append(s.Zones, z)
	}
	s.Summary = summarize(s, weakest, slices.ContainsFunc(footings, func(f footing) bool { return f.spare() > weakest.spare() }), o.Map.Settings.StandbyZone)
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

// A summary is sentences.
type summary []string

func (s *summary) say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	*s = append(*s, strings.ToUpper(text[:1])+text[1:]+".")
}

func summarize(s shardctl.Survival, weakest footing, standsOut bool, standby string) (text summary) {
	if len(s.Down) > 0 {
		text.say("there is no leader for %s", groupNames(s.Down))
		return text
	}
	why := fmt.Sprintf("%s has %d of %s live and caught up", phrase.Group(weakest.id), len(weakest.sound), phrase.Count(weakest.voters, "voter"))
	switch {
	case s.Nodes == 0:
		text.say("the loss of one node could stop the cluster: %s", why)
	case standsOut:
		text.say("the cluster survives the loss of any %s, and no more: %s", phrase.Count(s.Nodes, "node"), why)
	default:
		text.say("the cluster survives the loss of any %s", phrase.Count(s.Nodes, "node"))
	}
	text.sayOfZones(s.Zones)
	switch {
	case standby == "":
	case len(s.Uncopied) == 0:
		text.say("zone %s has a current copy of every shard and of the controller", standby)
	default:
		text.say("zone %s has no current copy of %s", standby, groupNames(s.Uncopied))
	}
	return text
}

func (s *summary) sayOfZones(zones []shardctl.ZoneSurvival) {
	var safe []string
	var fatal []shardctl.ZoneSurvival
	for _, z := range zones {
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
		s.say("it would not survive the loss of %s either", phrase.Count(more, "other zone"))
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
		names = append(names, phrase.Group(id))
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

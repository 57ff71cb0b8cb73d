package sim

import (
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

// evenZones gives the zone of each node in turn, unless the scenario has its own.
const evenZones = "012"

// zoneLayouts have unequal zones, zones that join late, and a fourth one to put on standby.
var zoneLayouts = []string{evenZones, "0123301", "0123301", "0003330", "0001212", "0011220", "0120033"}

var zoneKinds = []*faultKind{
	{"zone loss", strike.loseZone},
	{"zone partition", strike.cutZone},
	zoneSwitch, zoneSwitch, zoneStandby,
}

var (
	zoneSwitch  = &faultKind{"switch zone", strike.switchZone}
	zoneStandby = &faultKind{"put a zone on standby", strike.putOnStandby}
	// A seed draws this once at most, for when the cluster has recovered from all else.
	survivalTrial = &faultKind{"failures that the status says are survived", func(s strike) { s.trial = &s }}
)

// drawZones lays out the zones of some seeds anew, and aims faults and an operator at them.
func (s *scenario) drawZones(script *Script) {
	d := newDice(s.seed, "zones", 0)
	if !d.percent(35) || script != nil && script.Nodes > 0 {
		return
	}
	if s.zones = oneOf(d, zoneLayouts...); script != nil {
		return
	}
	s.drawSeries(d, zoneKinds)
	for _, kind := range []*faultKind{zoneStandby, zoneSwitch, zoneSwitch} {
		s.faults = append(s.faults, Fault{Kind: kind.name, At: d.between(0, s.duration).Truncate(time.Millisecond), Seed: d.Uint64()})
	}
	if d.percent(60) {
		s.faults = append(s.faults, Fault{Kind: survivalTrial.name, At: s.duration, Seed: d.Uint64()})
	}
}

func (m *machine) zone() string {
	zones := m.scenario.zones
	if zones == "" {
		zones = evenZones
	}
	return "zone" + string(zones[m.index%len(zones)])
}

func (s strike) loseZone() {
	for _, m := range s.machines {
		if m.zone() == s.victim.zone() {
			s.bringDown(m, true)
		}
	}
}

// cutZone parts the victim's zone from one other, or from all.
func (s strike) cutZone() {
	own, other, all := s.victim.zone(), oneOf(s.dice, s.machines...).zone(), s.dice.percent(70)
	s.cut(func(from, to int) bool {
		a, b := s.machines[from].zone(), s.machines[to].zone()
		return (a == own) != (b == own) && (all || a == other || b == other)
	})
}

func (s strike) switchZone() {
	zone := s.victim.zone()
	if s.layout != nil && s.layout.Settings.StandbyZone != "" && s.dice.percent(30) {
		zone = s.layout.Settings.StandbyZone
	}
	s.changeZone(shardctl.SwitchZone, zone)
}

// putOnStandby prefers the zone of the last node with data, which the others can most often do without.
func (s strike) putOnStandby() {
	last := s.machines[s.scenario.nodes-s.scenario.routers-1]
	s.changeZone(shardctl.StandbyZone, oneOf(s.dice, last, last, s.victim).zone())
}

// changeZone tries again while the change is refused, as an operator would, and at times
// clears the setting instead.
func (s strike) changeZone(kind shardctl.Kind, zone string) {
	if s.dice.percent(10) {
		zone = ""
	}
	for try := range time.Duration(5) {
		s.after(try*2*time.Second, func() {
			if !s.healed && (s.layout == nil || zoneSetBy(kind, s.layout.Settings) != zone) {
				s.change(shardctl.Change{Kind: kind, Zone: zone})
			}
		})
	}
}

func zoneSetBy(kind shardctl.Kind, s layout.Settings) string {
	if kind == shardctl.SwitchZone {
		return s.PreferredZone
	}
	return s.StandbyZone
}

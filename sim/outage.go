package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const forever = time.Duration(math.MaxInt64)

// A breakage is a way for a node to be of no use for good. Healing everything would
// hide a cluster that needs all its nodes to get going again.
type breakage struct {
	name string
	// hears and isHeard decide each link of the node.
	hears, isHeard func(dice) bool
	keptDown, hung bool
}

func always(dice) bool      { return true }
func never(dice) bool       { return false }
func sometimes(d dice) bool { return d.percent(60) }

var breakages = []*breakage{
	{name: "that is down", hears: never, isHeard: never, keptDown: true},
	{name: "that is cut off", hears: never, isHeard: never},
	{name: "that is deaf", hears: never, isHeard: always},
	{name: "that is mute", hears: always, isHeard: never},
	{name: "with a hung disk", hears: always, isHeard: always, hung: true},
	patchy,
}

var patchy = &breakage{name: "with only some links", hears: sometimes, isHeard: sometimes}

func (s strike) planOutage() { s.outage = &s }

func (c *cluster) inOutage() bool {
	return slices.ContainsFunc(c.machines, func(m *machine) bool { return m.broken })
}

// endFaults heals everything. If an outage is planned, the majority must first serve
// without the rest.
func (c *cluster) endFaults() {
	if s := c.outage; s != nil && c.failure == nil && c.survivesALoss() {
		c.violate(checkLiveness, s.serveThroughOutage())
		for _, m := range c.machines {
			if m.hung {
				m.crash(false)
			}
			m.broken, m.keptDown, m.hung = false, false, false
		}
		c.troubleFor(0)
	}
	c.heal()
}

func (s strike) serveThroughOutage() error {
	way, victims := oneOf(s.dice, breakages...), []*machine{s.victim}
	s.victim.broken = true
	if second := oneOf(s.dice, s.machines...); way != patchy && !second.broken {
		if second.broken = true; s.hasHealthyMajorities() {
			victims = append(victims, second)
		} else {
			second.broken = false
		}
	}
	for _, m := range victims {
		s.tracef("%s stays a node %s", m.name, way.name)
		s.timeline.fault(m.name+" stays a node "+way.name, s.now, recoveryBound)
		if m.keptDown, m.hung = way.keptDown, way.hung; m.keptDown {
			m.crash(s.dice.percent(50))
		}
	}
	s.heal()
	s.eachLink(func(from, to int, l *link) {
		if from != to && (s.machines[from].broken && !way.isHeard(s.dice) || s.machines[to].broken && !way.hears(s.dice)) {
			l.cutUntil = forever
		}
	})

	err := s.undisturbed(s.demandProgress)
	switch {
	case err == nil:
		s.count(outageProbe(way))
	case s.hasHealthyMajorities(): // unless an operator's plan has shrunk a group since
		return fmt.Errorf("no progress beside %s, a node %s: %w", s.victim.name, way.name, err)
	}
	return nil
}

func (c *cluster) hasHealthyMajorities() bool {
	return !slices.ContainsFunc(c.layout.Groups, func(g layout.Group) bool {
		healthy := slices.DeleteFunc(slices.Clone(g.Voters), func(id wire.ReplicaID) bool {
			n := c.layout.Node(id.Node())
			return n == nil || slices.ContainsFunc(c.machines, func(m *machine) bool { return m.broken && m.name == n.Name })
		})
		return len(healthy) <= len(g.Voters)/2
	})
}

// linkedMembers returns the nodes that must be ready. A broken node that some can talk to
// may go on leading through them. The others serve, but their replicas cannot catch up.
func (s strike) linkedMembers() []*machine {
	if linked := slices.DeleteFunc(s.members(), s.isCutFromVictim); len(linked) > 0 {
		return linked
	}
	return s.members()
}

func (s strike) isCutFromVictim(m *machine) bool {
	links := s.network.links
	return links[m.index][s.victim.index].cutUntil == forever || links[s.victim.index][m.index].cutUntil == forever
}

func (c *cluster) allRun() error {
	for _, m := range c.members() {
		if p := m.running(); p == nil || p.retired {
			return fmt.Errorf("node %s does not run", m.name)
		}
	}
	return nil
}

func (s strike) demandProgress() error {
	if err := s.awaitReady(s.linkedMembers); err != nil {
		return err
	}
	if err := s.eventually(aftermath, s.allRun); err != nil {
		return err
	}
	for _, m := range s.members() {
		// A leader whose disk has hung can still take a window of writes.
		for range s.scenario.tuning.Window + 1 {
			if err := s.subject.demandWrite(m); err != nil && slices.Contains(s.members(), m) {
				return err
			}
		}
	}
	if store, ok := s.subject.(*storeSubject); ok {
		return s.demandEveryKey(store)
	}
	return nil
}

// demandEveryKey shows that every shard serves, and that no lock has stayed. It begins
// again if an operator's plan removes one of the nodes that it asks.
func (s strike) demandEveryKey(store *storeSubject) error {
	hasLeft := func(m *machine) bool { return !slices.Contains(s.members(), m) }
	for {
		asked := s.members()
		switch err := store.audit(asked); {
		case err == nil:
			return nil
		case !slices.ContainsFunc(asked, hasLeft):
			return err
		}
	}
}

package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/shardctl"
)

const (
	// failoverBound is how soon every node must have taken a write after a failure that
	// the cluster survives.
	failoverBound = 5 * time.Second
	// noticeTime is how long the status may take to show a failure.
	noticeTime = 4 * time.Second
)

// trySurvival takes the status at its word. It brings about a failure that the status says
// is survived, for good, and demands service; then it asks again, and adds another. In the
// end the failed nodes return, at times with empty folders, and all must be as it was.
func (c *cluster) trySurvival() error {
	s := c.trial
	if s == nil {
		return nil
	}
	var failed []*machine
	for range 3 {
		o, err := s.awaitOverview(planBound, s.changing)
		if err != nil {
			return fmt.Errorf("beside %s: %w", namesOf(failed), err)
		}
		claim := o.Survival()
		victims, probe := s.chooseSurvivable(claim)
		if len(victims) == 0 || s.changing(o) != nil {
			break
		}
		if err := s.serveWithout(victims); err != nil {
			return fmt.Errorf("no progress without %s, beside %s, though the status said %q: %w", namesOf(victims), namesOf(failed), claim.Summary, err)
		}
		s.count(probe)
		failed = append(failed, victims...)
		s.runFor(noticeTime)
	}
	return s.bringBack(failed)
}

// changing says why a claim might not outlast the moment: it is of the present voters only.
func (c *cluster) changing(o *control.Overview) error {
	if o.Map.Version != c.layout.Version || slices.ContainsFunc(o.Map.Groups, func(g layout.Group) bool { return g.Settled < g.Epoch }) {
		return errors.New("the members of a group do not stop changing")
	}
	return nil
}

func (s strike) chooseSurvivable(claim shardctl.Survival) (victims []*machine, probe string) {
	members := s.members()
	s.dice.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	if claim.Nodes == 0 || s.dice.percent(70) {
		for _, m := range members {
			if slices.ContainsFunc(claim.Zones, func(z shardctl.ZoneSurvival) bool { return z.Survives && z.Zone == m.zone() }) {
				return slices.DeleteFunc(members, func(other *machine) bool { return other.zone() != m.zone() }), servedWithoutZone
			}
		}
	}
	return members[:min(claim.Nodes, len(members))], servedWithoutNodes
}

// serveWithout takes the victims' power, or cuts them off from all the rest.
func (s strike) serveWithout(victims []*machine) error {
	began, down := s.now, s.dice.percent(60)
	s.tracef("%s fail for good (down: %v)", namesOf(victims), down)
	s.timeline.fault(namesOf(victims)+" fail for good", s.now, recoveryBound)
	for _, m := range victims {
		if m.broken, m.keptDown = true, down; down {
			m.crash(true)
		}
	}
	s.eachLink(func(from, to int, l *link) {
		if slices.Contains(victims, s.machines[from]) != slices.Contains(victims, s.machines[to]) {
			l.cutUntil = forever
		}
	})
	for _, m := range s.members() {
		if err := s.subject.demandWrite(m); err != nil {
			return err
		}
	}
	if took := s.now - began; took > failoverBound {
		return fmt.Errorf("the first writes took %v", took)
	}
	s.victim = victims[0]
	return s.demandProgress()
}

func (s strike) bringBack(failed []*machine) error {
	empty := len(failed) > 0 && s.dice.percent(40)
	for _, m := range failed {
		if m.keptDown = false; empty && !m.dismissed {
			m.crash(true)
			m.wipe()
			m.rejoins = true
		}
	}
	s.heal()
	// Until then they count as broken, so that none is told to join through another.
	if err := s.awaitRepair(planBound); err != nil {
		return fmt.Errorf("once %s were back (empty: %v): %w", namesOf(failed), empty, err)
	}
	for _, m := range failed {
		m.broken = false
	}
	s.troubleFor(aftermath)
	for _, step := range []func() error{s.checkRecovery, s.awaitZones, s.awaitConvergence, s.checkService} {
		if err := s.undisturbed(step); err != nil {
			return fmt.Errorf("once %s were back (empty: %v): %w", namesOf(failed), empty, err)
		}
	}
	if empty {
		s.count(failedRefilled)
	}
	return nil
}

func namesOf(machines []*machine) string {
	var names []string
	for _, m := range machines {
		names = append(names, m.name)
	}
	return "[" + strings.Join(names, " ") + "]"
}

package sim

import (
	"fmt"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// A release is the binary that a machine last started. Founders begin with the real one,
// and every other start is of the next, so each run with restarts is a rolling upgrade.
// A node whose cluster outruns it stops, which fails the run.
type release struct {
	level       layout.Level
	startedOnce bool
}

func (m *machine) chooseRelease() {
	m.level = layout.ReleaseLevel
	if m.startedOnce || m.index >= m.scenario.founders || m.startsIdle() {
		m.level++
	}
	m.startedOnce = true
}

// checkUpgraded requires the level to have risen if no old release is left.
func (c *cluster) checkUpgraded(m *layout.Map) error {
	for _, member := range c.machines {
		if member.level == layout.ReleaseLevel && m.NodeNamed(member.name) != nil {
			return nil
		}
	}
	if m.Level == layout.ReleaseLevel {
		return fmt.Errorf("no recovery: every node is upgraded, and the level stays at %d", m.Level)
	}
	return nil
}

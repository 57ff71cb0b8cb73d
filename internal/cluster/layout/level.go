package layout

import "fmt"

// A Level names the formats, and the meanings of logged commands, that a release knows.
// A release that changes one has a higher Level, and behaves as the one before it did
// until its cluster's has reached that.
type Level uint32

// ReleaseLevel is this release's.
const ReleaseLevel Level = 0

// CommonLevel returns the highest that every node has said that it knows. A superseded
// folder does not count, since only a mistake brings one back.
func (m *Map) CommonLevel() Level {
	common, found := m.Level, false
	for _, n := range m.Nodes {
		if n.State != Superseded && (!found || n.Level < common) {
			common, found = n.Level, true
		}
	}
	return common
}

// CheckLevel says why a release of that level cannot be in the cluster.
func (m *Map) CheckLevel(known Level) error {
	if known < m.Level {
		return fmt.Errorf("the cluster has been upgraded to level %d, and this release knows only level %d: use a newer one", m.Level, known)
	}
	return nil
}

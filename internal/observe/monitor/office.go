package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/history"
)

const (
	// absence is how long a node that can be reached may fail to evaluate before another does.
	absence = 3 * beat
	// newcomersWait lets a node that has just started hear of an evaluator. So one that keeps
	// crashing does not keep taking over, which would hold every alert back.
	newcomersWait = beat + beat/4
)

// An office is who evaluates, as one node sees it.
type office struct {
	// holder is empty at first.
	holder string
	// until is when to look for another, if no round has come by then.
	until time.Time
	// lastBeat is this node's own.
	lastBeat time.Time
}

// Evaluator returns the name of the node that evaluates the rules, or "" if none is known yet.
func (m *Monitor) Evaluator() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.office.holder
}

// takesOffice reports whether this node evaluates at this beat. An evaluator stays one as long
// as it runs. Then the first monitor in rank takes over.
func (m *Monitor) takesOffice(ctx context.Context) bool {
	m.mu.Lock()
	if m.office.lastBeat = time.Now(); m.office.until.IsZero() {
		m.office.until = time.Now().Add(newcomersWait)
	}
	before := m.office
	m.mu.Unlock()
	if before.holder == m.name {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster, err := m.backend.Map(ctx)
	if err != nil {
		return false
	}
	ranked := ranking(cluster)
	if len(ranked) > 1 && time.Now().Before(before.until) && (before.holder == "" || m.reaches(ctx, cluster, before.holder)) {
		return false
	}
	for _, name := range ranked {
		if name == m.name {
			break
		}
		if m.standsBy(name) {
			return false
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.office.until != before.until { // a round has come meanwhile
		return false
	}
	m.office.holder, m.judge = m.name, alert.Judge{}
	// The last evaluator may not have stored these.
	m.enqueue(history.Cluster, m.recent[history.Cluster].Since(0)...)
	return true
}

func (m *Monitor) reaches(ctx context.Context, cluster *layout.Map, name string) bool {
	sight, err := m.backend.Sight(ctx)
	n := cluster.NodeNamed(name)
	return n != nil && (err != nil || sight.Reachable[n.ID])
}

func (m *Monitor) standsBy(name string) bool {
	ctx, cancel := context.WithTimeout(m.life, patience)
	defer cancel()
	answers, err := standing.Ask(ctx, m.backend.Peers(), name, true)
	return err == nil && answers[0].Value
}

// heardFrom notes another node's round. Of two evaluators, the later in rank gives way.
func (m *Monitor) heardFrom(ctx context.Context, evaluator string) {
	cluster, err := m.backend.Map(ctx)
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.office.holder == m.name {
		if ranked := ranking(cluster); slices.Index(ranked, m.name) <= slices.Index(ranked, evaluator) {
			return
		}
	}
	m.office.holder, m.office.until = evaluator, time.Now().Add(absence)
}

// ranking orders the nodes by name, with routers last, since they may be far from the rest.
func ranking(cluster *layout.Map) []string {
	var holders, routers []string
	for _, n := range cluster.Nodes {
		switch {
		case n.State == layout.Superseded:
		case n.Router:
			routers = append(routers, n.Name)
		default:
			holders = append(holders, n.Name)
		}
	}
	slices.Sort(holders)
	slices.Sort(routers)
	return append(holders, routers...)
}

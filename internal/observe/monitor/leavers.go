package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// leave is how long a node that was shut down may stay away before it is missed.
	leave = 2 * time.Minute
	// lingering is longer than such a node goes on to seem reachable.
	lingering = 10 * time.Second
)

// leavers are the nodes that have said that they stop on purpose, so that a rolling restart
// wakes nobody. Every node keeps them, since the one that stops may be the evaluator.
type leavers struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (l *leavers) add(name string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.since == nil {
		l.since = map[string]time.Time{}
	}
	l.since[name] = now
}

func (l *leavers) names() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.since))
}

// expire forgets a node once its leave is over, or it is back.
func (l *leavers) expire(name string, reachable bool, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if away := now.Sub(l.since[name]); away > leave || away > lingering && reachable {
		delete(l.since, name)
	}
}

func (m *Monitor) takeLeave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience/2)
	defer cancel()
	_, _ = farewells.Ask(ctx, m.backend.Peers(), "", m.name) // a node that misses it raises the alert
}

func (m *Monitor) reviewLeavers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, name := range m.leavers.names() {
		cluster, err := m.backend.Map(ctx)
		m.leavers.expire(name, err == nil && m.reaches(ctx, cluster, name), time.Now())
	}
}

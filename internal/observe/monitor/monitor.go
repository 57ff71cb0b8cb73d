// Package monitor records a cluster's history and raises its alerts. Every server has a Monitor.
//
// Each samples its own node, and stores those samples itself. One of them is also the evaluator:
// it collects the others' samples over the peer port, makes the cluster's from them, judges the
// rules and calls the webhook. None of that needs a quorum, and neither does the choice of the
// evaluator, so each side of a partition has one. That is safe, because samples are stored once
// however often they are added, and ledgers of alerts merge.
package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/node"
)

const (
	// beat is the time between two samples, and between two evaluations.
	beat = history.Interval
	// patience bounds each wait within a beat.
	patience = beat / 2
)

// A Monitor is one node's part. It is safe for concurrent use.
type Monitor struct {
	node    *node.Node
	backend backend.Node
	name    string
	log     *slog.Logger

	meter   meter
	leavers leavers
	// These belong to the goroutine that beats.
	judge     alert.Judge
	reporting map[string]bool

	// Each wakes a goroutine.
	toKeep, toDeliver chan struct{}
	running           sync.WaitGroup
	life              context.Context
	stop              context.CancelFunc

	mu     sync.Mutex
	office office
	ledger alert.Ledger
	// recent and unstored are of this node and of the cluster.
	recent   map[history.Series]*history.Window
	unstored map[history.Series][]history.Sample
}

// Start begins to watch a node, which need not be a member yet.
func Start(n *node.Node, log *slog.Logger) *Monitor {
	b := backend.Of(n)
	m := &Monitor{
		node: n, backend: b, name: b.Name(), log: log.With("node", b.Name()),
		toKeep: make(chan struct{}, 1), toDeliver: make(chan struct{}, 1),
		recent:   map[history.Series]*history.Window{history.Cluster: {}, history.Series(b.Name()): {}},
		unstored: map[history.Series][]history.Sample{},
	}
	m.life, m.stop = context.WithCancel(context.Background())
	m.serve()
	m.running.Go(m.beat)
	m.running.Go(m.keep)
	m.running.Go(m.deliver)
	return m
}

// Close ends the work, and another node takes over what this one did for the cluster.
func (m *Monitor) Close() {
	m.stop()
	m.running.Wait()
}

// Shutdown is Close. It then tells the others that the node stops on purpose, and makes one short
// try to store the last samples.
func (m *Monitor) Shutdown(ctx context.Context) {
	m.Close()
	var leaving sync.WaitGroup
	defer leaving.Wait()
	leaving.Go(func() { m.takeLeave(context.WithoutCancel(ctx)) })
	if m.node.Ready() {
		ctx, cancel := context.WithTimeout(ctx, patience/2)
		defer cancel()
		m.storeSamples(ctx, m.Now())
	}
}

// Now returns the time on which the cluster agrees, as far as the node knows it.
func (m *Monitor) Now() time.Time { return m.meter.now() }

func (m *Monitor) beat() {
	defer m.stop()
	for {
		if r, err := m.measure(m.life); err == nil {
			if m.reviewLeavers(m.life); m.takesOffice(m.life) {
				m.evaluate(m.life, r)
			}
			wake(m.toKeep)
		}
		// The margin is for a clock that was corrected since the last beat.
		now := m.Now()
		select {
		case <-time.After(now.Add(beat / 8).Truncate(beat).Add(beat).Sub(now)):
		case <-m.life.Done():
			return
		case <-m.node.Done():
			return
		}
	}
}

func wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// await reports false if the monitor was closed first.
func (m *Monitor) await(woken <-chan struct{}) bool {
	select {
	case <-woken:
		return m.life.Err() == nil
	case <-m.life.Done():
		return false
	}
}

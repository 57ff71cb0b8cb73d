package monitor

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/history"
)

const (
	// rounds is what the evaluator asks of all nodes at each beat.
	rounds = peercall.Topic[round, response]("monitor.round")
	// ledgers passes a ledger on, as soon as it has changed.
	ledgers = peercall.Topic[alert.Ledger, bool]("monitor.ledger")
	// farewells names a node that is being shut down.
	farewells = peercall.Topic[string, bool]("monitor.farewell")
	// standing asks whether a node could evaluate.
	standing = peercall.Topic[bool, bool]("monitor.standing")
	// windows asks for a node's recent samples, of itself or of the cluster.
	windows = peercall.Topic[history.Series, []history.Sample]("monitor.window")
)

type round struct {
	Evaluator string
	// Digest is that of its ledger.
	Digest uint64
	// Samples are the cluster's last few.
	Samples []history.Sample
}

type response struct {
	Report report
	// Ledger is the node's, if that is not the evaluator's.
	Ledger  alert.Ledger
	Differs bool
}

var errClosed = errors.New("the node's server has stopped")

func (m *Monitor) serve() {
	serve(m, rounds, m.respond)
	serve(m, ledgers, func(_ context.Context, other alert.Ledger) (bool, error) {
		m.withLedger(func(l *alert.Ledger) { l.Merge(&other) })
		return true, nil
	})
	serve(m, farewells, func(_ context.Context, name string) (bool, error) {
		m.leavers.add(name, time.Now())
		return true, nil
	})
	serve(m, standing, func(context.Context, bool) (bool, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return time.Since(m.office.lastBeat) < absence, nil
	})
	serve(m, windows, func(_ context.Context, series history.Series) ([]history.Sample, error) {
		return m.window(series, 0), nil
	})
}

func serve[Q, A any](m *Monitor, topic peercall.Topic[Q, A], handle func(context.Context, Q) (A, error)) {
	topic.Serve(m.backend.Peers(), func(ctx context.Context, question Q) (answer A, err error) {
		if m.life.Err() != nil {
			return answer, errClosed
		}
		return handle(ctx, question)
	})
}

func (m *Monitor) respond(ctx context.Context, r round) (answer response, err error) {
	m.heardFrom(ctx, r.Evaluator)
	m.remember(r.Samples)
	if ledger := m.Ledger(); ledger.Digest() != r.Digest {
		answer.Ledger, answer.Differs = *ledger, true
	}
	answer.Report, err = m.measure(ctx)
	return answer, err
}

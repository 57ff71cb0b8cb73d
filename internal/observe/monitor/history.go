package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
	"github.com/patchouli/patchouli/internal/observe/history"
)

const (
	maxUnstored = int(history.MaxAge / beat)
	// maxAdded is how many samples one transaction stores.
	maxAdded     = int(time.Hour / beat)
	storeTimeout = 4 * time.Second
)

// record takes a sample that this node has made.
func (m *Monitor) record(series history.Series, s history.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent[series].Add(s)
	m.enqueue(series, s)
}

// enqueue needs the lock.
func (m *Monitor) enqueue(series history.Series, samples ...history.Sample) {
	queue := m.unstored[series]
	queue = append(queue, samples...)
	m.unstored[series] = queue[max(0, len(queue)-maxUnstored):]
}

// remember takes samples of the cluster that another node has made.
func (m *Monitor) remember(samples []history.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range samples {
		m.recent[history.Cluster].Add(s)
	}
}

func (m *Monitor) window(series history.Series, from int64) []history.Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.recent[series]; w != nil {
		return w.Since(from)
	}
	return nil
}

// keep does all that needs a quorum, and so may wait. What fails is tried at the next beat.
func (m *Monitor) keep() {
	var storedDigest uint64
	for loaded := false; m.await(m.toKeep); {
		ctx, cancel := context.WithTimeout(m.life, storeTimeout)
		if !loaded || m.Evaluator() == m.name && m.Ledger().Digest() != storedDigest {
			if digest, err := m.storeLedger(ctx); err == nil {
				loaded, storedDigest = true, digest
			}
		}
		cancel()
		m.storeSamples(m.life, m.Now().Truncate(time.Minute))
	}
}

// storeSamples stores each series that has a sample from before an instant. Waiting for the
// end of a minute makes that one write a minute.
func (m *Monitor) storeSamples(ctx context.Context, before time.Time) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for _, series := range []history.Series{history.Series(m.name), history.Cluster} {
		for due := m.due(series, before); len(due) > 0 && m.store(ctx, series, due) == nil; due = m.due(series, before) {
			m.dequeue(series, due)
		}
	}
}

func (m *Monitor) dequeue(series history.Series, stored []history.Sample) {
	times := map[int64]bool{}
	for _, s := range stored {
		times[s.Time] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unstored[series] = slices.DeleteFunc(m.unstored[series], func(s history.Sample) bool { return times[s.Time] })
}

func (m *Monitor) due(series history.Series, before time.Time) []history.Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.unstored[series]
	if !slices.ContainsFunc(queue, func(s history.Sample) bool { return s.Time < before.Unix() }) {
		return nil
	}
	return slices.Clone(queue[:min(len(queue), maxAdded)])
}

func (m *Monitor) store(ctx context.Context, series history.Series, samples []history.Sample) error {
	addition := series.Add(samples, m.Now())
	if addition == nil {
		return nil
	}
	write, err := addition.Write(m.run(ctx, addition.Read()))
	if write != nil {
		_, err = own.Decode(m.run(ctx, *write))
	}
	return err
}

func (m *Monitor) run(ctx context.Context, r request.Request) (answer []byte) {
	requests := []request.Request{r}
	m.backend.Execute(ctx, requests)
	return requests[0].Reply
}

// History returns the points of a series, oldest first. Its errors match client.ErrNotApplied.
func (m *Monitor) History(ctx context.Context, series history.Series, r history.Resolution) (points []history.Point, err error) {
	if r == history.Recent {
		points, err = m.recentPoints(ctx, series)
	} else {
		points, err = r.Read(m.run(ctx, series.Query(r)), m.Now())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrNotApplied, err)
	}
	return points, nil
}

func (m *Monitor) recentPoints(ctx context.Context, series history.Series) ([]history.Point, error) {
	keeper := string(series)
	if series == history.Cluster { // the evaluator has what this node missed while it was away
		keeper = cmp.Or(m.Evaluator(), m.name)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers, err := windows.Ask(ctx, m.backend.Peers(), keeper, series)
	var samples []history.Sample
	if err == nil {
		samples, err = answers[0].Value, answers[0].Err
	}
	if series == history.Cluster {
		m.remember(samples)
		samples, err = m.window(series, 0), nil
	}
	if err != nil {
		return nil, fmt.Errorf("only node %.80q has its last minutes: %w", keeper, err)
	}
	return history.RecentPoints(samples, m.Now()), nil
}

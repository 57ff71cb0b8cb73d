package monitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/internal/tool/schedule"
	"github.com/patchouli/patchouli/node"
)

// evaluate is the evaluator's work of one beat, which its own report dates.
func (m *Monitor) evaluate(ctx context.Context, own report) {
	at, before := time.Unix(own.Vitals.Sample.Time, 0), m.Ledger()
	// Status spends up to a second on a controller that does not answer.
	asking, cancel := context.WithTimeout(ctx, beat)
	defer cancel()
	var gathering sync.WaitGroup
	var reports map[string]report
	var whole, differs bool
	gathering.Go(func() { reports, whole, differs = m.makeRound(asking, at, before.Digest()) })
	status, statusErr := m.node.Status(asking)
	cluster, mapErr := m.backend.Map(asking)
	gathering.Wait()
	if statusErr != nil || mapErr != nil || len(status.Nodes) == 0 {
		return
	}
	if whole {
		m.record(history.Cluster, clusterSample(at, reports, status))
	}

	cfg, err := alert.Document.In(cluster)
	if err != nil {
		m.log.Error("alerts go by their defaults", "error", err)
	}
	facts := factsOf(at.Add(beat), status, cluster, reports)
	facts.Excused = m.leavers.names()
	m.withLedger(func(l *alert.Ledger) {
		if m.judge.Evaluate(facts, cfg, l); cfg.Webhook.URL == "" {
			l.Forgo()
		}
	})
	// The others hear before the webhook does, so whichever goes on knows what it has to clear.
	if after := m.Ledger(); differs || after.Digest() != before.Digest() {
		m.share(ctx, after)
	}
	wake(m.toDeliver)
}

// makeRound collects the nodes' reports and merges their ledgers. whole says that no node is
// missing whose absence would look like a dip in the cluster's figures.
func (m *Monitor) makeRound(ctx context.Context, at time.Time, digest uint64) (reports map[string]report, whole, differs bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers, _ := rounds.Ask(ctx, m.backend.Peers(), "", round{m.name, digest, m.window(history.Cluster, at.Add(-absence).Unix())})
	expected := m.reporting
	reports, whole, m.reporting = map[string]report{}, true, map[string]bool{}
	for _, a := range answers {
		if a.Err != nil {
			whole = whole && (!expected[a.Node] || errors.Is(a.Err, peercall.ErrUnreachable))
			continue
		}
		reports[a.Node], m.reporting[a.Node] = a.Value.Report, true
		if a.Value.Differs {
			m.withLedger(func(l *alert.Ledger) { l.Merge(&a.Value.Ledger) })
			differs = true
		}
	}
	return reports, whole, differs
}

func clusterSample(at time.Time, reports map[string]report, status node.Status) history.Sample {
	var samples []history.Sample
	for _, r := range reports {
		samples = append(samples, r.Vitals.Sample)
	}
	s := history.Combine(at, samples)
	if !status.Partial {
		var data int64
		var lag uint64
		for _, shard := range status.Shards {
			data, lag = data+shard.Bytes, max(lag, shard.Lag)
		}
		s.Set(history.Data, float64(data))
		s.Set(history.Lag, float64(lag))
	}
	return s
}

func factsOf(now time.Time, status node.Status, cluster *layout.Map, reports map[string]report) *alert.Facts {
	facts := &alert.Facts{
		Now: now, Status: status, Vitals: map[string]alert.Vitals{}, Namespaces: map[string]alert.Usage{},
		Quota: cluster.FoundingQuota, Schedules: schedule.In(cluster), Recovered: cluster.Lineage.Generation > 0,
	}
	if cluster.Quota.Serial > 0 {
		facts.Quota = cluster.Quota.Bytes
	}
	for name, r := range reports {
		facts.Vitals[name] = r.Vitals
	}
	known := true
	for _, shard := range status.Shards {
		_, reported := reports[shard.Leader]
		known = known && (reported || shard.Slots == 0)
	}
	in := codec.NewReader([]byte(cluster.Document(layout.Allowances).Data))
	for namespace, allowance := range keyspace.ReadAllowances(&in) {
		if allowance.Eviction == keyspace.NoEviction {
			usage := alert.Usage{Known: known, Limit: allowance.Bytes}
			for _, r := range reports {
				usage.Percent = max(usage.Percent, 100*r.Fills[namespace])
			}
			facts.Namespaces[namespace] = usage
		}
	}
	return facts
}

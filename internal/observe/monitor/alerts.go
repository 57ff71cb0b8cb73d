package monitor

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/own"
	"github.com/patchouli/patchouli/internal/observe/alert"
)

const (
	ledgerKey = "alerts"
	// maxPause is the longest between two tries at the webhook.
	maxPause = time.Minute
)

// Ledger returns a copy of the node's.
func (m *Monitor) Ledger() (copied *alert.Ledger) {
	m.withLedger(func(l *alert.Ledger) { copied = l.Clone() })
	return copied
}

func (m *Monitor) withLedger(use func(*alert.Ledger)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use(&m.ledger)
}

// Config returns the one in the node's own map.
func (m *Monitor) Config(ctx context.Context) (alert.Config, error) {
	cluster, err := m.backend.Map(ctx)
	if err != nil {
		return alert.Config{}, err
	}
	return alert.Document.In(cluster)
}

// share sends a ledger to all nodes. One that misses it says so at the next round.
func (m *Monitor) share(ctx context.Context, l *alert.Ledger) {
	ctx, cancel := context.WithTimeout(ctx, patience/2)
	defer cancel()
	_, _ = ledgers.Ask(ctx, m.backend.Peers(), "", *l)
}

// storeLedger merges the node's ledger and the stored one, which outlasts a stop of all nodes.
// It returns the digest that both then have.
func (m *Monitor) storeLedger(ctx context.Context) (digest uint64, err error) {
	get := own.Command("GET", ledgerKey)
	answer := m.run(ctx, own.Request(get))
	found, err := own.Decode(answer)
	if err != nil {
		return 0, err
	}
	stored := new(alert.Ledger)
	if found.Kind != reply.Null {
		if stored, err = alert.DecodeLedger(found.Bytes); err != nil {
			return 0, err
		}
	}
	m.withLedger(func(l *alert.Ledger) { l.Merge(stored) })
	merged := m.Ledger()
	if merged.Digest() != stored.Digest() {
		unchanged := []request.Condition{{Command: get, Want: answer}}
		_, err = own.Decode(m.run(ctx, own.Transaction(unchanged, own.Command("SET", ledgerKey, string(merged.Encode())))))
	}
	return merged.Digest(), err
}

// deliver sends the evaluator's messages in order. It tries the first until it is taken.
func (m *Monitor) deliver() {
	var failed alert.Webhook
	var pause time.Duration
	var retryAt time.Time
	for m.await(m.toDeliver) {
		cfg, err := m.Config(m.life)
		notice, waiting := m.Ledger().Next()
		if err != nil || !waiting || cfg.Webhook.URL == "" || m.Evaluator() != m.name || cfg.Webhook == failed && time.Now().Before(retryAt) {
			continue
		}
		if err = alert.Post(m.life, cfg.Webhook, notice.Message(cfg.Webhook, m.name)); err != nil && m.life.Err() != nil {
			return
		}
		m.withLedger(func(l *alert.Ledger) {
			if l.Attempted(m.Now(), err); err == nil {
				l.Delivered(notice)
			}
		})
		m.share(context.WithoutCancel(m.life), m.Ledger())
		if err == nil {
			pause, retryAt = 0, time.Time{}
			wake(m.toDeliver)
			continue
		}
		if cfg.Webhook != failed {
			failed, pause = cfg.Webhook, 0
		}
		pause = min(max(2*pause, time.Second), maxPause)
		retryAt = time.Now().Add(pause)
		m.log.Warn("the webhook has not taken an alert", "rule", notice.Rule, "error", err)
	}
}

// TestWebhook sends a message that is no alert, from this node.
func (m *Monitor) TestWebhook(ctx context.Context, w alert.Webhook) error {
	if w.URL == "" {
		return errors.New("the cluster has no webhook")
	}
	err := alert.Post(ctx, w, alert.TestMessage(w, m.name))
	if err == nil {
		m.withLedger(func(l *alert.Ledger) { l.Attempted(m.Now(), nil) })
	}
	return err
}

package api

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/pb"
)

// publish changes a document that every node reads from its own map, and waits for them to have it.
func publish[T any](ctx context.Context, store registry.Store, d registry.Document[T], change func(*T) error) error {
	err := d.Update(ctx, store, change)
	if err == nil {
		store.AwaitSpread(ctx)
	}
	return err
}

func (m monitoring) ListAlerts(ctx context.Context, _ *pb.ListAlertsRequest) (*pb.ListAlertsResponse, error) {
	cfg, err := m.Monitor.Config(ctx)
	ledger := m.Monitor.Ledger()
	return &pb.ListAlertsResponse{
		Firing: convert(ledger.Firing(), alertMessage), Cleared: convert(ledger.Cleared(), alertMessage),
		Rules:   convert(alert.Rules, func(r alert.Rule) *pb.AlertRule { return ruleMessage(r, cfg.Settings(r)) }),
		Webhook: webhookMessage(cfg.Webhook, ledger), Evaluator: m.Monitor.Evaluator(),
	}, err
}

func (m monitoring) UpdateAlertRule(ctx context.Context, r *pb.UpdateAlertRuleRequest) (*pb.UpdateAlertRuleResponse, error) {
	rule, known := alert.RuleNamed(r.Name)
	if !known {
		return nil, refuse(http.StatusNotFound, "the rule %.80q is none of %v", r.Name, convert(alert.Rules, func(r alert.Rule) string { return r.Name }))
	}
	edit := alert.Edit{Enabled: r.Enabled, Threshold: r.Threshold}
	if r.ForSeconds != nil {
		edit.For = new(time.Duration(*r.ForSeconds) * time.Second)
	}
	if err := edit.Validate(rule); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	var settings alert.Settings
	err := publish(ctx, m.backend, alert.Document, func(cfg *alert.Config) error {
		if r.Defaults {
			delete(cfg.Edits, rule.Name)
		}
		cfg.Apply(rule, edit)
		settings = cfg.Settings(rule)
		return nil
	})
	return &pb.UpdateAlertRuleResponse{Rule: ruleMessage(rule, settings)}, err
}

func (m monitoring) SetWebhook(ctx context.Context, r *pb.SetWebhookRequest) (*pb.SetWebhookResponse, error) {
	webhook := alert.Webhook{URL: r.Url, Cluster: r.Cluster}
	if err := webhook.Validate(); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	return &pb.SetWebhookResponse{}, publish(ctx, m.backend, alert.Document, func(cfg *alert.Config) error {
		cfg.Webhook = webhook
		return nil
	})
}

func (m monitoring) TestWebhook(ctx context.Context, _ *pb.TestWebhookRequest) (*pb.TestWebhookResponse, error) {
	cfg, err := m.Monitor.Config(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.Monitor.TestWebhook(ctx, cfg.Webhook); err != nil {
		return nil, refuse(http.StatusConflict, "%v", err)
	}
	return &pb.TestWebhookResponse{}, nil
}

func alertMessage(i alert.Incident) *pb.Alert {
	rule := i.Kind()
	return &pb.Alert{
		Rule: i.Rule, Subject: i.Subject, Severity: string(rule.Severity), Summary: i.Summary, Remedy: rule.Remedy, Runbook: rule.Runbook(),
		Fired: secondMessage(i.Fired), Cleared: secondMessage(i.Cleared),
	}
}

func ruleMessage(r alert.Rule, settings alert.Settings) *pb.AlertRule {
	message := func(s alert.Settings) *pb.AlertSettings {
		return &pb.AlertSettings{Enabled: s.Enabled, Threshold: s.Threshold, ForSeconds: int32(s.For / time.Second)}
	}
	return &pb.AlertRule{
		Name: r.Name, Description: r.Description, Severity: string(r.Severity), Remedy: r.Remedy, Runbook: r.Runbook(),
		Unit: string(r.Unit), Settings: message(settings), Defaults: message(r.Defaults),
	}
}

func webhookMessage(w alert.Webhook, l *alert.Ledger) *pb.WebhookStatus {
	status := &pb.WebhookStatus{Origin: w.Origin(), Cluster: w.Cluster}
	if w.URL == "" {
		return status
	}
	status.Pending, status.Dropped, status.LastDelivered = int32(l.Pending()), int64(l.Dropped), secondMessage(l.LastDelivered)
	if l.Failing() {
		status.Error, status.LastFailed = l.Attempt.Error, secondMessage(l.Attempt.At)
	}
	return status
}

// secondMessage is nil for zero.
func secondMessage(unix int64) *timestamppb.Timestamp {
	if unix == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: unix}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/internal/pb"
)

// clearedRows is how many past alerts are listed without --all.
const clearedRows = 10

type monitorCommands struct {
	Alerts   alertsCommand   `cmd:"" help:"Show the alerts that fire, and set their rules and their webhook."`
	History  historyCommand  `cmd:"" help:"Show the minimum, mean and maximum of a cluster's main figures over time."`
	Clusters clustersCommand `cmd:"" help:"List other clusters with their health, and register them."`
}

type alertsCommand struct {
	List    listAlertsCommand `cmd:"" default:"withargs" help:"List the alerts that fire, and the last that have cleared. This is the default."`
	Rules   listRulesCommand  `cmd:"" help:"List the rules, with their thresholds."`
	Set     setRuleCommand    `cmd:"" help:"Change a rule."`
	Webhook webhookCommand    `cmd:"" help:"Set, test or remove the webhook."`
}

func (r *remote) monitor() pb.MonitorClient { return pb.NewMonitorClient(r, r.root().String()) }

type listAlertsCommand struct {
	All bool `help:"List all the cleared alerts that are remembered, and not only the last 10."`
	remote
}

func (c *listAlertsCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.monitor().ListAlerts, &pb.ListAlertsRequest{})
	if err != nil {
		return err
	}
	if c.JSON {
		return printMessage(out, response)
	}
	var lines []string
	for _, a := range response.Firing {
		lines = append(lines, fmt.Sprintf("%s %s, since %s: %s.", strings.ToUpper(a.Severity), a.Rule, instant(a.Fired), a.Summary), "  "+a.Remedy, "  See "+a.Runbook)
	}
	switch {
	case response.Evaluator == "":
		lines = append(lines, "The node has only just started, and may not know of all alerts yet.")
	case len(lines) == 0:
		lines = append(lines, "No alert is firing.")
	}
	if err := out.print(append(lines, webhookLines(response.Webhook)...)...); err != nil {
		return err
	}
	var rows [][]string
	for _, a := range response.Cleared {
		if c.All || len(rows) < clearedRows {
			rows = append(rows, []string{instant(a.Cleared), a.Cleared.AsTime().Sub(a.Fired.AsTime()).String(), a.Rule, a.Summary})
		}
	}
	printTable(out.results, "CLEARED\tAFTER\tRULE\tIT WAS", rows)
	return nil
}

func instant(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

func webhookLines(w *pb.WebhookStatus) []string {
	if w.GetOrigin() == "" {
		return []string{"There is no webhook."}
	}
	lines := []string{fmt.Sprintf("Webhook: %s, with %s waiting.", w.Origin, counted(int(w.Pending), "message"))}
	if w.Error != "" {
		lines = append(lines, fmt.Sprintf("  The last try, at %s, failed: %s.", instant(w.LastFailed), w.Error))
	}
	if w.Dropped > 0 {
		lines = append(lines, fmt.Sprintf("  Given up so far: %s.", counted(int(w.Dropped), "message")))
	}
	return lines
}

type listRulesCommand struct{ remote }

func (c *listRulesCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.monitor().ListAlerts, &pb.ListAlertsRequest{})
	if err != nil {
		return err
	}
	if c.JSON {
		return printMessage(out, response)
	}
	printRules(out, response.Rules...)
	return nil
}

func printRules(out *console, rules ...*pb.AlertRule) {
	var rows [][]string
	for _, r := range rules {
		state, threshold := "off", "-"
		if r.GetSettings().GetEnabled() {
			state = "on"
		}
		if r.GetUnit() != "" {
			threshold = inUnit(r.Settings.GetThreshold(), r.Unit)
		}
		wait := time.Duration(r.GetSettings().GetForSeconds()) * time.Second
		rows = append(rows, []string{r.GetName(), r.GetSeverity(), state, threshold, wait.String(), r.GetDescription()})
	}
	printTable(out.results, "RULE\tSEVERITY\tSTATE\tTHRESHOLD\tFOR\tFIRES WHEN", rows)
}

func inUnit(value float64, unit string) string {
	switch history.Unit(unit) {
	case history.Bytes:
		return humanize.IBytes(uint64(value))
	case history.BytesPerSecond:
		return humanize.IBytes(uint64(value)) + "/s"
	case history.Seconds:
		return time.Duration(value * float64(time.Second)).Round(time.Microsecond).String()
	case history.Percent:
		return humanize.FtoaWithDigits(value, 1) + "%"
	case history.PerSecond:
		return humanize.FtoaWithDigits(value, 1) + "/s"
	default:
		return humanize.FtoaWithDigits(value, 1)
	}
}

type setRuleCommand struct {
	Rule      string         `arg:"" help:"The rule's name, as in 'alerts rules'."`
	Threshold *threshold     `placeholder:"N" help:"The greatest value that is still good, in the rule's unit. Bytes may be given as in 50MiB, and seconds as in 200ms."`
	For       *time.Duration `placeholder:"DURATION" help:"How long the condition must last, in whole seconds."`
	On        bool           `xor:"state" help:"Switch the rule on."`
	Off       bool           `xor:"state" help:"Switch it off, which clears its alerts."`
	Defaults  bool           `help:"Go back to the defaults first."`
	remote
}

type threshold float64

// UnmarshalText takes the units that inUnit writes.
func (t *threshold) UnmarshalText(text []byte) error {
	amount := strings.TrimSuffix(strings.TrimSuffix(string(text), "%"), "/s")
	if value, err := strconv.ParseFloat(amount, 64); err == nil {
		*t = threshold(value)
	} else if d, err := time.ParseDuration(amount); err == nil {
		*t = threshold(d.Seconds())
	} else if size := byteSize(0); strings.HasSuffix(amount, "B") && size.UnmarshalText([]byte(amount)) == nil {
		*t = threshold(size)
	} else {
		return fmt.Errorf("%q is not a number, a size such as 50MiB or a time such as 200ms", text)
	}
	return nil
}

func (c *setRuleCommand) Validate() error {
	switch {
	case c.Threshold == nil && c.For == nil && !c.On && !c.Off && !c.Defaults:
		return errors.New("give --threshold, --for, --on, --off or --defaults")
	case c.For != nil && (*c.For%time.Second != 0 || c.For.Abs() > math.MaxInt32*time.Second):
		return fmt.Errorf("--for %v is not a whole number of seconds, or is far too long", *c.For)
	default:
		return nil
	}
}

func (c *setRuleCommand) Run(ctx context.Context, out *console) error {
	request := &pb.UpdateAlertRuleRequest{Name: c.Rule, Defaults: c.Defaults, Threshold: (*float64)(c.Threshold)}
	if c.On || c.Off {
		request.Enabled = &c.On
	}
	if c.For != nil {
		request.ForSeconds = new(int32(*c.For / time.Second))
	}
	response, err := ask(ctx, &c.remote, c.monitor().UpdateAlertRule, request)
	if err != nil {
		return c.explain(err, "alerts rules")
	}
	if c.JSON {
		return printMessage(out, response)
	}
	printRules(out, response.Rule)
	return nil
}

type webhookCommand struct {
	Set    setWebhookCommand    `cmd:"" help:"Send alerts to a URL, when they fire and when they clear."`
	Test   testWebhookCommand   `cmd:"" help:"Have the node send a test message."`
	Remove removeWebhookCommand `cmd:"" help:"Send alerts nowhere."`
}

type setWebhookCommand struct {
	URLFile secretFile `required:"" placeholder:"FILE" help:"A file with the URL, which is a secret."`
	Cluster string     `placeholder:"NAME" help:"What the messages call this cluster."`
	remote
}

func (c *setWebhookCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.monitor().SetWebhook, &pb.SetWebhookRequest{Url: string(c.URLFile), Cluster: c.Cluster}); err != nil {
		return c.explain(err, "alerts")
	}
	return c.confirm(out, "The webhook is set. Try it with: "+c.command("alerts webhook test"))
}

type testWebhookCommand struct{ remote }

func (c *testWebhookCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.monitor().TestWebhook, &pb.TestWebhookRequest{}); err != nil {
		return err
	}
	return c.confirm(out, "The webhook has taken the message.")
}

type removeWebhookCommand struct{ remote }

func (c *removeWebhookCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.monitor().SetWebhook, &pb.SetWebhookRequest{}); err != nil {
		return c.explain(err, "alerts")
	}
	return c.confirm(out, "The cluster has no webhook.")
}

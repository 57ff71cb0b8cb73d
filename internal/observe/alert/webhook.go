package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/observe/outbound"
)

// postTimeout is below the time that a call of the API has, so a test gets its true error.
const postTimeout = 3 * time.Second

// A Message is the body of a call of the webhook.
type Message struct {
	// Text is all of it in words, under the name that chat services look for.
	Text string `json:"text"`
	// Status is "firing", "cleared" or "test".
	Status string `json:"status"`
	// ID is the same in both messages of an incident, and in any repetition.
	ID       string    `json:"id,omitempty"`
	Cluster  string    `json:"cluster,omitempty"`
	Sender   string    `json:"sender"`
	Rule     string    `json:"rule,omitempty"`
	Subject  string    `json:"subject,omitempty"`
	Severity Severity  `json:"severity,omitempty"`
	Summary  string    `json:"summary,omitempty"`
	Remedy   string    `json:"remedy,omitempty"`
	Runbook  string    `json:"runbook,omitempty"`
	Fired    time.Time `json:"fired,omitzero"`
	Cleared  time.Time `json:"cleared,omitzero"`
}

// Message returns the notice as a node sends it.
func (n Notice) Message(w Webhook, sender string) Message {
	rule := n.Kind()
	m := Message{
		Status: "firing", ID: fmt.Sprintf("%s/%s/%d", n.Rule, n.Subject, n.Fired), Cluster: w.Cluster, Sender: sender,
		Rule: n.Rule, Subject: n.Subject, Severity: rule.Severity, Summary: n.Summary, Remedy: rule.Remedy, Runbook: rule.Runbook(),
		Fired: time.Unix(n.Fired, 0).UTC(),
	}
	if n.Clearing {
		m.Status, m.Cleared = "cleared", time.Unix(n.Cleared, 0).UTC()
		m.Text = w.text("CLEARED %s, after %v. It was: %s.", n.Rule, m.Cleared.Sub(m.Fired), n.Summary)
	} else {
		m.Text = w.text("%s %s: %s. %s See %s", strings.ToUpper(string(m.Severity)), n.Rule, n.Summary, m.Remedy, m.Runbook)
	}
	return m
}

// Kind returns the incident's rule, or what can be said of one that only a later version has.
func (i Incident) Kind() Rule {
	if rule, known := RuleNamed(i.Rule); known {
		return rule
	}
	return Rule{Name: i.Rule, Severity: Warning}
}

// TestMessage returns one that only shows that the webhook works.
func TestMessage(w Webhook, sender string) Message {
	return Message{Text: w.text("This is a test, from node %s. Alerts will arrive here.", sender), Status: "test", Cluster: w.Cluster, Sender: sender}
}

// inert keeps a name such as <!channel> from being markup in a chat.
var inert = strings.NewReplacer("<", "‹", ">", "›")

func (w Webhook) text(format string, args ...any) string {
	return inert.Replace("[" + strings.TrimSpace("Patchouli "+w.Cluster) + "] " + fmt.Sprintf(format, args...))
}

var poster = outbound.Client(&http.Transport{Proxy: http.ProxyFromEnvironment})

// Post makes one try. Its error has nothing of the URL beyond the host, and no words of the
// other end's, which could repeat it.
func Post(ctx context.Context, w Webhook, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "patchouli")
	response, err := poster.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %s", w.Origin(), outbound.Explain(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s", w.Origin(), outbound.ExplainStatus(response.StatusCode))
	}
	return nil
}

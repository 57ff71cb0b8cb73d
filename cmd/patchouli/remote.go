package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxAnswerSize allows for a status with the last few plans, each of the most steps.
const maxAnswerSize = 32 << 20

// remote is the flags of every command that talks to a node, and the means to do so.
type remote struct {
	Addr    nodeURL `required:"" env:"PATCHOULI_ADDR" placeholder:"HTTPADDR" help:"A node's --http address, as HOST:PORT or a URL."`
	JSON    bool    `help:"Print JSON."`
	Timeout timeout `default:"10s" help:"How long to wait for each answer of the node."`
	credentials
}

// A nodeURL is the root of a node's HTTP routes.
type nodeURL struct{ url *url.URL }

func (n *nodeURL) UnmarshalText(text []byte) error {
	base := string(text)
	if strings.Contains(base, "@") {
		return errors.New("an address takes no user or password; see --user and --password-file")
	}
	if !strings.Contains(base, "://") {
		var addr address
		if err := addr.UnmarshalText(text); err != nil {
			return err
		}
		base = "http://" + addr.String()
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%q is neither HOST:PORT nor an http or https URL", text)
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1/status")
	n.url = u
	return nil
}

// String returns what to give --addr.
func (n nodeURL) String() string {
	if n.url.String() == "http://"+n.url.Host {
		return n.url.Host
	}
	return n.url.String()
}

type timeout time.Duration

func (t *timeout) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a timeout, which must be positive and have a unit, as in 5s", text)
	}
	*t = timeout(d)
	return nil
}

// The outcomes of a failed request, as a node names them.
const (
	refused    = "refused"
	notApplied = "not-applied"
	unknown    = "unknown"
)

// A failure is a request that did not succeed.
type failure struct {
	Outcome string `json:"outcome"`
	Reason  string `json:"error"`
	Code    string `json:"code"`
	// removed says that the node is no longer in its cluster.
	removed bool
}

func (f *failure) Error() string { return f.Reason }

func (f *failure) hinted() *failure {
	if f.Code == "NOAUTH" {
		f.Reason += " (see --user, --password-file and --token-file)"
	}
	return f
}

func outcomeOf(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.Outcome
	}
	return ""
}

// explain says what the failure of a request for a change means, and for an unknown
// outcome which command settles it.
func (r *remote) explain(err error, check string) error {
	switch outcomeOf(err) {
	case refused:
		return fmt.Errorf("refused: %w", err)
	case notApplied:
		return fmt.Errorf("%w; nothing was changed, so it is safe to try again", err)
	default:
		return fmt.Errorf("%w; the change may have been made, so look first with: %s", err, r.command(check))
	}
}

// command returns a command line for the same node.
func (r *remote) command(words string) string {
	return fmt.Sprintf("patchouli %s --addr %s", words, r.Addr)
}

// call makes one request under /v1, and returns the answer's body or a *failure.
func (r *remote) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	patience := time.Duration(r.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer in %v", patience))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.root().JoinPath("v1", path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, r.noAnswer(notApplied, err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := r.Do(request)
	if err != nil {
		return nil, r.unanswered(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerSize))
	if err != nil {
		return nil, r.noAnswer(unknown, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return answer, nil
	}
	if f := (&failure{removed: response.StatusCode == http.StatusGone}); json.Unmarshal(answer, f) == nil && f.Outcome != "" {
		return nil, f.hinted()
	}
	return nil, r.noAnswer(unknown, fmt.Errorf("%s: %.200s", response.Status, bytes.TrimSpace(answer)))
}

func (r *remote) noAnswer(outcome string, cause error) *failure {
	return &failure{Outcome: outcome, Reason: fmt.Sprintf("asking %s, which must be a node's --http address: %v", r.Addr, cause)}
}

// strange is the failure for a successful answer that is not what was asked for.
func (r *remote) strange(what string) *failure {
	return &failure{Outcome: unknown, Reason: fmt.Sprintf("%s did not answer with %s", r.Addr, what)}
}

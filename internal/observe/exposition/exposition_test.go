package exposition

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/metrics.md")

func scraped(t *testing.T, r figures.Reading, err error) string {
	t.Helper()
	w := httptest.NewRecorder()
	Handler(Source{
		Reading: func(context.Context) (figures.Reading, error) { return r, err },
		Alerts:  func() *alert.Ledger { return new(alert.Ledger) },
		Clients: func(time.Time) []figures.Client {
			return []figures.Client{{Caller: figures.Caller{Name: "shop"}, Interval: 10 * time.Second, Calls: 50, P999: time.Second}}
		},
	}).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func fullReading() (r figures.Reading) {
	get := figures.Command{Door: figures.RESP, Name: "get", Kind: figures.Read}
	get.Latency.Record(figures.SampleOf(250*time.Microsecond), 3)
	get.Latency.Record(figures.SampleOf(time.Minute), 1)
	r.Commands, r.Member, r.Host = []figures.Command{get}, true, new(figures.Host)
	r.Replicas = []figures.Replica{{Shard: 1, Leading: true, Lag: 4}, {Shard: 2, Tier: wire.TierStatus{Budget: 7, ColdReads: 5}}}
	r.Namespaces = []figures.Namespace{{Name: "a\xff", Keys: 1, Quota: 9}, {Name: `"a\xff"`, Keys: 2}, {Name: "b\n", Keys: 3}, {Keys: 4}}
	return r
}

func TestAScrapeHasEveryMetricAndPassesTheLinter(t *testing.T) {
	text := scraped(t, fullReading(), nil)
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	for _, p := range problems {
		if strings.HasPrefix(p.Metric, prefix) {
			t.Errorf("%s: %s", p.Metric, p.Text)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		`patchouli_command_duration_seconds_bucket{door="resp",kind="read",le="0.0001"} 0`,
		`patchouli_command_duration_seconds_bucket{door="resp",kind="read",le="0.00025"} 3`,
		`patchouli_command_duration_seconds_bucket{door="resp",kind="read",le="10"} 3`,
		`patchouli_command_duration_seconds_bucket{door="resp",kind="read",le="+Inf"} 4`,
		`patchouli_keys 10`,
		`patchouli_replica_cold_reads_total{shard="2"} 5`,
		`patchouli_namespace_keys{namespace="\"a\\xff\""} 1`,
		`patchouli_namespace_keys{namespace="b\n"} 3`,
		`patchouli_namespace_keys{namespace=""} 4`,
		`patchouli_shard_lag_entries{shard="1"} 4`,
		`patchouli_client_latency_seconds{client="shop",percentile="99.9",user=""} 1`,
		`patchouli_client_calls_per_second{client="shop",user=""} 5`,
	}
	for _, f := range families {
		want = append(want, fmt.Sprintf("# TYPE %s%s %s", prefix, f.name, f.kind))
	}
	for _, line := range want {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
}

func TestANodeWhoseLoopsHangStillShowsTheRest(t *testing.T) {
	r := fullReading()
	r.Core = figures.Core{}
	text := scraped(t, r, errors.New("too late"))
	if !strings.Contains(text, "\npatchouli_responsive 0\n") || !strings.Contains(text, "\npatchouli_commands_total{") || strings.Contains(text, "expired_keys") {
		t.Error(text)
	}
}

func TestTheListOfMetricsIsCurrent(t *testing.T) {
	const path = "../../../docs/metrics.md"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	tables := "<!-- metrics -->\n"
	for _, group := range groups {
		tables += "\n### " + group.title + "\n\n| Name | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n"
		for _, f := range group.families {
			tables += fmt.Sprintf("| `%s%s` | %s | %s | %s |\n", prefix, f.name, f.kind, strings.Join(strings.Fields(f.labels), ", "), f.help)
		}
	}
	section := regexp.MustCompile(`(?s)<!-- metrics -->.*<!-- end -->`)
	if !section.Match(old) {
		t.Fatal("the page has lost its marks")
	}
	current := section.ReplaceAllLiteral(old, []byte(tables+"\n<!-- end -->"))
	if *update {
		if err := os.WriteFile(path, current, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(old), string(current)); diff != "" {
		t.Errorf("run this test with -update:\n%s", diff)
	}
}

package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/pb"
)

func TestAlertsHistoryAndClusters(t *testing.T) {
	statuses := make(chan string, 16)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Status, Rule string }
		if _ = json.NewDecoder(r.Body).Decode(&message); message.Rule == "" || message.Rule == "connections" {
			statuses <- message.Status
		}
	}))
	defer webhook.Close()
	addr := benchNode(t, 0).server.HTTPAddr()
	t.Chdir(t.TempDir())
	saveFile(t, "url", webhook.URL+"/secret\n")
	saveFile(t, "token", "secret\n")
	run := func(line string) string {
		var said strings.Builder
		command, err := newParser(new(commandLine)).Parse(strings.Fields(line + " --addr " + addr))
		if err == nil {
			command.BindTo(t.Context(), (*context.Context)(nil))
			err = command.Run(&console{results: &said, notes: &said})
		}
		if err != nil {
			_, _ = io.WriteString(&said, err.Error())
		}
		if strings.Contains(said.String(), "secret") {
			t.Errorf("%s shows a secret: %s", line, &said)
		}
		return strings.Join(strings.Fields(said.String()), " ")
	}
	expect := func(line, want string) {
		t.Helper()
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(200 * time.Millisecond) {
			got := run(line)
			if strings.Contains(got, want) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s: got %q, want %q", line, got, want)
			}
		}
	}

	expect("alerts webhook test", "the cluster has no webhook")
	expect("alerts webhook set --url-file url", "The webhook is set")
	expect("alerts webhook test", "has taken the message")
	expect("alerts set dusk --off", `the rule "dusk" is none of [no-leader`)
	expect("alerts set disk --threshold 120%", "must be below 100")
	expect("alerts set disk --for 1500ms", "not a whole number of seconds")
	expect("alerts set disk", "give --threshold")
	expect("alerts set clock --threshold 200ms", "clock warning on 200ms 30s")
	expect("alerts set traffic --threshold 6MiB/s", "6.0 MiB/s")
	expect("alerts set traffic --threshold 5MiB --off", "traffic warning off 5.0 MiB/s 1m0s")
	expect("alerts set traffic --defaults --for 3s", "traffic warning on 100 MiB/s 3s")

	// This connection alone is more than none.
	held := &http.Client{Transport: new(http.Transport)}
	defer held.CloseIdleConnections()
	if _, err := pb.NewMonitorClient(held, "http://"+addr).UpdateAlertRule(t.Context(),
		&pb.UpdateAlertRuleRequest{Name: "connections", Threshold: new(0.0), ForSeconds: new(int32(0))}); err != nil {
		t.Fatal(err)
	}
	expect("alerts rules", "connections warning on 0% 0s")
	expect("alerts", "See docs/runbook.md#connections")
	expect("alerts --json", `"origin": "`+webhook.URL+`"`)
	scraped, err := held.Get("http://" + addr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer scraped.Body.Close()
	if body, _ := io.ReadAll(scraped.Body); !strings.Contains(string(body), `patchouli_alerts_firing{rule="connections",severity="warning"} 1`) {
		t.Errorf("/metrics lacks the alert: %s", body)
	}
	expect("alerts set connections --off", "connections warning off")
	expect("alerts", "connections node")
	for _, want := range []string{"test", "firing", "cleared"} {
		if got := <-statuses; got != want {
			t.Errorf("the webhook got %s, want %s", got, want)
		}
	}

	expect("history --by recent", "memory")
	expect("history requests --by recent", "0/s 0/s 0/s")
	expect("history bogus", `the figure "bogus" is none of [requests`)
	expect("history --node nobody", `the cluster has no node "nobody"`)

	expect("clusters add self "+addr, "is registered")
	expect("clusters add other "+webhook.Listener.Addr().String()+" --its-token-file token", "is registered")
	expect("clusters --json", `"shards_with_leader": 1`)
	expect("clusters", "self "+addr)
	expect("clusters --json", "did not answer as a Patchouli cluster does")
	expect("clusters remove other", "no longer registered")
	expect("clusters remove other", `no cluster is registered as "other"`)
}

func TestAGapIsShown(t *testing.T) {
	rows := pointRows(&pb.HistorySeries{Points: []*pb.HistoryPoint{{Time: 60}, {Time: 120}, {Time: 240}}}, 60)
	if len(rows) != 4 || rows[2][0] != "(a gap)" {
		t.Errorf("%q", rows)
	}
}

package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
	"github.com/patchouli/patchouli/shardctl"
)

// expect sends "METHOD PATH [BODY]" with headers as "Name: value", and checks that the
// status code and the answer, joined by a space, begin as wanted.
func expect(t *testing.T, s *server.Server, line, want string, headers ...string) (answer []byte) {
	t.Helper()
	defer http.DefaultClient.CloseIdleConnections()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(t.Context(), parts[0], "http://"+s.HTTPAddr()+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range append([]string{"Content-Type: application/json"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	if got := fmt.Sprintf("%d %s", response.StatusCode, answer); err != nil || !strings.HasPrefix(got, want) {
		t.Errorf("%.80s %q:\ngot  %s %v\nwant %s", line, headers, got, err, want)
	}
	return answer
}

const addShard = `{"kind":"add-shards","count":1}`

// awaitController waits until the controller has heard of the node and its shards.
func awaitController(t *testing.T, n *node.Node) {
	t.Helper()
	eventually(t, "a change is accepted", func() bool {
		_, err := n.Admin().DryRun(t.Context(), shardctl.Change{Kind: shardctl.AddShards, Count: 1})
		return err == nil
	})
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func TestAPlanOverHTTP(t *testing.T) {
	n := startNode(t)
	s := start(t, n, server.Config{RESP: "0", HTTP: "0"})
	awaitController(t, n)
	// At a byte a second this keeps the plan running.
	for i := range 8 {
		if err := dial(t, s).Set(t.Context(), fmt.Sprint("{a}", i), make([]byte, 256<<10), 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, s, `PATCH /v1/settings {"move_rate":1,"replace_after_ns":0}`, "204")
	expect(t, s, "GET /v1/settings", `200 {"replicas":3,"move_rate":1,"replace_after_ns":0,`)

	expect(t, s, "POST /v1/plans/dry-run "+addShard, `200 {"id":0,"change":`+addShard+`,"state":"planned"`)
	expect(t, s, "GET /v1/plans", `200 {"plans":[]}`)
	expect(t, s, "GET /v1/plans/latest", `404 {"outcome":"refused"`)

	expect(t, s, "POST /v1/plans "+addShard, `201 {"id":1,`)
	expect(t, s, "POST /v1/plans "+addShard, `409 {"outcome":"refused","error":"plan 1 (add 1 shard) is still running`)
	expect(t, s, "POST /v1/plans/1/pause", "204")
	expect(t, s, "GET /v1/plans/latest", `200 {"id":1,"change":`+addShard+`,"state":"paused"`)
	expect(t, s, "POST /v1/plans/1/resume {}", "204")
	expect(t, s, "GET /v1/plans", `200 {"plans":[{"id":1,"change":`+addShard+`,"state":"running"`)
	expect(t, s, "POST /v1/plans/2/cancel", `409 {"outcome":"refused","error":"there is no plan 2"`)
	expect(t, s, "POST /v1/plans/1/cancel", "204")
	expect(t, s, "GET /v1/plans/1", `200 {"id":1,"change":`+addShard+`,"state":"cancel`)
	expect(t, s, "GET /v1/plans/2", "404")

	n.Close()
	expect(t, s, "POST /v1/plans "+addShard, `503 {"outcome":"not-applied"`)
}

func TestBadBodiesChangeNothing(t *testing.T) {
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	for line, want := range map[string]string{
		"POST /v1/plans":                                           "400",
		"POST /v1/plans null":                                      "400",
		"POST /v1/plans " + addShard + addShard:                    "400",
		"POST /v1/plans " + addShard + strings.Repeat(" ", 5000):   "413",
		`POST /v1/plans {"kind":"rebalance","dry_run":true}`:       "400",
		`POST /v1/plans {"kind":"add-shards","count":"1"}`:         "400",
		`POST /v1/plans {"kind":"explode"}`:                        "409",
		"POST /v1/plans?dry_run=1 " + addShard:                     "400",
		"POST /v1/plans/latest/cancel":                             "400",
		`POST /v1/plans/1/cancel {"force":true}`:                   "400",
		"PATCH /v1/settings {}":                                    "400",
		`PATCH /v1/settings {"replicas":5}`:                        "400",
		`PATCH /v1/settings {"move_rate":1,"replace_after_ns":-1}`: "400",
	} {
		expect(t, s, line, want+` {"outcome":"refused"`)
	}
	expect(t, s, "POST /v1/plans "+addShard, "415", "Content-Type: text/plain")
	expect(t, s, "GET /v1/plans", `200 {"plans":[]}`)
	expect(t, s, "GET /v1/settings", fmt.Sprintf(`200 {"replicas":3,"move_rate":%d,`, layout.DefaultMoveRate))
}

func TestAWebPageCannotDriveTheNode(t *testing.T) {
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	for _, headers := range [][]string{
		{"Origin: https://site.example"},
		{"Origin: null"},
		{"Origin: http://localhost:3000", "Host: localhost"},
		{"Sec-Fetch-Site: cross-site"},
		{"Sec-Fetch-Site: same-site"},
		// After DNS rebinding the page is of the same origin.
		{"Host: site.example:7379", "Origin: http://site.example:7379"},
		{"Host: site.example:7379"},
		{"Host: localhost.site.example"},
		{"Host: 127.0.0.1.site.example"},
	} {
		for _, line := range []string{"POST /v1/plans " + addShard, "POST /v1/plans/1/cancel", `PATCH /v1/settings {"move_rate":1}`, "GET /v1/status"} {
			expect(t, s, line, "403", headers...)
		}
	}
	for _, header := range []string{"Host: localhost:1", "Host: LOCALHOST", "Host: [::1]:1", "Sec-Fetch-Site: none"} {
		expect(t, s, "GET /v1/plans", `200 {"plans":[]}`, header)
	}
	expect(t, s, "GET /readyz", "200", "Host: balancer.example")
}

func TestARemovedNodeSaysSo(t *testing.T) {
	first := startConfigured(t, node.Config{Name: "a", Listen: ":0"})
	var status node.Status
	if err := json.Unmarshal(expect(t, start(t, first, server.Config{HTTP: "0"}), "GET /v1/status", "200"), &status); err != nil {
		t.Fatal(err)
	}
	router := startConfigured(t, node.Config{Name: "r", Listen: ":0", Join: status.Nodes[0].Addr, Router: true})
	s := start(t, router, server.Config{HTTP: "0"})
	if _, err := first.Admin().Start(t.Context(), shardctl.Change{Kind: shardctl.RemoveNode, Node: "r"}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the router stops", func() bool { return router.Err() != nil })
	expect(t, s, "GET /v1/plans/latest", `410 {"outcome":"refused"`)
}

func startConfigured(t *testing.T, cfg node.Config) *node.Node {
	t.Helper()
	cfg.Dir, cfg.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	n, err := node.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	if err := n.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return n
}

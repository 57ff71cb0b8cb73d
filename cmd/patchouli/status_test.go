package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/node"
)

func statusFrom(t *testing.T, handler http.HandlerFunc, flags ...string) (string, error) {
	t.Helper()
	got := runAgainst(t.Context(), t, handler, strings.Join(append([]string{"status"}, flags...), " "))
	return got.results, got.err
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func TestStatusTable(t *testing.T) {
	got, err := statusFrom(t, answer(http.StatusOK, `{
		"name": "a", "waiting": "no leader", "alarms": ["two\nlines\u001b[2J"],
		"nodes": [
			{"name": "a", "addr": "h:1", "zone": "east", "pool": "big", "capacity": 8192, "used": 2048, "free": 6144, "reachable": true, "clock_ahead_ns": 2100000},
			{"name": "b\tc", "draining": true}, {"name": "r", "addr": "h:3", "router": true, "reachable": true}],
		"controller": {"leader": "a", "replicas": ["a"]},
		"shards": [
			{"id": 1, "replicas": ["a", "b\tc"], "slots": 5, "ranges": "1,3,5,7,9", "bytes": 2048},
			{"id": 2, "leader": "a", "replicas": ["a"], "changing": true, "leaving": ["b\tc"], "lag": 7, "pool": "big"}],
		"capacity": 8192, "used": 4096, "free": 4096, "settings": {"split_size": 1024, "split_max_shards": 2},
		"splits": [{"shard": 1, "bytes": 2048, "outcome": "max-shards", "reason": "splitting stops at 2 shards"}],
		"plans": [{"id": 3, "state": "done"}, {"id": 4, "change": {"kind": "rebalance"}, "state": "running", "done": 1, "steps": [
			{"state": "done"}, {"kind": "move-slots", "shard": 1, "to_shard": 2, "last": 9, "state": "running", "copied": 1, "total": 2}]}]}`))
	want := `Node a is not ready: no leader.
Alarm: two\nlines\x1b[2J.
Cluster: 3 nodes (1 unreachable), 2 shards (1 leaderless, 1 changing), 2.0 KiB.
Controller: leader a, replicas a.
Room: replicas use 4.0 KiB of 8.0 KiB, and 4.0 KiB is free.
Shards split past 1.0 KiB, up to 2 shards. Last, shard 1 at 2.0 KiB (max-shards): splitting stops at 2 shards.

NODE   PEER ADDRESS   ZONE   POOL   ROLE     STATE                  REPLICAS   LEADS   USED      FREE      CLOCK AHEAD
a      h:1            east   big    data     up                     2          1       2.0 KiB   6.0 KiB   2ms
b\tc   -              -      -      data     unreachable,draining   2          0       0 B       -         -
r      h:3            -      -      router   up                     0          0       -         -         0s

SHARD   LEADER   REPLICAS           POOL   SLOTS   SIZE      LAG   STATE        RANGES
1       -        a,b\tc             -      5       2.0 KiB   0     leaderless   1,3,5 and 2 more
2       a        a (b\tc leaving)   big    0       0 B       7     changing     -

Plan 4 (rebalance) is running: 1 of 2 steps, 75%.
  move slots 0-9 from shard 1 to shard 2 (running, 50%)
`
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestStatusOfAThousandShards(t *testing.T) {
	status := node.Status{Name: "n0", Partial: true}
	for i := range 200 {
		status.Nodes = append(status.Nodes, node.MemberStatus{Name: fmt.Sprint("n", i), Reachable: i != 150})
	}
	for i := range 1000 {
		status.Shards = append(status.Shards, node.ShardStatus{ID: i + 1, Leader: "n0", Replicas: []string{"n0"}})
	}
	status.Shards[776].Leader = ""
	handler := func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(status) }

	short, err := statusFrom(t, handler)
	want := regexp.MustCompile(`(?s)\nPartial: .*1000 shards \(1 leaderless\)\.\n.*AHEAD\nn150 .*RANGES\n777 +- +n0 +- +0 +\? +\? .*20 of 1000 shards`)
	if err != nil || !want.MatchString(short) || strings.Count(short, "\n") > 55 {
		t.Errorf("%v:\n%s", err, short)
	}
	if long, err := statusFrom(t, handler, "--all"); err != nil || strings.Count(long, "\n") < 1200 {
		t.Errorf("--all gave %d lines: %v", strings.Count(long, "\n"), err)
	}
}

func TestStatusJSONKeepsUnknownFields(t *testing.T) {
	got, err := statusFrom(t, answer(http.StatusOK, `{"name":"a","newer":1}`+"\n"), "--json")
	if want := "{\n  \"name\": \"a\",\n  \"newer\": 1\n}\n"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStatusFailures(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"503 Service Unavailable: closed": answer(http.StatusServiceUnavailable, "closed\n"),
		"did not answer with a node's":    answer(http.StatusOK, "<html>"),
		"with a node's status":            answer(http.StatusOK, "{}"),
		"too large":                       answer(http.StatusOK, strings.Repeat(" ", maxAnswerSize+1)),
	} {
		if out, err := statusFrom(t, handler); out != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q and %v, want an error with %q", out, err, want)
		}
	}
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	if _, err := statusFrom(t, silent, "--timeout", "20ms"); err == nil || !strings.Contains(err.Error(), "no answer in 20ms") {
		t.Errorf("a silent server gave %v", err)
	}
}

func TestStatusURL(t *testing.T) {
	for addr, want := range map[string]string{
		"7000":                 "http://127.0.0.1:7000/v1/status",
		"[::1]:1":              "http://[::1]:1/v1/status",
		"http://h:1/":          "http://h:1/v1/status",
		"http://h:1/v1/status": "http://h:1/v1/status",
		"https://h/store":      "https://h/store/v1/status",
	} {
		var got nodeURL
		if err := got.UnmarshalText([]byte(addr)); err != nil || got.url.JoinPath("v1", "status").String() != want {
			t.Errorf("%s gave %v, %v", addr, got.url, err)
		}
	}
}

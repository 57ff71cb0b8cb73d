package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func statusFrom(t *testing.T, handler http.HandlerFunc, flags ...string) (string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	cli, err := parse(append([]string{"status", "--addr", server.URL}, flags...)...)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = cli.Status.print(&out)
	return out.String(), err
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
		"nodes": [{"name": "a", "addr": "h:1", "reachable": true, "clock_ahead_ns": 2100000}, {"name": "b\tc"}],
		"shards": [{"id": 1, "replicas": ["a", "b"], "slots": 16384, "bytes": 2048, "term": 3, "commit": 9, "applied": 8}]}`))
	want := `Node a is not ready: no leader.
Alarm: two\nlines\x1b[2J.

NODE   PEER ADDRESS   REACHABLE   CLOCK AHEAD
a      h:1            yes         2ms
b\tc   -              no          -

SHARD   LEADER   REPLICAS   SLOTS   DATA      TERM   COMMITTED   APPLIED
1       -        a,b        16384   2.0 KiB   3      9           8
`
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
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
		"too large":                       answer(http.StatusOK, strings.Repeat(" ", maxStatusSize+1)),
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
		var got statusURL
		if err := got.UnmarshalText([]byte(addr)); err != nil || got.url.String() != want {
			t.Errorf("%s gave %v, %v", addr, got.url, err)
		}
	}
}

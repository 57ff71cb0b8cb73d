package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/pb"
)

func TestTheSlowLogAndTheClientsArePrinted(t *testing.T) {
	silent := []*pb.SilentNode{{Node: "c", Reason: "it is down"}}
	slow := answerWith(&pb.GetSlowLogResponse{Silent: silent, Entries: []*pb.SlowEntry{
		{Node: "a", Door: "resp", DurationNs: 1_234_567, Namespace: []byte("0"), Args: [][]byte{[]byte("SET"), []byte("a b\x1b")}, Commands: 3},
	}})
	settings := &pb.SlowLogSettings{SlowerThanUs: 20_000, MaxEntries: 5}
	for _, c := range []struct {
		line    string
		handler http.HandlerFunc
		want    string
	}{
		{"slowlog", slow, `1.235ms a resp 0 SET "a b\x1b" (and 2 more) Node c is left out: it is down.`},
		{"slowlog --limit 1", answerWith(&pb.GetSlowLogResponse{Settings: settings}), "is empty. Each node keeps the last 5 commands that took 20ms or more."},
		{"slowlog set --off", answerWith(&pb.UpdateSlowLogResponse{Settings: &pb.SlowLogSettings{SlowerThanUs: -1}}), "Nothing is logged."},
		{"clients", answerWith(&pb.ListClientsResponse{Clients: []*pb.ReportingClient{{Report: &pb.ClientReport{Name: "shop", IntervalNs: 1e10, Calls: 25, P999Ns: 2e9}}}}), "shop 2.5 0.0 0s 0s 0s 2s"},
	} {
		got := runAgainst(t.Context(), t, c.handler, c.line)
		if text := strings.Join(strings.Fields(got.results+got.notes), " "); got.err != nil || !strings.Contains(text, c.want) {
			t.Errorf("%s printed %s: %v", c.line, text, got.err)
		}
	}
	if got := runAgainst(t.Context(), t, answerWith(&pb.ResetSlowLogResponse{Silent: silent}), "slowlog reset"); got.err == nil {
		t.Error("a reset that has missed a node succeeds")
	}
}

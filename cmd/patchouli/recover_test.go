package main

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/pb"
)

// A recoverer previews with one code, and notes what it is then given.
type recoverer struct{ confirmed []string }

func (*recoverer) PreviewRecovery(context.Context, *pb.PreviewRecoveryRequest) (*pb.PreviewRecoveryResponse, error) {
	return &pb.PreviewRecoveryResponse{Report: &pb.RecoveryReport{Survivors: []string{"a"}, LostSlots: "0-99", Confirmation: "0badcafe"}}, nil
}

func (r *recoverer) Recover(_ context.Context, request *pb.RecoverRequest) (*pb.RecoverResponse, error) {
	r.confirmed = append(r.confirmed, request.Confirmation)
	return &pb.RecoverResponse{}, nil
}

func TestRecoverGoesAheadOnlyWithTheCode(t *testing.T) {
	for _, c := range []struct {
		flags, typed, confirmed string
		fails                   bool
	}{
		{typed: "0badcafe\n", confirmed: "0badcafe"},
		{typed: "yes\n", fails: true},
		{typed: "", fails: true},
		{flags: "--dry-run", typed: "0badcafe\n"},
		{flags: "--confirm 12345678", confirmed: "12345678"},
	} {
		var (
			node           recoverer
			cli            commandLine
			results, notes strings.Builder
		)
		_, handler := pb.NewRecoveryHandler(&node)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		if _, err := newParser(&cli).Parse(strings.Fields("recover --addr " + server.URL + " " + c.flags)); err != nil {
			t.Fatal(err)
		}
		err := cli.Recover.run(t.Context(), &console{results: &results, notes: &notes}, strings.NewReader(c.typed))
		if (err != nil) != c.fails || strings.Join(node.confirmed, ",") != c.confirmed {
			t.Errorf("%+v: the node was given %q, and the error is %v", c, node.confirmed, err)
		}
		if previewed := strings.Contains(results.String(), "may lose all their keys: 0-99"); previewed != (cli.Recover.Confirm == "") {
			t.Errorf("%+v: it printed %q", c, results.String())
		}
	}
}

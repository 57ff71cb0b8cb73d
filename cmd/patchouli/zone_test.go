package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestZoneCommandsAskForTheirChangeAndPassOnWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"zone switch west":    `{"kind":"switch-zone","zone":"west"}`,
		"zone switch --none":  `{"kind":"switch-zone"}`,
		"zone standby far":    `{"kind":"standby-zone","zone":"far"}`,
		"zone standby --none": `{"kind":"standby-zone"}`,
	} {
		got := runAgainst(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != want {
				t.Errorf("%s sent %s", line, body)
			}
			answer(http.StatusOK, `{"state":"planned","warnings":["take care"]}`)(w, r)
		}, line+" --dry-run")
		if got.err != nil || !strings.HasSuffix(got.results, "\nwarning: take care\n") {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestAZoneIsNeverClearedByAccident(t *testing.T) {
	for _, args := range [][]string{{"switch"}, {"switch", ""}, {"standby", "far", "--none"}} {
		if _, err := parse(append(append([]string{"zone"}, args...), "--addr", "1")...); err == nil || !strings.Contains(err.Error(), "either a zone or --none") {
			t.Errorf("%q gave %v", args, err)
		}
	}
}

func TestStatusShowsZones(t *testing.T) {
	got, err := statusFrom(t, answer(http.StatusOK, `{
		"name": "a", "nodes": [{"name": "a", "zone": "east"}, {"name": "f", "zone": "far"}],
		"shards": [{"id": 1, "replicas": ["a"], "copies": ["f"]}],
		"settings": {"preferred_zone": "east", "standby_zone": "far"}, "survival": {"summary": ["One.", "Two."]}}`))
	for _, want := range []string{"\nPreferred zone: east.\nOne.\nTwo.\n", " standby ", " a (copy on f) "} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("no %q in %s (%v)", want, got, err)
		}
	}
}

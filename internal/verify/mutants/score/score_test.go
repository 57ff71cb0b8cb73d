package main

import (
	"io"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/verify/mutants"
)

func TestHowAHuntEnds(t *testing.T) {
	for script, want := range map[string]outcome{
		`echo {} {} {}`: {fate: survived, seeds: 3},
		`echo {} '{"Check":"order","Error":"why"}'; exec sleep 60`: {fate: caught, seeds: 2, check: "order", detail: "why"},
		`echo {}; exec sleep 60`:                                   {fate: hung, seeds: 2},
		`echo {} {}; echo fatal >&2; exit 2`:                       {fate: crashed, seeds: 3, detail: "exit status 2: fatal"},
	} {
		got, err := hunt(t.Context(), []string{"sh", "-c", script}, 3, 2*time.Second)
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", script, got, err, want)
		}
	}
}

func TestOnlyACatchScores(t *testing.T) {
	for _, f := range []fate{caught, survived, hung, crashed} {
		table := newTable(io.Discard)
		table.add(mutants.Mutant{}, outcome{fate: caught})
		table.add(mutants.Mutant{Seen: mutants.Report{System: "etcd"}}, outcome{fate: f})
		if err := table.finish(); (err == nil) != (f == caught) {
			t.Errorf("%s: got %v", f, err)
		}
	}
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/shardctl"
)

type output struct {
	results, notes string
	err            error
}

// runAgainst runs a command line against a node that the handler stands in for.
func runAgainst(ctx context.Context, t *testing.T, handler http.HandlerFunc, line string) output {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	command, err := newParser(new(commandLine)).Parse(append(strings.Fields(line), "--addr", server.URL))
	if err != nil {
		t.Fatal(err)
	}
	var results, notes strings.Builder
	command.BindTo(ctx, (*context.Context)(nil))
	err = command.Run(&console{results: &results, notes: &notes})
	return output{results.String(), notes.String(), err}
}

// inTurn uses each handler once, and then stays with the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) { handlers[min(int(calls.Add(1)), len(handlers))-1](w, r) }
}

func planIs(state shardctl.PlanState, step shardctl.StepState) http.HandlerFunc {
	plan := shardctl.Plan{
		ID: 7, State: state, Change: shardctl.Change{Kind: shardctl.RemoveNode, Node: "a"},
		Steps: []shardctl.Step{{Kind: shardctl.StepRemoveNode, Node: "a", State: step, Reason: "a reason"}},
	}
	switch step {
	case shardctl.StepDone:
		plan.Done = 1
	case shardctl.StepSkipped:
		plan.Skipped = 1
	}
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(plan) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestCommandsAskForTheirChange(t *testing.T) {
	for line, want := range map[string]string{
		"shard add":                             `{"kind":"add-shards","count":1}`,
		"shard add --count 3":                   `{"kind":"add-shards","count":3}`,
		"shard add --pool big":                  `{"kind":"add-shards","count":1,"pool":"big"}`,
		"shard split 2 --pool big":              `{"kind":"split-shard","shard":2,"pool":"big"}`,
		"shrink --keep-shards 2 --keep-nodes 4": `{"kind":"shrink","keep_shards":2,"keep_nodes":4}`,
		"shard remove 2":                        `{"kind":"remove-shard","shard":2}`,
		"shard lead 2 b":                        `{"kind":"transfer-leadership","shard":2,"node":"b"}`,
		"slots move 100-199 --to 2":             `{"kind":"move-slots","shard":2,"first":100,"last":199}`,
		"slots move 7 --to 2":                   `{"kind":"move-slots","shard":2,"first":7,"last":7}`,
		"rebalance":                             `{"kind":"rebalance"}`,
		"rebalance --by-size":                   `{"kind":"rebalance","by_size":true}`,
		"node drain a":                          `{"kind":"drain-node","node":"a"}`,
		"node undrain a":                        `{"kind":"undrain-node","node":"a"}`,
		"node remove a":                         `{"kind":"remove-node","node":"a"}`,
		"node replace a --with b":               `{"kind":"replace-node","node":"a","with":"b"}`,
	} {
		for flag, path := range map[string]string{" --dry-run": "/v1/plans/dry-run", " --no-wait": "/v1/plans"} {
			got := runAgainst(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) != want || r.URL.Path != path {
					t.Errorf("%s sent %s to %s", line+flag, body, r.URL.Path)
				}
				planIs(shardctl.PlanRunning, shardctl.StepWaiting)(w, r)
			}, line+flag+" --json")
			if got.err != nil || !json.Valid([]byte(got.results)) {
				t.Errorf("%s: %+v", line+flag, got)
			}
		}
	}
}

func TestHowAWaitEnds(t *testing.T) {
	var (
		running   = planIs(shardctl.PlanRunning, shardctl.StepRunning)
		done      = planIs(shardctl.PlanDone, shardctl.StepDone)
		cancelled = planIs(shardctl.PlanCancelled, shardctl.StepSkipped)
		skipped   = planIs(shardctl.PlanDone, shardctl.StepSkipped)
		noQuorum  = answer(http.StatusServiceUnavailable, `{"outcome":"not-applied","error":"no majority"}`)
		refusal   = answer(http.StatusConflict, `{"outcome":"refused","error":"a reason"}`)
		gone      = answer(http.StatusGone, `{"outcome":"refused","error":"removed"}`)
		nodeA     = answer(http.StatusOK, `{"name":"a"}`)
		nodeB     = answer(http.StatusOK, `{"name":"b"}`)
		redirect  = func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/other", http.StatusFound) }
	)
	for name, test := range map[string]struct {
		line            string
		handler         http.HandlerFunc
		prints, failure string
	}{
		"done":                 {"rebalance", inTurn(running, running, done), "is done: 1 of 1 step.", ""},
		"an outage":            {"rebalance", inTurn(running, hangUp, hangUp, noQuorum, running, done), "is done", ""},
		"refused":              {"rebalance", refusal, "", "refused: a reason"},
		"not applied":          {"rebalance", noQuorum, "", "nothing was changed"},
		"unknown":              {"rebalance", inTurn(hangUp, done), "", "may have been made"},
		"redirected":           {"rebalance", inTurn(redirect, done), "", "302 Found"},
		"cancelled":            {"rebalance", inTurn(running, cancelled), "is cancelled", "plan 7 was cancelled"},
		"cancelled on purpose": {"plan cancel", inTurn(running, answer(http.StatusNoContent, ""), running, cancelled), "is cancelled", ""},
		"skipped":              {"rebalance", inTurn(running, skipped), "skipped: a reason", "skipped 1 step"},
		"this node is removed": {"node remove a", inTurn(nodeA, running, gone), "is done: 1 of 1 step.", ""},
		"and waited for":       {"plan wait", inTurn(running, nodeA, gone), "is done", ""},
		"by another plan":      {"node remove a", inTurn(nodeB, running, gone), "", "lost track of plan 7"},
	} {
		got := runAgainst(t.Context(), t, test.handler, test.line)
		if !strings.Contains(got.results, test.prints) || (got.err == nil) != (test.failure == "") || !strings.Contains(fmt.Sprint(got.err), test.failure) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestInterruptLeavesThePlanRunning(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	got := runAgainst(ctx, t, inTurn(planIs(shardctl.PlanRunning, shardctl.StepRunning), func(_ http.ResponseWriter, r *http.Request) {
		if interrupt(); r.Method != http.MethodGet {
			t.Errorf("%s %s", r.Method, r.URL)
		}
	}), "rebalance")
	for _, want := range []string{"plan 7 goes on", "patchouli plan wait 7 --addr 127.0.0.1:", "patchouli plan cancel 7"} {
		if !strings.Contains(fmt.Sprint(got.err), want) {
			t.Errorf("%v lacks %q", got.err, want)
		}
	}
}

func TestALongOutageEndsTheWait(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(hangUp))
	defer server.Close()
	cli, err := parse("plan", "wait", "--addr", server.URL)
	if err != nil {
		t.Fatal(err)
	}
	f := cli.Plan.Wait.newFollower(&console{notes: io.Discard})
	f.maxOutage, f.asked = time.Millisecond, "a"
	plan := shardctl.Plan{ID: 7, Steps: []shardctl.Step{{Kind: shardctl.StepRemoveNode, Node: "a"}}}
	if _, err := f.follow(t.Context(), plan); !strings.Contains(fmt.Sprint(err), "removes this very node") {
		t.Error(err)
	}
}

func TestProgressDoesNotFlood(t *testing.T) {
	for terminal, wantLines := range map[bool]int{false: 10, true: 0} {
		var notes strings.Builder
		f := new(remote).newFollower(&console{notes: &notes, terminal: terminal})
		plan := shardctl.Plan{State: shardctl.PlanRunning, Steps: make([]shardctl.Step, 3000)}
		for i := range plan.Steps {
			plan.Done, plan.Steps[i].State = i, shardctl.StepRunning
			f.show(plan)
		}
		if lines := strings.Count(notes.String(), "\n"); lines != wantLines || strings.Contains(notes.String(), clearLine) != terminal {
			t.Errorf("on a terminal: %t; %d lines: %.200q", terminal, lines, &notes)
		}
		if lines := summary(plan); len(lines) != maxListedSteps+2 {
			t.Errorf("the summary has %d lines", len(lines))
		}
	}
}

func TestSettingsSendOnlyWhatIsGiven(t *testing.T) {
	const settings = `{"replicas":3,"move_rate":5,"client_timeout_ns":1000000000,"client_connections":1}`
	for flags, want := range map[string]string{
		"":                           "",
		"--move-rate 1MiB --dry-run": "",
		"--move-rate 1MiB/s":         `{"move_rate":1048576}`,
		"--client-retries 0":         `{"client_retries":0}`,
		"--replace-after 0":          `{"replace_after_ns":0}`,
	} {
		sent := make(chan string, 1)
		got := runAgainst(t.Context(), t, inTurn(answer(http.StatusOK, settings), func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			sent <- string(body)
		}), "settings "+flags)
		close(sent)
		if body := <-sent; body != want || got.err != nil || strings.Contains(got.results, "1.0 MiB/s") != strings.Contains(flags, "1MiB") {
			t.Errorf("%q sent %q: %+v", flags, body, got)
		}
	}
}

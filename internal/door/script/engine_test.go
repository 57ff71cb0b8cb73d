package script

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// What needs a store is tested through a server, in package server and against Valkey.

type noData struct {
	request.ScriptData
	void bool
}

func (d noData) Void() bool { return d.void }

func eval(t *testing.T, e *Engine, source string, data noData) ([]byte, error) {
	in := &interpreter{engine: e, ctx: t.Context()}
	return in.Eval(&request.Invocation{Source: []byte(source), Data: data})
}

func TestEndlessScriptsEnd(t *testing.T) {
	e := NewEngine()
	e.runTime = 10 * time.Millisecond
	for _, source := range []string{
		`while true do end`,
		`local t = {} for i = 1, 25 do t = {t, t, t} end return t`,
	} {
		if _, err := eval(t, e, source, noData{}); err == nil || !strings.Contains(err.Error(), errTooSlow.Error()) {
			t.Errorf("%s: got %v", source, err)
		}
	}
	e.runTime = time.Hour
	if _, err := eval(t, e, `while true do end`, noData{void: true}); err == nil || !strings.Contains(err.Error(), errVoid.Error()) {
		t.Errorf("a run that lacks data ended with %v", err)
	}
	if _, err := eval(t, e, `return 1`, noData{}); err != nil {
		t.Errorf("the next script failed: %v", err)
	}
}

// The router may hear of it only after the run, and would commit the rest of the transaction.
func TestATransactionWhoseCallerHasGoneChangesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, once := range []*request.Once{nil, {Key: "once"}} {
		r := request.Request{Transaction: true, Once: once}
		for _, line := range []string{"EVAL,while true do end,0", "INCR,k"} {
			r.Commands = append(r.Commands, request.Command{Namespace: "0", Args: bytes.Split([]byte(line), []byte(","))})
		}
		encoded, _, err := sm.Encode(nil, &r)
		if err != nil {
			t.Fatal(err)
		}
		p, err := sm.NewProgram(encoded, &interpreter{engine: NewEngine(), ctx: ctx})
		if err != nil {
			t.Fatal(err)
		}
		for range 16 { // it may or may not get its turn first
			if answer, stands := p.Run(keyspace.NewDraft().Begin(1), 1); stands || !bytes.Contains(answer, []byte(request.Unavailable)) {
				t.Fatalf("it gave %q, and its changes stand: %t", answer, stands)
			}
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	for _, size := range []int{1, request.MaxScriptBytes / 10} {
		var c cache
		for i := range request.MaxScripts + 10 {
			if c.put(fmt.Sprint(i), &compiled{size: size}); c.get(fmt.Sprint(i)) == nil {
				t.Fatalf("script %d was dropped at once", i)
			}
		}
		if want := min(request.MaxScripts, request.MaxScriptBytes/size); len(c.scripts) != want || c.bytes != want*size {
			t.Errorf("it holds %d scripts of %d bytes, and counts %d", len(c.scripts), size, c.bytes)
		}
	}
}

func TestWantedMatchesTheCommandTable(t *testing.T) {
	for _, cmd := range sm.Commands() {
		r := request.Request{Commands: []request.Command{{}, {Args: [][]byte{[]byte(strings.ToUpper(cmd.Name))}}}}
		if got := Wanted([]request.Request{r}); got != (cmd.Group == "scripting") {
			t.Errorf("%s: got %t", cmd.Name, got)
		}
	}
}

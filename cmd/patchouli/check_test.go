package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	plainHeader = `{"version": 1}` + "\n"
	setLine     = `{"client": 1, "call": 1, "return": 2, "command": ["SET", "k", "v"], "reply": {"status": "OK"}}` + "\n"
	missLine    = `{"client": 2, "call": 3, "return": 4, "command": ["GET", "k"], "reply": null}` + "\n"
	unsureLine  = `{"client": 3, "call": 1, "command": ["DEL", "k"], "outcome": "unknown"}` + "\n"
	// earlyExpiry has a key vanish four seconds before its time.
	earlyExpiry = `{"client": 1, "call": 1, "return": 2, "command": ["SETEX", "k", 5, "v"], "reply": {"status": "OK"}, "call_time": "2026-01-02T15:04:00Z", "return_time": "2026-01-02T15:04:00Z"}
		{"client": 2, "call": 3, "return": 4, "command": ["GET", "k"], "reply": null, "call_time": "2026-01-02T15:04:01Z", "return_time": "2026-01-02T15:04:01Z"}`
	untimedExpiry = `{"client": 1, "call": 1, "return": 2, "command": ["SETEX", "k", 5, "v"], "reply": {"status": "OK"}}` + "\n" + missLine
)

// runCheck has the history in the file h.jsonl, which is also standard input. It returns
// the exit code and all that the command says.
func runCheck(t *testing.T, history, args string) (int, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("h.jsonl", []byte(history), 0o600); err != nil {
		t.Fatal(err)
	}
	stdin, err := os.Open("h.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	cli, err := parse(strings.Fields("check " + args)...)
	if err != nil {
		return exitUsage, err.Error()
	}
	var said strings.Builder
	code, err := cli.Check.check(&console{results: &said, notes: &said}, stdin)
	if (code == 0) != (err == nil) {
		t.Errorf("the exit code is %d, and the error %v", code, err)
	}
	return code, fmt.Sprint(said.String(), err)
}

func TestCheckVerdicts(t *testing.T) {
	const lost = plainHeader + setLine + missLine
	for name, c := range map[string]struct {
		history, args string
		code          int
		says          string
	}{
		"pass":           {lost + unsureLine, "h.jsonl", 0, "linearizable: 2 answered, 0 not applied, 1 unknown"},
		"failure":        {lost, "h.jsonl", 1, "GET k -> null\n    where the model answers \"v\""},
		"standard input": {lost, "-", 1, "history is not linearizable: keys (0) k"},
		"no answers":     {plainHeader + unsureLine, "-", 3, "no operation was answered"},
		"giving up":      {lost, "h.jsonl --max-steps 1", 3, "raise --max-steps"},

		"bad line":      {lost + "{}", "h.jsonl", 2, `h.jsonl: line 4: "client" is missing`},
		"no file":       {lost, "absent.jsonl", 2, "open absent.jsonl"},
		"no operations": {plainHeader, "-", 2, "standard input has no operations"},
		"negative flag": {lost, "h.jsonl --skew=-1s", 2, "cannot be negative"},

		"no skew":           {plainHeader + earlyExpiry, "-", 1, "not linearizable"},
		"skew by flag":      {plainHeader + earlyExpiry, "- --skew 4s", 0, "2 answered"},
		"skew in the file":  {`{"version": 1, "skew": "4s"}` + "\n" + earlyExpiry, "-", 0, "2 answered"},
		"skew overridden":   {`{"version": 1, "skew": "4s"}` + "\n" + earlyExpiry, "- --skew 0", 1, "not linearizable"},
		"clocks in file":    {`{"version": 1, "clocks_wrong": true}` + "\n" + earlyExpiry, "-", 0, "2 answered"},
		"clocks overridden": {`{"version": 1, "clocks_wrong": true}` + "\n" + earlyExpiry, "- --no-clocks-wrong", 1, "not linearizable"},
		"steps in the file": {`{"version": 1, "max_steps": 1}` + "\n" + setLine + missLine, "-", 3, "undecided"},

		"expiry without times":   {plainHeader + untimedExpiry, "-", 3, `operation #0 has no "call_time"`},
		"expiry at any time":     {plainHeader + untimedExpiry, "- --clocks-wrong", 0, "2 answered"},
		"picture over the file":  {lost, "h.jsonl --html ./h.jsonl", 2, "names the history itself"},
		"picture with no folder": {lost, "h.jsonl --html absent/p.html", 1, "open absent/p.html"},
	} {
		t.Run(name, func(t *testing.T) {
			if code, said := runCheck(t, c.history, c.args); code != c.code || !strings.Contains(said, c.says) {
				t.Errorf("got %d and\n%s\nwant %d and %q", code, said, c.code, c.says)
			}
		})
	}
}

func TestCheckDrawsOnlyAFailure(t *testing.T) {
	runCheck(t, plainHeader+setLine+missLine, "h.jsonl --html p.html")
	if page, err := os.ReadFile("p.html"); !strings.Contains(string(page), "SET k v") {
		t.Errorf("no picture of the failure: %v", err)
	}
	runCheck(t, plainHeader+setLine, "h.jsonl --html p.html")
	if pages, _ := filepath.Glob("*.html"); len(pages) > 0 {
		t.Errorf("a pass left %q", pages)
	}
}

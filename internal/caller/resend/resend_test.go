package resend

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

func parse(line string) (requests []request.Request) {
	for text := range strings.SplitSeq(line, ",") {
		words, key, keyed := strings.Cut(text, " under ")
		r := request.Request{Commands: []request.Command{{Namespace: "0", Args: bytes.Fields([]byte(words))}}}
		if key, until, timed := strings.Cut(key, "@"); keyed {
			if r.Once = (&request.Once{Key: key}); timed {
				r.Once.Until, _ = strconv.ParseInt(until, 10, 64)
			}
		}
		requests = append(requests, r)
	}
	return requests
}

// guard guesses 1000 for the time, and numbers its keys from k1.
func guard(window time.Duration) Guard {
	keys := 0
	return Guard{Now: time.UnixMilli(1000), Window: window, NewKey: func() string {
		keys++
		return fmt.Sprint("k", keys)
	}}
}

// describe gives each request's guard, or its command if it has none.
func describe(try []request.Request) string {
	var words []string
	for _, r := range try {
		if r.Once == nil {
			words = append(words, string(r.Commands[0].Args[0]))
		} else {
			words = append(words, fmt.Sprint(r.Once.Key, "@", r.Once.Until))
		}
	}
	return strings.Join(words, " ")
}

// answer takes a word for each request: "ok", "-" for no reply, or the text of an error.
func answer(try []request.Request, words string) {
	for i, word := range strings.Fields(words) {
		switch r := &try[i]; word {
		case "-":
		case "ok":
			r.Reply, r.Recorded = reply.AppendOK(nil), r.Once != nil
		default:
			r.Reply = reply.AppendError(nil, strings.ReplaceAll(word, ":", " "))
		}
	}
}

func outcomes(requests []request.Request) string {
	var words []string
	for _, r := range requests {
		if code := codeOf(r.Reply); code != "" || r.Reply == nil {
			words = append(words, code)
		} else {
			words = append(words, "ok")
		}
	}
	return strings.Join(words, " ")
}

// Each step is what a try must hold, and after the arrow what becomes of it.
func TestScenarios(t *testing.T) {
	for _, c := range []struct {
		name, pipeline string
		unguarded      bool
		steps          []string
		want           string
	}{
		{
			name: "an invalid request is not sent", pipeline: "incr, incr a",
			steps: []string{"k1@1100 -> ok"}, want: "ERR ok",
		},
		{
			name: "a write is repeated under its guard", pipeline: "incr a, get a",
			steps: []string{"k1@1100 get -> lost", "k1@1100 get -> UNCERTAIN UNAVAILABLE", "k1@1100 get -> ok -", "get -> ok"}, want: "ok ok",
		},
		{
			name: "what has surely not run is said not to", pipeline: "incr a",
			steps: []string{"k1@1100 -> UNAVAILABLE", "k1@1100 -> give up"}, want: "UNAVAILABLE",
		},
		{
			name: "a refusal says nothing of a lost try", pipeline: "incr a, get b",
			steps: []string{"k1@1100 get -> lost", "k1@1100 get -> UNAVAILABLE UNAVAILABLE", "k1@1100 get -> give up"}, want: "UNCERTAIN UNAVAILABLE",
		},
		{
			name: "nor does an error that left no receipt", pipeline: "mset a 1 b 2",
			steps: []string{"k1@1100 -> lost", "k1@1100 -> OOM"}, want: "UNCERTAIN",
		},
		{
			name: "with no lost try that error stands", pipeline: "mset a 1 b 2",
			steps: []string{"k1@1100 -> OOM"}, want: "OOM",
		},
		{
			name: "a read does not see the write behind it", pipeline: "get a, get b, incr a",
			steps: []string{"get get k1@1100 -> lost", "get k1@1100 -> ok ok"}, want: "UNAVAILABLE ok ok",
		},
		{
			name: "nor one on several slots", pipeline: "get b, mset a 1 b 2",
			steps: []string{"get k1@1100 -> lost", "k1@1100 -> ok"}, want: "UNAVAILABLE ok",
		},
		{
			name: "a write does not follow a later one", pipeline: "incr a, incr b, decr a", unguarded: true,
			steps: []string{"incr incr decr -> UNAVAILABLE UNAVAILABLE ok", "incr -> ok"}, want: "UNAVAILABLE ok ok",
		},
		{
			name: "a write with no guard is not repeated, and holds back the rest", pipeline: "incr a, get a", unguarded: true,
			steps: []string{"incr get -> lost"}, want: "UNCERTAIN UNAVAILABLE",
		},
		{
			name: "a caller's key needs no window", pipeline: "incr a under mine", unguarded: true,
			steps: []string{"mine@0 -> lost", "mine@0 -> ok"}, want: "ok",
		},
		{
			name: "a wrong guess is corrected for all", pipeline: "incr a, incr a, incr a under mine",
			steps: []string{"k1@1100 k2@1100 mine@0 -> UNTIMELY:5000 UNAVAILABLE UNAVAILABLE", "k1@5100 k2@5100 mine@0 -> ok ok ok"}, want: "ok ok ok",
		},
		{
			name: "but not for one that may have run", pipeline: "incr a, incr b, incr c",
			steps: []string{"k1@1100 k2@1100 k3@1100 -> UNCERTAIN UNTIMELY:5000 UNCERTAIN", "k1@1100 k2@5100 k3@1100 -> ok ok ok"}, want: "ok ok ok",
		},
		{
			name: "whose window may close", pipeline: "incr a",
			steps: []string{"k1@1100 -> lost", "k1@1100 -> UNTIMELY:1100"}, want: "UNCERTAIN",
		},
		{
			name: "writes to a spread key drop their guards", pipeline: "sadd a x, sadd a y, incr b",
			steps: []string{"k1@1100 k2@1100 k3@1100 -> UNGUARDABLE UNAVAILABLE UNAVAILABLE", "sadd sadd k3@1100 -> ok ok ok"}, want: "ok ok ok",
		},
		{
			name: "unless they may have run", pipeline: "sadd a x",
			steps: []string{"k1@1100 -> lost", "k1@1100 -> UNGUARDABLE"}, want: "UNCERTAIN",
		},
		{
			name: "a caller's own window is not changed", pipeline: "incr a under mine@7, sadd b x under other@7",
			steps: []string{"mine@7 other@7 -> UNTIMELY:5000 UNGUARDABLE"}, want: "UNTIMELY UNGUARDABLE",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			requests, g := parse(c.pipeline), guard(100*time.Millisecond)
			if c.unguarded {
				g.Window = 0
			}
			p := New(requests, g)
			for i, step := range c.steps {
				want, fate, _ := strings.Cut(step, " -> ")
				try := p.Try()
				if got := describe(try); got != want {
					t.Fatalf("try %d is %q, want %q", i+1, got, want)
				}
				switch fate {
				case "lost":
					p.Lost("no answer")
				case "give up":
					p.GiveUp("timed out")
				default:
					answer(try, fate)
					p.Settle(try)
				}
			}
			if got := outcomes(requests); !p.Done() || got != c.want {
				t.Errorf("it ended (done: %v) with %q, want %q", p.Done(), got, c.want)
			}
		})
	}
}

// A caller pauses after a try that has got nowhere.
func TestOnlyNewsIsProgress(t *testing.T) {
	p := New(parse("incr a, sadd b x"), guard(time.Second))
	for _, step := range []struct {
		answers  string
		progress bool
	}{
		{"UNAVAILABLE UNAVAILABLE", false},
		{"UNTIMELY:soon UNAVAILABLE", false},
		{"UNTIMELY:5000 UNAVAILABLE", true},
		{"UNTIMELY:9000 UNAVAILABLE", false},
		{"UNCERTAIN UNGUARDABLE", true},
		{"UNCERTAIN UNAVAILABLE", false},
		{"ok -", true},
	} {
		try := p.Try()
		if answer(try, step.answers); p.Settle(try) != step.progress {
			t.Errorf("%s: progress is not %v", step.answers, step.progress)
		}
	}
	if p.ShardTime.UnixMilli() != 9000 || p.Slot() != sm.Slot([]byte("b")) {
		t.Errorf("the shards' time is %v, and the next slot %d", p.ShardTime, p.Slot())
	}
}

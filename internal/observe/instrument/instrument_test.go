package instrument

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

var (
	value = reply.AppendBulk(nil, "v")
	null  = reply.AppendNull(nil)
)

func array(items ...[]byte) []byte {
	return slices.Concat(reply.AppendHeader(nil, reply.Array, len(items)), slices.Concat(items...))
}

// of returns a request, which is a transaction if its commands are between semicolons.
func of(text string) (r request.Request) {
	for line := range strings.SplitSeq(text, ";") {
		r.Commands = append(r.Commands, request.Command{Namespace: "n", Args: bytes.Fields([]byte(line))})
	}
	r.Transaction = len(r.Commands) > 1
	return r
}

// answer gives requests their replies, of which a nil one leaves its request for later.
func answer(s *Set, took time.Duration, requests []request.Request, replies ...[]byte) {
	s.Measure(figures.RESP, requests, func() {
		time.Sleep(took)
		for i := range replies {
			requests[i].Reply = replies[i]
		}
	}, func() figures.Caller { return figures.Caller{User: "u"} })
}

func calls(s *Set) map[string]uint64 {
	counts := map[string]uint64{}
	for _, c := range s.Read().Commands {
		counts[c.Name] = c.Latency.Count
	}
	return counts
}

func TestEveryCommandIsFoundInAnyCase(t *testing.T) {
	for _, c := range sm.Commands() {
		if NameOf([]byte(c.Name)) != c.Name || NameOf([]byte(strings.ToUpper(c.Name))) != c.Name || NameOf([]byte(c.Name+"\x00")) != "unknown" {
			t.Errorf("%s is not found, or is found too easily", c.Name)
		}
	}
	for name := range lookups {
		if _, ok := sm.Lookup([]byte(name)); !ok {
			t.Errorf("%s is no command", name)
		}
	}
}

func TestARequestCountsOnceWhenItIsAnswered(t *testing.T) {
	s, requests := New(), slices.Repeat([]request.Request{of("GET k")}, 2000)
	requests[0].Reply = value
	answer(s, 0, requests, value, value, nil, value)
	if got := calls(s)["get"]; got != 2 {
		t.Errorf("%d are counted after the first pass", got)
	}
	answer(s, 0, requests, slices.Repeat([][]byte{value}, len(requests))...)
	if got := calls(s)["get"]; got != 1999 {
		t.Errorf("%d are counted in the end", got)
	}
}

func TestRepliesShowHitsAndErrors(t *testing.T) {
	s, failed := New(), func(text string) []byte { return reply.AppendError(nil, text) }
	rehearsed := of("SET a 1; GET a")
	rehearsed.Rehearse = true
	for _, c := range []struct {
		request.Request
		answer []byte
	}{
		{of("get a"), value}, {of("GET a"), null}, {of("GET a"), failed("WRONGTYPE x")}, {of("SET a 1 GET"), null},
		{of("MGET a b c"), array(value, null, value)}, {of("HGETALL h"), reply.AppendHeader(nil, reply.Map, 0)},
		{of("SMEMBERS s; SET a 1; GET a"), array(array(value, value), failed("OOM x"), null)},
		{of("GET a; GET b"), reply.AppendNullArray(nil)}, {of("GET a; GET b"), failed("UNCERTAIN x")},
		{rehearsed, array(value, value)}, {of("hunter2"), failed("ERR x")}, {of(""), failed("NOAUTH x")}, {request.Request{}, failed("UNAVAILABLE x")},
	} {
		answer(s, 0, []request.Request{c.Request}, c.answer)
	}
	if diff := cmp.Diff(map[string]uint64{"get": 4, "set": 2, "mget": 1, "hgetall": 1, "smembers": 1, "exec": 3, "rehearse": 1, "unknown": 3}, calls(s)); diff != "" {
		t.Error(diff)
	}
	r := s.Read()
	if _, errors := r.Sum(nil); r.Hits != 4 || r.Misses != 4 || r.Aborted != 1 || errors != (figures.Errors{Unavailable: 1, Uncertain: 1, Denied: 1, OverQuota: 1, Other: 2}) {
		t.Errorf("%d hits, %d misses, %d aborted, errors %+v", r.Hits, r.Misses, r.Aborted, errors)
	}
}

func pipeline() []request.Request {
	return slices.Repeat([]request.Request{of("SET key:000001 value"), of("GET key:000001")}, 8)
}

func countAgain(s *Set, requests []request.Request) {
	for i := range requests {
		requests[i].Reply = nil
	}
	s.Measure(figures.RESP, requests, func() {
		for i := range requests {
			requests[i].Reply = value
		}
	}, nil)
}

func TestCountingAllocatesNothing(t *testing.T) {
	s, requests := New(), pipeline()
	s.SlowLog.Configure(SlowLogSettings{SlowerThan: -1})
	if allocations := testing.AllocsPerRun(1000, func() { countAgain(s, requests) }); allocations > 0 {
		t.Errorf("a batch takes %v", allocations)
	}
}

func BenchmarkCountingSixteenCommands(b *testing.B) {
	s, requests := New(), pipeline()
	s.SlowLog.Configure(SlowLogSettings{SlowerThan: -1})
	for b.Loop() {
		countAgain(s, requests)
	}
}

func logged(s *Set, namespaces ...string) (lines []string) {
	for _, e := range s.SlowLog.Newest(MaxSlowEntries, func(name string) bool { return slices.Contains(namespaces, name) }) {
		lines = append(lines, fmt.Sprintf("%d %s: %s of %d in %v", e.ID, e.User, bytes.Join(e.Args, []byte(" ")), e.Commands, e.Duration))
	}
	return lines
}

func TestTheSlowLogHasOneEntryForWhatWasAnsweredTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, slow, large := New(), 100*time.Millisecond, reply.AppendBulk(nil, "a long reply, which is the likely cause")
		answer(s, slow-1, []request.Request{of("GET quick")}, value)
		answer(s, time.Minute, []request.Request{of("BLPOP l 0")}, null)
		answer(s, slow, []request.Request{of("AUHT hunter2")}, value)
		answer(s, slow, []request.Request{of("GET a"), of("GET b"), of("GET c"), of("GET later")}, value, large, value)
		answer(s, 2*slow, []request.Request{of("GET a; BLPOP l 0; GET b")}, array(value, large, value))
		answer(s, slow, []request.Request{of("GET a; SET b 1")}, reply.AppendNullArray(nil))
		answer(s, slow, []request.Request{of("COPY a b DB m")}, value)
		want := []string{"3 u: COPY a b DB m of 1 in 100ms", "2 u: SET b 1 of 2 in 100ms", "1 u: BLPOP l 0 of 3 in 200ms", "0 u: GET b of 3 in 100ms"}
		if diff := cmp.Diff([][]string{want, want[1:], nil}, [][]string{logged(s, "n", "m"), logged(s, "n"), logged(s, "m")}); diff != "" {
			t.Error(diff)
		}
		if r := s.Read(); r.Slow != 4 || r.Commands[0].Name != "blpop" || r.Commands[0].Latency.Seconds != 60.2 {
			t.Errorf("%d entries are counted, and %s has taken %v s", r.Slow, r.Commands[0].Name, r.Commands[0].Latency.Seconds)
		}

		s.SlowLog.Configure(SlowLogSettings{MaxEntries: 2})
		requests := []request.Request{of("GET a")}
		answer(s, 0, requests, value)
		requests[0].Commands[0].Args[1][0] = 'z' // as a connection reuses its buffer
		if diff := cmp.Diff([]string{"4 u: GET a of 1 in 0s", want[0]}, logged(s, "n", "m")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestClientsAreBoundedAndForgotten(t *testing.T) {
	var c Clients
	now := time.Unix(1, 0)
	report := func(user string, name int, calls uint64) {
		c.Report(figures.Client{Caller: figures.Caller{User: user, Name: fmt.Sprint(name)}, At: now, Calls: calls})
	}
	for _, user := range []string{"many", "more", "late"} {
		for name := range MaxClients {
			report(user, name, 1)
		}
	}
	byUser := map[string]int{}
	for _, r := range c.List(now) {
		byUser[r.User]++
	}
	if diff := cmp.Diff(map[string]int{"many": MaxClients / 2, "more": MaxClients / 2}, byUser); diff != "" {
		t.Error(diff)
	}
	now = now.Add(reportLife)
	report("more", 5, 2)
	if left := c.List(now.Add(1)); len(left) != 1 || left[0].Calls != 2 {
		t.Errorf("left are %+v", left)
	}
}

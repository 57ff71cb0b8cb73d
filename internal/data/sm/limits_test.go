package sm

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

func transaction(commands ...request.Command) request.Request {
	return request.Request{Transaction: true, Commands: commands}
}

func repeated(n int, words ...string) request.Request {
	return transaction(slices.Repeat(single(words...).Commands, n)...)
}

func TestEncodeEnforcesLimits(t *testing.T) {
	name := strings.Repeat("n", request.MaxKeySize)
	long, value := name+"n", strings.Repeat("v", request.MaxValueSize)
	mget := append([]string{"mget"}, numbered("k", 1023)...)
	inNamespace := func(size int) request.Request {
		return request.Request{Commands: []request.Command{commandIn(name[:size], "dbsize")}}
	}
	for label, test := range map[string]struct {
		request request.Request
		want    error
	}{
		"largest atom":      {single("set", name, value), nil},
		"long key":          {single("get", long), errNameTooLarge},
		"long second key":   {single("mset", "a", long, long, "v"), errNameTooLarge},
		"large values":      {single("mset", "a", long, "b", long), nil},
		"too large a value": {single("set", "k", value+"v"), errValueTooLarge},
		"large field value": {single("hsetex", "k", "fnx", "fields", "1", name, long), nil},
		"long field":        {single("hset", "k", "f", "v", long, "v"), errNameTooLarge},
		"long member":       {single("sadd", "k", long), errNameTooLarge},
		"too many bytes":    {repeated(2, "set", "k", value), errRequestTooLarge},
		"most arguments":    {repeated(request.MaxArgs/len(mget), mget...), nil},
		"more arguments":    {repeated(request.MaxArgs/len(mget)+1, mget...), errTooManyArgs},
		"longest namespace": {inNamespace(request.MaxNamespaceSize), nil},
		"long namespace":    {inNamespace(request.MaxNamespaceSize + 1), errNamespaceSize},
		"no namespace":      {inNamespace(0), errNamespaceSize},
		"no name":           {single(), errEmptyCommand},
		"no command":        {request.Request{}, errNotTransaction},
	} {
		run, _, err := Encode([]byte("kept"), &test.request)
		if !errors.Is(err, test.want) || err != nil && string(run) != "kept" {
			t.Errorf("%s: got %v and %d bytes, want %v", label, err, len(run), test.want)
		}
		if err == nil {
			var q decoded
			if in := codec.NewReader(run[len("kept"):]); q.decode(&in) != nil {
				t.Errorf("%s: Encode accepts what Apply refuses", label)
			}
		}
	}
}

func TestCommandsEnforceLimits(t *testing.T) {
	m := started()
	expect(t, m, strconv.Itoa(request.MaxValueSize), "setrange", "k", strconv.Itoa(request.MaxValueSize-1), "x")
	expect(t, m, errStringTooLong.Error(), "append", "k", "x")

	pattern := strings.Repeat("*", maxPatternSize)
	expect(t, m, `["k"]`, "keys", pattern)
	expect(t, m, errPatternTooLarge.Error(), "keys", pattern+"*")
	expect(t, m, errPatternTooLarge.Error(), "scan", "0", "match", pattern+"*")
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestOversizedReplyAppliesNothing(t *testing.T) {
	m := started()
	value := strings.Repeat("v", 1<<20)
	do(t, m, "set", "k", value)
	do(t, m, "hset", "d", "f", value)
	before := m.Hash()

	mget := single(append([]string{"mget"}, slices.Repeat([]string{"k"}, 100_000)...)...)
	dst := make([]byte, 0, request.MaxReplySize+1024)
	for _, r := range []request.Request{
		mget,
		single("hrandfield", "d", "-100000", "withvalues"),
		transaction(commandIn("0", "incr", "n"), mget.Commands[0], commandIn("0", "del", "k")),
		repeated(200, "getex", "k"),
		{Transaction: true, Commands: single("del", "k").Commands, Conditions: []request.Condition{{Command: mget.Commands[0]}}},
	} {
		run := encodeRun(t, r)
		if cost := allocatedBy(func() { dst = m.Apply(dst[:0], run, 1) }); cost > 32<<20 {
			t.Errorf("%s: allocated %d bytes beyond the limit on a reply", r.Commands[0].Args[0], cost)
		}
		if got := decodeOutcomes(t, dst)[0].String(); got != errReplyTooLarge.Error() || m.Hash() != before {
			t.Errorf("%s: got %.80s; changed: %t", r.Commands[0].Args[0], got, m.Hash() != before)
		}
	}
}

// Undo keeps every row that a request replaces, so a few bytes of input could
// otherwise pin any amount of memory.
func TestRewritingALargeValueIsBounded(t *testing.T) {
	m := started()
	value := strings.Repeat("v", 1<<20)
	do(t, m, "set", "k", value)
	do(t, m, "hset", "d", "f", value)

	const times = 600
	sameField := append([]string{"hexpire", "d", "100", "fields", strconv.Itoa(times)}, slices.Repeat([]string{"f"}, times)...)
	if cost := allocatedBy(func() { do(t, m, sameField...) }); cost > 8<<20 {
		t.Errorf("naming one field %d times allocated %d bytes", times, cost)
	}

	before := m.Hash()
	got := decodeOutcomes(t, m.Apply(nil, encodeRun(t, repeated(times, "expire", "k", "100")), 1))[0]
	if got.reply.Kind != reply.Error || m.Hash() != before {
		t.Errorf("a transaction that writes %d MiB gave %.80s", times, got)
	}
}

func TestRunIsPutOffPastItsShare(t *testing.T) {
	for _, words := range [][]string{{"get", "large"}, {"expire", "large", "100"}, {"sintercard", "1", "set"}} {
		m := started()
		do(t, m, "set", "large", strings.Repeat("v", 2*maxRunReplies))
		do(t, m, append([]string{"sadd", "set"}, numbered("m", 5000)...)...)

		requests := append(slices.Repeat([]request.Request{single(words...)}, 100), single("set", "last", "v"))
		outcomes := decodeOutcomes(t, m.Apply(nil, encodeRun(t, requests...), 1))
		answered := slices.IndexFunc(outcomes, func(o outcome) bool { return o.verdict == request.Later })
		if len(outcomes) != len(requests) || answered < 1 {
			t.Fatalf("%q: %d verdicts, the first Later at %d", words, len(outcomes), answered)
		}
		for _, o := range outcomes[answered:] {
			if o.verdict != request.Later {
				t.Fatalf("%q: a request ran after one was put off", words)
			}
		}
		expect(t, m, "0", "exists", "last")
	}
}

func TestEarlierRepliesAreNotTheRunsShare(t *testing.T) {
	earlier := make([]byte, 2*maxRunReplies)
	result := started().Apply(earlier, encodeRun(t, single("incr", "n"), single("incr", "n")), 1)
	if got := decodeOutcomes(t, result[len(earlier):]); got[1].String() != "2" {
		t.Errorf("got %v", got)
	}
}

func TestApplyKeepsNothingOfTheRun(t *testing.T) {
	m := started()
	run := encodeRun(t, request.Request{Commands: []request.Command{commandIn("space", "hset", "d", "f", "v")}})
	m.Apply(nil, run, 1)
	before := snapshotRows(m)
	copy(run, bytes.Repeat([]byte{'x'}, len(run)))
	expect(t, m, `map["space" 1]`, "namespaces")
	if !slices.Equal(snapshotRows(m), before) {
		t.Error("the rows changed with the run's bytes")
	}
}

func TestCommonPathsAllocateOnlyRows(t *testing.T) {
	m := started()
	do(t, m, "hset", "d", "f", "v")
	dst := make([]byte, 0, 1024)
	for _, test := range []struct {
		request request.Request
		rows    float64
	}{
		{single("SET", "k", "value"), 1},
		{single("GET", "k"), 0},
		{single("INCR", "n"), 1},
		{single("HGET", "d", "f"), 0},
		{single("HSET", "d", "f", "w"), 2},
	} {
		run := encodeRun(t, test.request)
		if got := testing.AllocsPerRun(20, func() {
			run, _, _ = Encode(run[:0], &test.request)
			m.Apply(dst, run, 1)
		}); got != test.rows {
			t.Errorf("%s: %v allocations, want %v", test.request.Commands[0].Args[0], got, test.rows)
		}
	}
}

package sm

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/handoff"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// The slots of the keys "a" and "b".
const slotA, slotB = 15495, 3300

var lowerHalf, upperHalf = slots.Range{End: 8192}, slots.Range{Start: 8192, End: slots.Count}

// parseLine reads one command, or a transaction of several between semicolons.
func parseLine(line string) request.Request {
	r := request.Request{Transaction: strings.Contains(line, ";")}
	for command := range strings.SplitSeq(strings.TrimSuffix(line, ";"), ";") {
		r.Commands = append(r.Commands, commandIn("0", strings.Fields(command)...))
	}
	return r
}

func cursorAt(slot int) string { return strconv.FormatUint(uint64(keyspace.Start(slot)), 10) }

func TestRoutes(t *testing.T) {
	for line, want := range map[string]Route{
		"get a":                     {ReadOnly: true, Slot: slotA},
		"mset a 1 {a}c 2":           {Slot: slotA, Roving: true},
		"mset b 1 a 2":              {Slot: slotB, Barrier: true, Several: true, Roving: true},
		"spread a set 2":            {Slot: slotA, Coordinated: true},
		"get a;":                    {ReadOnly: true, Slot: slotA, Barrier: true},
		"setquota 1; dbsize; del b": {Slot: slotB, Barrier: true, Patient: true},
		"dbsize;":                   {ReadOnly: true, Barrier: true},
		"dbsize":                    {ReadOnly: true, Barrier: true, Survey: true, Patient: true},
		"flushall":                  {Barrier: true},
		"scan " + cursorAt(7):       {ReadOnly: true, Slot: 7, Barrier: true, Survey: true, Patient: true},
		"scan 18446744073709551615": {ReadOnly: true, Slot: slots.Count - 1, Barrier: true, Survey: true, Patient: true},
		"scan x":                    {ReadOnly: true, Barrier: true, Survey: true, Patient: true},
	} {
		r := parseLine(line)
		if _, got, err := Encode(nil, &r); got != want || err != nil {
			t.Errorf("%s: %+v, %v", line, got, err)
		}
	}
}

// If Encode and the shard disagreed, a request would be sent round in circles.
func TestOnlyTheOwnerOfTheRoutesSlotAnswers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			r := drawRequest(t, allCommands)
			run, route, _ := Encode(nil, &r)
			owner := NewShard(0, slots.Range{Start: route.Slot, End: route.Slot + 1})
			other := NewShard(0, slots.Range{Start: route.Slot + 1, End: slots.Count})
			a, b := decodeOutcomes(t, owner.Apply(nil, run, 1))[0], decodeOutcomes(t, other.Apply(nil, run, 1))[0]
			if route.Coordinated {
				continue
			}
			if a.verdict != request.Answered && (a.verdict != request.Scattered || !route.Barrier) || b.verdict != request.Moved || handoff.IsOp(run) || txn.IsOp(run) {
				t.Fatalf("%q: %v at slot %d, and %v elsewhere", r.Commands, a, route.Slot, b)
			}
			restored(t, owner) // which refuses rows of other slots
		}
	})
}

// expectRun checks what Apply says to some lines and, if they only read, what Read does.
func expectRun(t *testing.T, m *Machine, want string, lines ...string) {
	t.Helper()
	for _, stale := range []bool{false, true} {
		var run []byte
		readOnly := true
		for _, line := range lines {
			r := parseLine(line)
			r.Stale = stale
			var route Route
			run, route, _ = Encode(run, &r)
			readOnly = readOnly && route.ReadOnly
		}
		hash, results := m.Hash(), [][]byte{}
		if results = append(results, m.Apply(nil, run, 1)); readOnly {
			results = append(results, m.Read(nil, run, 0, 1))
		}
		for _, result := range results {
			var got []string
			for _, o := range decodeOutcomes(t, result) {
				got = append(got, o.String())
			}
			if strings.Join(got, " ") != want || m.Hash() != hash {
				t.Errorf("%q gave %s, want %s and no change", lines, got, want)
			}
		}
	}
}

func TestRequestsThatAShardCannotRun(t *testing.T) {
	c := newCluster(t, 1)
	defer c.close()
	m := c.shards[1].head
	c.apply(1, encodeRun(t, single("mset", "a", "1", "b", "2")))
	c.startMove(1, 2, upperHalf)
	for m.shard.Frozen().Len() == 0 {
		c.step()
	}
	expectRun(t, m, `"2" (frozen) (later)`, "get b", "get a", "get b")
	for _, line := range []string{"mget b a", "del b a", "scan " + cursorAt(8192)} {
		expectRun(t, m, "(frozen)", line)
	}
	expectRun(t, m, `["`+cursorAt(8192)+`" ["b"]]`, "scan 0")
	expectRun(t, c.shards[2].head, "(0-16383 moved to 0)", "get a")

	c.finishMove()
	expectRun(t, m, `"2" (8192-16383 moved to 2) (later)`, "get b", "mget a b", "get b")
	expectRun(t, m, "(scattered) (later)", "del b a", "get b")
	expectRun(t, m, "(scattered)", "get b; get a")
	expectRun(t, m, "(scattered)", "flushdb")
	expectRun(t, m, "(scattered)", "del b; keys *")
	expectRun(t, c.shards[2].head, "(scattered)", "del a; setquota 1")
	expectRun(t, c.shards[2].head, `["0" ["a"]] (0-8191 moved to 0)`, "scan "+cursorAt(8192), "get b")

	sizes, err := handoff.ParseSizes(m.Read(nil, handoff.Sizes(), 0, 0))
	if err != nil || !maps.Equal(sizes, map[int]int64{slotB: 67}) {
		t.Errorf("sizes %v, %v", sizes, err)
	}
}

func TestEachSlotBringsAShareOfTheQuota(t *testing.T) {
	// The key "b" with one byte costs 67.
	for quota, want := range map[int64]string{0: "OK", 132: string(errOverQuota), 133: "OK", math.MaxInt64: "OK"} {
		expect(t, NewShard(quota, lowerHalf), want, "set", "b", "v")
	}

	m := NewShard(5, lowerHalf)
	expect(t, m, "OK", "setquota", "100")
	for _, step := range []struct{ serial, bytes, want int64 }{{1, 7, 100}, {3, 8, 8}, {2, 9, 8}} {
		m.Apply(nil, handoff.AdoptQuota(uint64(step.serial), step.bytes), 1)
		if _, got := restored(t, m).Quota(); got != step.want {
			t.Errorf("after serial %d the quota is %d", step.serial, got)
		}
	}
}

func TestSlotsBringTheirTimeAndQuota(t *testing.T) {
	c := newCluster(t, 1)
	defer c.close()
	c.log(1, func(m *Machine) []byte { m.Advance(epoch); return nil })
	c.apply(1, encodeRun(t, single("setquota", "9000"), single("set", "b", "v", "px", "70")))
	c.startMove(1, 2, lowerHalf)
	c.finishMove()
	m := c.shards[2].head
	serial, quota := m.Quota()
	if at, _ := m.NextDeadline(); m.Time() != epoch || serial != 1 || quota != 9000 || at != epoch+70 {
		t.Errorf("time %d, quota %d at serial %d, next deadline %d", m.Time(), quota, serial, at)
	}
	if at, ok := c.shards[1].head.NextDeadline(); ok && at != 0 {
		t.Errorf("the sender still has a deadline at %d", at)
	}
}

// survey visits two shards that each serve half of the slots.
func survey(t *testing.T, lower, upper *Machine, random uint64, words ...string) (merged string, visits int) {
	t.Helper()
	s := NewSurvey(encodeRun(t, single(words...)), random)
	for slot, run, more := s.Next(); more; slot, run, more = s.Next() {
		m := [...]*Machine{lower, upper}[oneIf(upperHalf.Has(slot))]
		s.Take(decodeOutcomes(t, m.Read(nil, run, 0, 1))[0].encoded)
		visits++
	}
	value, err := reply.Decode(s.Reply())
	if err != nil {
		t.Fatal(err)
	}
	return render(value), visits
}

func TestSurveys(t *testing.T) {
	lower, upper := NewShard(0, lowerHalf), NewShard(0, upperHalf)
	check := func(random uint64, want string, wantVisits int, words ...string) {
		t.Helper()
		if got, visits := survey(t, lower, upper, random, words...); got != want || visits != wantVisits {
			t.Errorf("%.20q gave %.200s in %d visits", words, got, visits)
		}
	}
	check(0, "null", 2, "randomkey")
	do(t, lower, "set", "b", "v")
	check(9000, `"b"`, 2, "randomkey")
	do(t, upper, "set", "a", "v")
	do(t, lower, "setquota", "5000")
	check(9000, `"a"`, 1, "randomkey")
	check(9000, `["a" "b"]`, 2, "keys", "*")
	check(0, `["0" ["a" "b"]]`, 2, "scan", "0")
	check(0, `["0" ["a"]]`, 2, "scan", "0", "match", "a", "count", "1")
	check(0, `["`+cursorAt(8192)+`" ["b"]]`, 1, "scan", "0", "count", "1")
	check(0, errSyntax.Error(), 1, "scan", "0", "count", "0")
	check(9000, `map["0" 2]`, 2, "namespaces")
	check(9000, `map["used" 134 "limit" 5000]`, 2, "quota")
	check(0, errPatternTooLarge.Error(), 1, "keys", strings.Repeat("x", maxPatternSize+1))
	check(0, errMalformed.Error(), 0, "get", "a")
}

func TestSurveyRefusesWhatNoShardShouldSay(t *testing.T) {
	visit := func(covered slots.Range, body []byte) []byte {
		return append(reply.AppendBulk(reply.AppendHeader(nil, reply.Array, 2), slots.Set{covered}.Append(nil)), body...)
	}
	oneKey := func(size int) []byte {
		return reply.AppendBulk(reply.AppendHeader(nil, reply.Array, 1), make([]byte, size))
	}
	for name, test := range map[string]struct {
		second []byte
		want   error
	}{
		"nothing":       {nil, errMalformedVisit},
		"a slot twice":  {visit(slots.All, oneKey(1)), errMalformedVisit},
		"another shape": {visit(upperHalf, reply.AppendInt(nil, 1)), errMalformedVisit},
		"too much":      {visit(upperHalf, oneKey(request.MaxReplySize-50)), errReplyTooLarge},
	} {
		s := NewSurvey(encodeRun(t, single("keys", "*")), 0)
		s.Take(visit(lowerHalf, oneKey(100)))
		s.Take(test.second)
		in := codec.NewReader(s.Reply())
		if _, _, more := s.Next(); more || string(reply.Next(&in).Bytes) != test.want.Error() {
			t.Errorf("%s: %.80q", name, s.Reply())
		}
	}
}

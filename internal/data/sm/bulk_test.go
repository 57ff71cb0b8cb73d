package sm

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// many is more than any one step of settling, expiry or reclaiming takes on.
const many = 3 * maxRunSettling

func addMany(t *testing.T, m *Machine, key string) {
	t.Helper()
	expect(t, m, strconv.Itoa(many), append([]string{"sadd", key}, numbered("m", many)...)...)
}

func setMany(t *testing.T, m *Machine, prefix string, options ...string) {
	t.Helper()
	var commands []request.Command
	for _, key := range numbered(prefix, many) {
		commands = append(commands, single(append([]string{"set", key, "v"}, options...)...).Commands...)
	}
	m.Apply(nil, encodeRun(t, transaction(commands...)), 1)
}

func staleRead(t *testing.T, m *Machine, words ...string) string {
	t.Helper()
	r := single(words...)
	r.Stale = true
	return decodeOutcomes(t, m.Read(nil, encodeRun(t, r), m.store.Now(), 1))[0].String()
}

// insist sends a command again for as long as it is put off, as the router does.
func insist(t *testing.T, m *Machine, words ...string) (reply string, tries int) {
	t.Helper()
	for tries = 1; tries < 100; tries++ {
		if o := do(t, m, words...); o.verdict == request.Answered {
			return o.String(), tries
		}
	}
	t.Fatalf("%q is put off for ever", words)
	return "", tries
}

func scanAll(t *testing.T, m *Machine) (names []string) {
	t.Helper()
	for cursor := "0"; ; {
		page := do(t, m, "scan", cursor).reply
		for _, item := range page.Items[1].Items {
			names = append(names, string(item.Bytes))
		}
		if cursor = string(page.Items[0].Bytes); cursor == "0" {
			slices.Sort(names)
			return names
		}
	}
}

func TestHugeCollectionGoesAtOnceAndIsReclaimedInSteps(t *testing.T) {
	for _, words := range [][]string{{"del", "s"}, {"set", "s", "v", "pxat", "1"}, {"flushdb"}, {"flushall"}} {
		m := started()
		addMany(t, m, "s")
		do(t, m, words...)
		if m.Size() != 0 || len(snapshotRows(m)) < many/2 {
			t.Fatalf("%q left size %d and %d rows", words, m.Size(), len(snapshotRows(m)))
		}
		expect(t, m, "1", "sadd", "s", "m1")
		expect(t, m, `set["m1"]`, "smembers", "s")

		if steps := drain(t, m); steps < many/int(keyspace.DefaultPace.Reclaim)/2 {
			t.Errorf("%q was reclaimed in %d steps", words, steps)
		}
		// The scalars, the slot's last deletion, the key and its member.
		if rows := snapshotRows(m); len(rows) != 4 {
			t.Errorf("%q left %d rows", words, len(rows))
		}
	}
}

func TestFlushSparesLaterKeysAndOtherNamespaces(t *testing.T) {
	for _, prefix := range []string{"k", "{one slot}"} {
		m := started()
		setMany(t, m, prefix, "ex", "100")
		expect(t, m, "1", "move", prefix+"0", "other")
		do(t, m, "flushdb")
		if at, ok := m.NextDeadline(); !ok || at > epoch {
			t.Fatalf("nothing is pending after a flush of %d keys", many)
		}
		later := numbered(prefix, 50)
		for _, key := range later {
			expect(t, m, "1", "setnx", key, "new")
		}
		m.Advance(epoch)
		m = restored(t, m)
		for range 2 {
			expect(t, m, `map["0" 50 "other" 1]`, "namespaces")
			expect(t, m, "50", append([]string{"exists"}, numbered(prefix, 500)...)...)
			if name := string(do(t, m, "randomkey").reply.Bytes); !slices.Contains(later, name) {
				t.Errorf("RANDOMKEY gave %q", name)
			}
			if got := scanAll(t, m); !slices.Equal(got, slices.Sorted(slices.Values(later))) {
				t.Errorf("SCAN gave %.200q", got)
			}
			drain(t, m)
		}
	}
}

func TestGarbageCannotOutrunReclaiming(t *testing.T) {
	m := started()
	for range 5 {
		addMany(t, m, "s")
		do(t, m, "del", "s")
	}
	if rows := len(snapshotRows(m)); rows > 2*many {
		t.Errorf("%d rows are left of five sets of %d", rows, many)
	}
}

func TestManyKeysDueAtOnce(t *testing.T) {
	m := started()
	setMany(t, m, "k", "px", "5")
	do(t, m, "set", "stays", "v")
	m.Advance(epoch + 5)
	if rows := len(snapshotRows(m)); rows < many/2 {
		t.Fatalf("one step left only %d rows", rows)
	}

	for _, key := range numbered("k", 20) {
		expect(t, m, "null", "get", key)
	}
	expect(t, m, `["stays"]`, "keys", "*")
	if got := staleRead(t, m, "dbsize"); got != "1" {
		t.Errorf("a stale DBSIZE gave %s", got)
	}
	if got, tries := insist(t, m, "dbsize"); got != "1" || tries == 1 {
		t.Errorf("DBSIZE gave %s at try %d", got, tries)
	}
	if at, ok := m.NextDeadline(); ok {
		t.Errorf("work is still due at %d", at)
	}
}

func TestManyMembersDueAtOnce(t *testing.T) {
	m := started()
	addMany(t, m, "s")
	do(t, m, append([]string{"spexpire", "s", "5", "members", strconv.Itoa(many)}, numbered("m", many)...)...)
	do(t, m, "sadd", "s", "stays")
	if at, _ := m.NextDeadline(); at != epoch+5 {
		t.Fatalf("the next deadline is %d", at)
	}
	m.Advance(epoch + 5)

	for command, want := range map[string]string{"scard": "1", "smembers": `set["stays"]`, "srandmember": `"stays"`} {
		if got := staleRead(t, m, command, "s"); got != want {
			t.Errorf("a stale %s gave %.80s", command, got)
		}
	}
	do(t, m, "sadd", "t", "a", "b", "due")
	do(t, m, "spexpire", "t", "1", "members", "1", "due")
	m.Advance(epoch + 6) // whose step goes to the larger set
	if got := staleRead(t, m, "srandmember", "t", "-100"); strings.Contains(got, "due") || !strings.Contains(got, "a") {
		t.Errorf("a stale SRANDMEMBER gave %.80s", got)
	}

	// What is put off must not have run in part, and nor must what follows it.
	run := encodeRun(t, transaction(commandIn("0", "incr", "n"), commandIn("0", "scard", "s")), single("incr", "n"))
	for _, o := range decodeOutcomes(t, m.Apply(nil, run, 1)) {
		if o.verdict != request.Later {
			t.Fatalf("got %v", o)
		}
	}
	expect(t, m, "null", "get", "n")
	if got, _ := insist(t, m, "spersist", "s", "members", "1", "m1"); got != "[-2]" {
		t.Errorf("SPERSIST of an expired member gave %s", got)
	}
}

func TestRandomPicksReachEverything(t *testing.T) {
	const items, picks = 40, 4000
	m := started()
	do(t, m, append([]string{"sadd", "s"}, numbered("m", items)...)...)
	for _, key := range numbered("{one slot}", items) {
		m.Apply(nil, encodeRun(t, transaction(commandIn("tagged", "set", key, "v"))), 1)
	}
	for _, command := range []request.Command{commandIn("0", "srandmember", "s"), commandIn("tagged", "randomkey")} {
		run := encodeRun(t, request.Request{Commands: []request.Command{command}})
		counts := map[string]int{}
		for seed := range uint64(picks) {
			counts[decodeOutcomes(t, m.Read(nil, run, epoch, seed))[0].String()]++
		}
		for name, count := range counts {
			if len(counts) != items || count < picks/items/3 || count > 3*picks/items {
				t.Errorf("%s picked %s %d times, and %d items in all", command.Args[0], name, count, len(counts))
			}
		}
	}
}

func TestDifferenceFromManySmallSets(t *testing.T) {
	m := started()
	members := numbered("m", 10)
	do(t, m, append([]string{"sadd", "all"}, members...)...)
	for _, member := range members {
		do(t, m, "sadd", member, member)
	}
	expect(t, m, `set["m0" "m1"]`, append([]string{"sdiff", "all"}, members[2:]...)...)
}

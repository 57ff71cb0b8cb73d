package sm

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

func requireEqual(t *rapid.T, a, b *Machine) {
	t.Helper()
	if !slices.Equal(snapshotRows(a), snapshotRows(b)) {
		t.Fatalf("rows differ:\n%q\n%q", snapshotRows(a), snapshotRows(b))
	}
	nextA, okA := a.NextDeadline()
	nextB, okB := b.NextDeadline()
	if a.Hash() != b.Hash() || a.Size() != b.Size() || nextA != nextB || okA != okB {
		t.Fatalf("hashes %x and %x, sizes %d and %d, next deadlines %d and %d", a.Hash(), b.Hash(), a.Size(), b.Size(), nextA, nextB)
	}
}

// A restored machine computes hash, size and deadlines afresh, so this also
// checks that the original kept them right.
func TestRestoredMachineCannotBeToldApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		clone := restored(t, m)
		view, atView := m.Snapshot(), snapshotRows(m)
		for range 20 {
			requireEqual(t, m, clone)
			hash, rows := m.Hash(), snapshotRows(m)
			happen := drawEvent(t)
			if a, b := happen(m), happen(clone); !bytes.Equal(a, b) {
				t.Fatalf("replies differ: %v and %v", decodeOutcomes(t, a), decodeOutcomes(t, b))
			}
			if (hash == m.Hash()) != slices.Equal(rows, snapshotRows(m)) {
				t.Fatalf("the hash does not follow the rows")
			}
		}
		requireEqual(t, m, restored(t, m))

		for key, value := range view {
			if len(atView) == 0 || atView[0] != [2]string{string(key), string(value)} {
				t.Fatalf("a snapshot changed after it was taken, at row %q", key)
			}
			atView = atView[1:]
		}
		if len(atView) > 0 {
			t.Fatalf("a snapshot lost %d rows", len(atView))
		}
	})
}

// dependsOnSettling reports whether a reply may change when what is due gets removed.
func dependsOnSettling(r request.Request) bool {
	commands := slices.Clone(r.Commands)
	for _, condition := range r.Conditions {
		commands = append(commands, condition.Command)
	}
	return slices.ContainsFunc(commands, func(c request.Command) bool {
		return slices.Contains([]string{"KEYVERSION", "QUOTA", "NSQUOTA", "RANDOMKEY", "SCAN"}, string(c.Args[0]))
	})
}

func TestReadAgreesWithApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		before := restored(t, m)
		for range 20 {
			r := drawRequest(t, readCommands)
			r.Stale = oneIn(t, 2)
			run, now := encodeRun(t, r), m.store.Now()+oneOf(t, []int64{0, 1, 500})
			got := decodeOutcomes(t, m.Read(nil, run, now, 7))[0]

			if got.verdict == request.NeedsLog {
				if at, ok := m.NextDeadline(); r.Stale || !ok || at > now {
					t.Fatalf("needs the log with stale %t and next deadline %d at %d", r.Stale, at, now)
				}
				continue
			}
			logged := restored(t, m)
			if !r.Stale {
				logged.store.SetTime(now)
			} else if dependsOnSettling(r) {
				continue
			}
			if want := decodeOutcomes(t, logged.Apply(nil, run, 7))[0]; got.String() != want.String() {
				t.Fatalf("%q: Read gave %v, Apply %v", r.Commands, got, want)
			}
		}
		requireEqual(t, m, before)
	})
}

// A census is what commands can see of a machine.
type census struct {
	contents map[string]string // by namespace and key
	size     int64
	rows     int
}

func takeCensus(t *rapid.T, m *Machine) census {
	c := census{contents: map[string]string{}}
	namespaces := ask(t, m, "0", "namespaces").Items
	for pair := range slices.Chunk(namespaces, 2) {
		namespace := string(pair[0].Bytes)
		keys := ask(t, m, namespace, "keys", "*").Items
		if int64(len(keys)) != pair[1].Int {
			t.Fatalf("namespace %q counts %d keys and lists %d", namespace, pair[1].Int, len(keys))
		}
		for _, key := range keys {
			c.add(t, m, namespace, string(key.Bytes))
		}
	}
	return c
}

// ask makes a stale read, so that looking settles nothing.
func ask(t *rapid.T, m *Machine, namespace string, words ...string) reply.Value {
	r := request.Request{Commands: []request.Command{commandIn(namespace, words...)}, Stale: true}
	return decodeOutcomes(t, m.Read(nil, encodeRun(t, r), 0, 1))[0].reply
}

func (c *census) add(t *rapid.T, m *Machine, namespace, key string) {
	const overhead = 64
	c.rows++
	c.size += int64(overhead + len(namespace) + len(key))
	seen := []string{render(ask(t, m, namespace, "pexpiretime", key))}
	kind := render(ask(t, m, namespace, "type", key))
	words := map[string][]string{
		"hash": {"hgetall", "hlen", "hpexpiretime", "fields"},
		"set":  {"smembers", "scard", "spexpiretime", "members"},
	}[kind]
	switch {
	case kind == "list" || kind == "zset":
		seen = append(seen, c.addOrdered(t, m, namespace, key, kind == "zset"))
	case words == nil:
		value := ask(t, m, namespace, "get", key)
		c.size += int64(len(value.Bytes))
		seen = append(seen, string(value.Bytes))
	default:
		all := ask(t, m, namespace, words[0], key)
		if length := ask(t, m, namespace, words[1], key).Int; length != all.Int || length == 0 {
			t.Fatalf("%q counts %d elements and lists %d", key, length, all.Int)
		}
		query := []string{words[2], key, words[3], strconv.FormatInt(all.Int, 10)}
		for i, item := range all.Items {
			c.size += int64(len(item.Bytes))
			if all.Kind == reply.Set || i%2 == 0 {
				query = append(query, string(item.Bytes))
			}
		}
		deadlines := ask(t, m, namespace, query...)
		for _, deadline := range deadlines.Items {
			c.size += overhead
			c.rows += 1 + oneIf(deadline.Int > 0)
		}
		seen = append(seen, render(all), render(deadlines))
	}
	c.contents[namespace+"\n"+key] = strings.Join(seen, " ")
}

func (c *census) addOrdered(t *rapid.T, m *Machine, namespace, key string, sorted bool) string {
	words, overhead := []string{"lrange", key, "0", "-1"}, 76
	if sorted {
		words, overhead = []string{"zrange", key, "0", "-1", "withscores"}, 72
	}
	all := ask(t, m, namespace, words...)
	for element := range slices.Chunk(all.Items, 1+oneIf(sorted)) {
		c.rows, c.size = c.rows+len(element), c.size+int64(overhead+len(element[0].Bytes))
	}
	return render(all)
}

func TestReclaimingLeavesOnlyWhatCanBeSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		before := takeCensus(t, m)
		drain(t, m)
		after := takeCensus(t, m)
		if diff := cmp.Diff(before.contents, after.contents); diff != "" {
			t.Fatalf("reclaiming changed the data:\n%s", diff)
		}
		if rows := dataRows(m); rows != after.rows || m.Size() != after.size {
			t.Fatalf("%d rows of size %d hold what takes %d rows of size %d", rows, m.Size(), after.rows, after.size)
		}
	})
}

// dataRows leaves out the rows that stay for good: those of no slot, and that of
// each slot's last deletion. It also leaves out the index of deadlines.
func dataRows(m *Machine) int {
	const deletions, fences, deadlines = 0, 7, 8 // tables
	return len(slices.DeleteFunc(snapshotRows(m), func(row [2]string) bool {
		return len(row[0]) == 1 || row[0][2] == deadlines || len(row[0]) == 3 && (row[0][2] == deletions || row[0][2] == fences)
	}))
}

func TestFailureChangesNothingAndChangeRaisesVersion(t *testing.T) {
	versions := func(t *rapid.T, m *Machine) map[string]int64 {
		all := map[string]int64{}
		for _, namespace := range someNamespaces {
			for _, key := range someKeys {
				all[namespace+"\n"+key] = ask(t, m, namespace, "keyversion", key).Int
			}
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		for range 15 {
			drain(t, m)
			hash, data, old := m.Hash(), takeCensus(t, m).contents, versions(t, m)
			outcomes := decodeOutcomes(t, drawEvent(t)(m))
			if len(outcomes) > 0 && outcomes[0].reply.Kind == reply.Error && m.Hash() != hash {
				t.Fatalf("the state changed, but the reply was %v", outcomes[0])
			}
			newData := takeCensus(t, m).contents
			for key, version := range versions(t, m) {
				if version < old[key] || version == old[key] && data[key] != newData[key] {
					t.Fatalf("%q went from %q at version %d to %q at %d", key, data[key], old[key], newData[key], version)
				}
			}
		}
	})
}

func TestDamagedRunsGetWellFormedReplies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		for range 20 {
			run := damage(t, encodeRun(t, drawRequest(t, allCommands), drawRequest(t, allCommands)))
			results := [][]byte{m.Read(nil, run, m.store.Now(), 1), m.Apply(nil, run, 1)}
			if run[0] == watchMarker && bytes.Equal(results[0], []byte{byte(request.Answered), 0}) {
				results = results[1:] // the damage has made a watch, whose answer is a number
			}
			for _, result := range results {
				if outcomes := decodeOutcomes(t, result); len(outcomes) == 0 {
					t.Fatalf("no verdict for %q", run)
				}
			}
		}
		requireEqual(t, m, restored(t, m))
	})
}

// damage changes some bytes of b, and may cut it short but never to nothing.
func damage(t *rapid.T, b []byte) []byte {
	if oneIn(t, 8) || len(b) == 0 {
		return rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "noise")
	}
	for range rapid.IntRange(1, 3).Draw(t, "flips") {
		b[rapid.IntRange(0, len(b)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
	}
	return b[:len(b)-rapid.IntRange(0, len(b)-1).Draw(t, "cut")]
}

func TestRestoreTakesARowWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := snapshotRows(drawMachine(t))
		row, part := rapid.IntRange(0, len(rows)-1).Draw(t, "row"), oneIf(oneIn(t, 2))
		rows[row][part] = string(damage(t, []byte(rows[row][part])))
		m := New(0)
		for _, row := range rows {
			hash := m.Hash()
			if err := m.Restore([]byte(row[0]), []byte(row[1])); err != nil {
				if m.Hash() != hash {
					t.Fatalf("the row was refused (%v), but changed the machine", err)
				}
				return
			}
		}
		if got := snapshotRows(m); !slices.Equal(got[1:], rows[len(rows)-len(got)+1:]) {
			t.Fatalf("restored %q from %q", got, rows)
		}
	})
}

func TestScansMissNothingUnderChurn(t *testing.T) {
	// How to add, delete and scan one name. The key "c" is the collection.
	kinds := []struct{ add, suffix, remove, scan, options []string }{
		{[]string{"set"}, []string{"v"}, []string{"del"}, []string{"scan"}, nil},
		{[]string{"sadd", "c"}, nil, []string{"srem", "c"}, []string{"sscan", "c"}, nil},
		{[]string{"hset", "c"}, []string{"v"}, []string{"hdel", "c"}, []string{"hscan", "c"}, []string{"novalues"}},
	}
	rapid.Check(t, func(t *rapid.T) {
		m, kind := started(), oneOf(t, kinds)
		names := numbered(oneOf(t, []string{"n", "{one slot}"}), 300)
		throughout, ever := map[string]bool{}, map[string]bool{}
		add := func(name string) {
			do(t, m, slices.Concat(kind.add, []string{name}, kind.suffix)...)
			ever[name] = true
		}
		for _, name := range names[:rapid.IntRange(100, 200).Draw(t, "size")] {
			add(name)
			throughout[name] = true
		}

		seen := map[string]bool{}
		for cursor, pages := "0", 0; pages == 0 || cursor != "0"; pages++ {
			count := strconv.Itoa(rapid.IntRange(5, 40).Draw(t, "count"))
			page := do(t, m, slices.Concat(kind.scan, []string{cursor, "count", count}, kind.options)...).reply
			cursor = string(page.Items[0].Bytes)
			for _, item := range page.Items[1].Items {
				name := string(item.Bytes)
				if seen[name] || !ever[name] {
					t.Fatalf("%q was returned twice, or was never there", name)
				}
				seen[name] = true
			}
			add(oneOf(t, names))
			gone := oneOf(t, names)
			do(t, m, slices.Concat(kind.remove, []string{gone})...)
			delete(throughout, gone)
			if oneIn(t, 10) {
				m = restored(t, m)
			}
		}
		for name := range throughout {
			if !seen[name] {
				t.Fatalf("%q was there throughout but never returned", name)
			}
		}
	})
}

package dump_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
)

// Deadlines in the years 2255 and 2001.
const (
	future = 9_000_000_000_000
	past   = 1_000_000_000_000
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startStore(t *testing.T, shards int) *node.Node {
	t.Helper()
	n, err := node.Start(node.Config{Dir: t.TempDir(), Shards: shards, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

// run runs commands of words without spaces.
func run(t *testing.T, c *client.Client, lines ...string) {
	t.Helper()
	pipeline := c.Pipeline()
	for _, line := range lines {
		words := strings.Split(line, " ")
		pipeline.Add(c.Do(words[0], words[1:]...))
	}
	must(t, pipeline.Run(t.Context()))
}

// contents describes every key through ordinary commands, by namespace and name.
func contents(t *testing.T, c *client.Client) map[string]string {
	t.Helper()
	ask := func(c *client.Client, command string, args ...string) client.Reply {
		answer, err := c.Do(command, args...).Run(t.Context())
		must(t, err)
		return answer
	}
	namespaces, err := c.Namespaces().Run(t.Context())
	must(t, err)
	all := map[string]string{}
	for namespace := range namespaces {
		c := c.Namespace(namespace)
		for key, err := range c.Scan(t.Context(), "") {
			must(t, err)
			text := fmt.Sprintf("until %d in %d:", ask(c, "PEXPIRETIME", key).Int, ask(c, "BUCKETS", key).Int)
			if whole, isOrdered := map[string][]string{
				"list": {"LRANGE", key, "0", "-1"}, "zset": {"ZRANGE", key, "0", "-1", "WITHSCORES"},
			}[ask(c, "TYPE", key).Text]; isOrdered {
				all[namespace+"/"+key] = text + fmt.Sprint(whole[0], ask(c, whole[0], whole[1:]...).Items)
				continue
			}
			words, isCollection := map[string][3]string{
				"hash": {"HKEYS", "HPEXPIRETIME", "FIELDS"}, "set": {"SMEMBERS", "SPEXPIRETIME", "MEMBERS"},
			}[ask(c, "TYPE", key).Text]
			if !isCollection {
				all[namespace+"/"+key] = text + " " + ask(c, "GET", key).Text
				continue
			}
			names := ask(c, words[0], key).Items
			args := []string{key, words[2], strconv.Itoa(len(names))}
			for _, name := range names {
				args = append(args, name.Text)
			}
			if text += fmt.Sprint(" ", words[2], args[3:]); len(names) > 0 {
				text += fmt.Sprint(ask(c, words[1], args...).Items)
			}
			if words[2] == "FIELDS" {
				text += fmt.Sprint(ask(c, "HVALS", key).Items)
			}
			all[namespace+"/"+key] = text
		}
	}
	return all
}

func has(t *testing.T, c *client.Client, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, contents(t, c)); diff != "" {
		t.Fatalf("the store differs (-want +got):\n%.3000s", diff)
	}
}

// filled returns a store with every form of key, and its dump.
func filled(t *testing.T) (*client.Client, []byte) {
	t.Helper()
	n := startStore(t, 4)
	at := func(offset int) string { return strconv.Itoa(future + offset) }
	lines := []string{
		"SET  empty-name", "SET empty-value ", "SET \x00\xff\n \x00\xfe PXAT " + at(1), "SET last v PXAT 9223372036854775807",
		"HSET dict f 1 g 2  ", "HPEXPIREAT dict " + at(2) + " FIELDS 1 f", "PEXPIREAT dict " + at(3),
		"SADD set a b FIELDS MEMBERS", "SPEXPIREAT set " + at(4) + " MEMBERS 2 a MEMBERS",
		"SPREAD hollow HASH 8", "SPREAD spread SET 16", "PEXPIREAT spread " + at(5), "SPREAD spread-dict HASH 3",
		"RPUSH list b  a b", "LINSERT list AFTER a c", "PEXPIREAT list " + at(8), "ZADD sorted -inf a 0.1  1e300 NX inf b",
	}
	for i := range 300 {
		lines = append(lines, fmt.Sprintf("SET atom:%d %d", i, i), fmt.Sprintf("SADD spread %d", i), fmt.Sprintf("HSET spread-dict %d v", i),
			fmt.Sprintf("HSETEX large PXAT %s FIELDS 1 %d %s", at(i%7), i, strings.Repeat("x", 3000)),
			fmt.Sprintf("LPUSH long-list %03000d", i), fmt.Sprintf("ZADD long-sorted %d.5 %03000d", i%7, i))
	}
	run(t, n.Client(), append(lines, "SPEXPIREAT spread "+at(6)+" MEMBERS 1 7", "PEXPIREAT large "+at(7))...)
	run(t, n.Client().Namespace("shop"), "SET atom:1 shop", "SADD cart tea")
	var file bytes.Buffer
	must(t, n.Admin().Dump(t.Context(), dump.Selection{}, &file))
	return n.Client(), file.Bytes()
}

const filledKeys = 316

func restores(t *testing.T, c *client.Client, file []byte, o dump.RestoreOptions, want dump.Progress) {
	t.Helper()
	var reported dump.Progress
	o.Progress = func(p dump.Progress) { reported = p }
	got, err := dump.Restore(t.Context(), c, bytes.NewReader(file), o)
	if err != nil || got != want || reported != want {
		t.Fatalf("got %+v and %v after the report %+v, want %+v", got, err, reported, want)
	}
}

func TestRestoreIntoAnotherShape(t *testing.T) {
	source, file := filled(t)
	target := startStore(t, 2).Client()
	restores(t, target, file, dump.RestoreOptions{}, dump.Progress{Total: filledKeys, Restored: filledKeys})
	original := contents(t, source)
	has(t, target, original)

	run(t, target, "SET dict atom", "HSET large extra v", "SADD spread extra", "DEL atom:1 atom:2 hollow", "SPREAD atom:2 SET 4",
		"SADD hollow m", "SPREAD set SET 2", "PEXPIRE atom:3 99999999", "SPREAD spread-dict HASH 5")
	changed := contents(t, target)
	restores(t, target, file, dump.RestoreOptions{}, dump.Progress{Total: filledKeys, Restored: 1, Existing: filledKeys - 1})
	changed["0/atom:1"] = original["0/atom:1"]
	has(t, target, changed)

	run(t, target, "SET newcomer v")
	restores(t, target, file, dump.RestoreOptions{Replace: true}, dump.Progress{Total: filledKeys, Restored: filledKeys})
	original["0/newcomer"] = "until -1 in 0: v"
	has(t, target, original)
}

// An overloaded store refuses the later half of each third call.
type overloaded struct {
	request.Backend
	calls atomic.Int64
}

func (o *overloaded) Execute(ctx context.Context, requests []request.Request) {
	if o.calls.Add(1)%3 == 0 {
		for i := len(requests) / 2; i < len(requests); i++ {
			requests[i].Reply = reply.AppendError(nil, request.FailureText(false, "the node is overloaded"))
		}
	}
	o.Backend.Execute(ctx, requests)
}

func TestRestoreWaitsOutRefusals(t *testing.T) {
	entries := manyAtoms()[:3000]
	for i := range 6 {
		entries = append(entries, dump.Entry{Namespace: "0", Key: "list", Type: dump.List, Elements: []dump.Element{{Value: fmt.Appendf(nil, "%0300000d", i)}}})
	}
	for _, member := range []string{"a", "b", "c"} {
		elements := []dump.Element{{Name: member, Deadline: future}}
		entries = append(entries,
			dump.Entry{Namespace: "x", Key: member, Type: dump.Set, Elements: elements},
			dump.Entry{Namespace: "0", Key: "spread", Type: dump.Set, Buckets: 2, Deadline: future, Elements: elements})
	}
	file, calm, busy := written(t, entries...), startStore(t, 1), startStore(t, 1)
	for _, c := range []*client.Client{calm.Client(), attach.Client(&overloaded{Backend: backend.Of(busy)})} {
		restores(t, c, file, dump.RestoreOptions{}, dump.Progress{Total: 3005, Restored: 3005})
	}
	has(t, busy.Client(), contents(t, calm.Client()))
}

func TestRestoreAPart(t *testing.T) {
	source, file := filled(t)
	original, target := contents(t, source), startStore(t, 1).Client()
	want := map[string]string{}
	for _, c := range []struct {
		options dump.RestoreOptions
		from    map[string]string
	}{
		{dump.RestoreOptions{Selection: dump.Selection{Pattern: "atom:*", Exact: true}}, nil},
		{dump.RestoreOptions{Selection: dump.Selection{Exact: true}}, map[string]string{"0/": "0/"}},
		{dump.RestoreOptions{Selection: dump.Selection{Pattern: "a*:1"}}, map[string]string{"0/atom:1": "0/atom:1", "shop/atom:1": "shop/atom:1"}},
		{dump.RestoreOptions{Selection: dump.Selection{Namespace: "shop"}, Into: "x"}, map[string]string{"x/atom:1": "shop/atom:1", "x/cart": "shop/cart"}},
		{dump.RestoreOptions{Selection: dump.Selection{Pattern: "spread", Exact: true}, Into: "y"}, map[string]string{"y/spread": "0/spread"}},
	} {
		restores(t, target, file, c.options, dump.Progress{Total: int64(len(c.from)), Restored: int64(len(c.from))})
		for to, from := range c.from {
			want[to] = original[from]
		}
		has(t, target, want)
	}
}

func written(t *testing.T, entries ...dump.Entry) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := dump.NewWriter(&file, dump.Header{At: time.UnixMilli(past - 1)})
	must(t, err)
	for _, e := range entries {
		must(t, w.Write(e))
	}
	must(t, w.Close())
	return file.Bytes()
}

// manyAtoms are more than one round.
func manyAtoms() (atoms []dump.Entry) {
	for i := range 20_000 {
		atoms = append(atoms, dump.Entry{Namespace: "0", Key: strconv.Itoa(i), Type: dump.Atom})
	}
	return atoms
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	target := startStore(t, 1).Client()
	file := written(t, append(manyAtoms(), dump.Entry{Namespace: "last", Type: dump.Atom})...)
	for words, c := range map[string]struct {
		file    []byte
		options dump.RestoreOptions
	}{
		"cut short":             {file: file[:len(file)-1]},
		`"0" and "last" cannot`: {file, dump.RestoreOptions{Into: "x"}},
		"zero byte":             {file, dump.RestoreOptions{Into: "\x00"}},
		"pattern is longer":     {file, dump.RestoreOptions{Selection: dump.Selection{Pattern: strings.Repeat("*", 5000)}}},
	} {
		_, err := dump.Restore(t.Context(), target, bytes.NewReader(c.file), c.options)
		if _, incomplete := errors.AsType[*dump.IncompleteError](err); err == nil || incomplete || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
		has(t, target, map[string]string{})
	}
}

func TestWhatHasExpiredIsSkipped(t *testing.T) {
	target := startStore(t, 2).Client()
	run(t, target, "SET atom new", "SET spread new", "SET emptied new")
	want := contents(t, target)
	run(t, target, "SADD thinned live")
	want["0/thinned"] = contents(t, target)["0/thinned"]
	run(t, target, "DEL thinned")

	gone, live := dump.Element{Name: "gone", Deadline: past}, dump.Element{Name: "live"}
	file := written(t,
		dump.Entry{Namespace: "0", Key: "spread", Type: dump.Set, Buckets: 2, Deadline: past},
		dump.Entry{Namespace: "0", Key: "atom", Type: dump.Atom, Deadline: past},
		dump.Entry{Namespace: "0", Key: "emptied", Type: dump.Set, Elements: []dump.Element{gone}},
		dump.Entry{Namespace: "0", Key: "thinned", Type: dump.Set, Elements: []dump.Element{gone, live}},
		dump.Entry{Namespace: "0", Key: "spread", Type: dump.Set, Buckets: 2, Deadline: past, Elements: []dump.Element{live}},
	)
	restores(t, target, file, dump.RestoreOptions{Replace: true}, dump.Progress{Total: 4, Restored: 1, Expired: 3})
	has(t, target, want)
}

func TestAnInterruptedRestoreNamesWhatIsHalfWritten(t *testing.T) {
	target := startStore(t, 2).Client()
	part := func(key, member string) dump.Entry {
		return dump.Entry{Namespace: "0", Key: key, Type: dump.Set, Buckets: 2, Elements: []dump.Element{{Name: member}}}
	}
	entries := append([]dump.Entry{part("cut", "a"), part("kept", "a"), part("whole", "a"), part("whole", "b")}, manyAtoms()...)
	file := written(t, append(entries, part("cut", "b"), part("kept", "b"))...)
	run(t, target, "SET kept mine")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	done, err := dump.Restore(ctx, target, bytes.NewReader(file), dump.RestoreOptions{Progress: func(p dump.Progress) {
		if p.Restored > 1 {
			interrupt()
		}
	}})
	incomplete, ok := errors.AsType[*dump.IncompleteError](err)
	cut := dump.Selection{Namespace: "0", Pattern: "cut", Exact: true}
	if !ok || !errors.Is(incomplete.Cause, context.Canceled) || !cmp.Equal(incomplete.Unfinished, []dump.Selection{cut}) {
		t.Fatalf("got %#v", err)
	}

	restores(t, target, file, dump.RestoreOptions{Selection: cut, Replace: true}, dump.Progress{Total: 1, Restored: 1})
	existing := done.Restored + 2
	restores(t, target, file, dump.RestoreOptions{}, dump.Progress{Total: 20_003, Restored: 20_003 - existing, Existing: existing})
	if n, err := target.Set("cut").Len().Run(t.Context()); n != 2 {
		t.Errorf("the key that was cut has %d members, %v", n, err)
	}
	if value, err := target.Atom("kept").Get().Run(t.Context()); string(value) != "mine" {
		t.Errorf("the key that was there has %q, %v", value, err)
	}
}

func TestAFullStoreEndsTheRestore(t *testing.T) {
	target := startStore(t, 1).Client()
	must(t, target.SetQuota(10_000).Run(t.Context()))
	done, err := dump.Restore(t.Context(), target, bytes.NewReader(written(t, manyAtoms()...)), dump.RestoreOptions{})
	incomplete, ok := errors.AsType[*dump.IncompleteError](err)
	if !ok || !errors.Is(incomplete.Cause, client.ErrQuota) || errors.Is(err, client.ErrNotApplied) || done.Restored > 200 {
		t.Fatalf("got %+v, %v", done, err)
	}
}

//go:build unix

package e2e_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha1"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var newRelease = flag.String("fixtures.release", "", "add the fixtures of this release, such as v0.2.0")

// farAhead is a deadline in the year 2200, in Unix milliseconds.
const farAhead = "7258118400000"

// everyType makes keys whose names begin with @.
var everyType = []string{
	"SET @atom hello", "SET @\xff\x00bytes \x00\xfe", "SET @expiring soon PXAT " + farAhead, "INCRBY @counter 41", "SETBIT @bits 77 1",
	"HSET @dict a 1 b 2 c 3", "HPEXPIREAT @dict " + farAhead + " FIELDS 1 b", "PEXPIREAT @dict " + farAhead,
	"SADD @set a b c", "SPEXPIREAT @set " + farAhead + " MEMBERS 1 c",
	"RPUSH @list b d", "LPUSH @list a", "LINSERT @list BEFORE d c", "PEXPIREAT @list " + farAhead,
	"ZADD @sorted -inf a 0.1 b 0.1 c 1e300 d",
	"SPREAD @spread-dict HASH 8", "HSET @spread-dict a 1 b 2 c 3 d 4 e 5", "HPEXPIREAT @spread-dict " + farAhead + " FIELDS 1 d",
	"SADD @spread-set a b c d e", "SPREAD @spread-set SET 4", "PEXPIREAT @spread-set " + farAhead, "SPREAD @spread-empty SET 2",
	"MSET @one 1 @two 2 @three 3 @four 4", "RENAME @four @renamed", "DEL @three",
}

func TestWriteFixtures(t *testing.T) {
	if *newRelease == "" {
		t.Skip("run by make fixtures")
	}
	dir := filepath.Join(releasesDir, *newRelease)
	if !regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(*newRelease) {
		t.Fatalf("%q is not a release, such as v0.2.0", *newRelease)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s exists, and a published release's fixtures must never change", dir)
	}

	// The formats are the same with small sizes, which bring snapshots after a few writes.
	n, draft := planCluster(t, "a")[0], t.TempDir()
	n.flags = append([]string{"--shards", "2", "--zone", "east"}, fixtureBudget...)
	n.process = launch(t, commandOf(buildForTorture(t, ""), n.args()...))
	n.awaitReady(t)
	w := fixtureWriter{t: t, node: n, dialogue: dialogueWith(t, n)}
	w.fill()
	w.writeTail()

	dumped := n.ask(t, "dump", "--dir", draft).says(t)
	succeeds(t, os.Rename(strings.TrimSpace(dumped), filepath.Join(draft, fixtureDump)))
	succeeds(t, os.WriteFile(filepath.Join(draft, keyReplies), w.recordKeys(), 0o600))
	w.requireSnapshotsAndTails()
	succeeds(t, os.WriteFile(filepath.Join(draft, clusterReplies), w.recordCluster(), 0o600))
	n.kill()
	if w.chains() == 0 {
		t.Fatal("merges have left no chain of snapshot files: run it again")
	}
	succeeds(t, os.WriteFile(filepath.Join(draft, fixtureFolder), zipped(t, n.dir), 0o600))

	folderOpens(t, draft)
	dumpRestores(t, draft)
	if !t.Failed() {
		succeeds(t, os.CopyFS(dir, os.DirFS(draft))) // which overwrites nothing
	}
}

func zipped(t *testing.T, dir string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	succeeds(t, archive.AddFS(os.DirFS(dir)))
	succeeds(t, archive.Close())
	return file.Bytes()
}

type fixtureWriter struct {
	dialogue
	t     *testing.T
	node  *servedNode
	lines []byte
}

func (w *fixtureWriter) do(commands ...string) {
	w.t.Helper()
	for _, command := range commands {
		if reply, line := w.ask(w.t, strings.Split(command, " ")...); reply == nil {
			w.t.Fatal(line)
		}
	}
}

func (w *fixtureWriter) writeEveryType(namespace, prefix string) {
	w.do("SELECT " + namespace)
	for _, command := range everyType {
		w.do(strings.ReplaceAll(command, "@", prefix))
	}
}

// fill writes what the snapshots are to hold. Each round changes and deletes rows of those before.
func (w *fixtureWriter) fill() {
	for _, namespace := range []string{"0", "shop", "flushed"} {
		w.writeEveryType(namespace, "old:")
	}
	w.do("SCRIPT LOAD return'stored'", "CONFIG SET notify-keyspace-events Ex", "SETQUOTA 1000000000")
	for _, command := range []string{
		"shard add", "quota set shop 64MiB --eviction allkeys-lrm", "settings --replace-after 7m", "dump schedule set nightly --cron @daily",
	} {
		w.node.admin(w.t, strings.Fields(command)...)
	}
	for round := 0; round < 24 || round < 200 && w.chains() < 2; round++ {
		w.do("SELECT bulk", "DEL "+strconv.Itoa(round))
		for i := range 16 {
			w.do(fmt.Sprintf("SET %d %s", round+1+i, strings.Repeat(fmt.Sprintf("%d.%d,", round, i), 1000)))
			w.do(fmt.Sprintf("HSET long %d.%d v", round, i), fmt.Sprintf("RPUSH queue %d.%d", round, i))
		}
		w.do(fmt.Sprintf("HDEL long %d.0", round/2), "LPOP queue")
		if round == 12 {
			w.do("SELECT flushed", "FLUSHDB", "SET survivor 1")
		}
	}
	// The controller needs a snapshot too, and each change logs a whole document.
	for i := range 40 {
		w.node.admin(w.t, "dump", "schedule", "set", fmt.Sprint("other-", i%8), "--cron", "@yearly", "--key", strings.Repeat("k", 1000+i%24))
	}
}

func (w *fixtureWriter) writeTail() {
	w.writeEveryType("0", "new:")
	w.do("DEL old:counter", "HDEL old:dict a", "RPOP old:list", "ZINCRBY old:sorted 2 b", "SREM old:spread-set a")
}

func (w *fixtureWriter) requireSnapshotsAndTails() {
	for _, group := range groupsOf(w.node.fullStatus(w.t)) {
		if group.Snapshot <= 1 || group.Applied <= group.Snapshot {
			w.t.Fatalf("shard %d has its snapshot at %d, and has applied %d", group.ID, group.Snapshot, group.Applied)
		}
	}
}

// chains counts the snapshot files that build on another.
func (w *fixtureWriter) chains() int {
	files, _ := w.node.files(w.t, "*-[1-9]*-*.snap")
	return len(files)
}

// record notes a command with its reply, whose strings it returns.
func (w *fixtureWriter) record(command ...string) (texts []string) {
	w.t.Helper()
	reply, line := w.ask(w.t, command...)
	w.lines = append(w.lines, line...)
	items, isArray := reply.([]any)
	if !isArray {
		items = []any{reply}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// eachKey ends in a namespace of no keys, where a test may write.
func (w *fixtureWriter) eachKey(record func(key string)) {
	for _, namespace := range []string{"0", "bulk", "flushed", "shop"} {
		w.record("SELECT", namespace)
		for _, key := range w.record("KEYS", "*") {
			record(key)
		}
	}
	w.record("SELECT", "scratch")
}

func (w *fixtureWriter) recordKeys() []byte {
	w.lines = nil
	w.eachKey(func(key string) {
		deadlines := func(command, of string, names []string) {
			w.record("BUCKETS", key)
			if len(names) > 0 {
				w.record(slices.Concat([]string{command, key, of, strconv.Itoa(len(names))}, names)...)
			}
		}
		w.record("PEXPIRETIME", key)
		switch kind := w.record("TYPE", key)[0]; kind {
		case "string":
			w.record("GET", key)
		case "hash":
			w.record("HVALS", key)
			deadlines("HPEXPIRETIME", "FIELDS", w.record("HKEYS", key))
		case "set":
			deadlines("SPEXPIRETIME", "MEMBERS", w.record("SMEMBERS", key))
		case "list":
			w.record("LRANGE", key, "0", "-1")
		case "zset":
			w.record("ZRANGE", key, "0", "-1", "WITHSCORES")
		default:
			w.t.Fatalf("nothing records a %s", kind)
		}
	})
	return w.lines
}

// recordCluster adds the users, which is why it comes last.
func (w *fixtureWriter) recordCluster() []byte {
	admin := asFixtureAdmin(w.t)
	w.node.admin(w.t, "user", "set", "admin", "--admin", "--new-password-file", admin[len(admin)-1])
	token := w.node.ask(w.t, append([]string{"user", "set", "reader", "--read", "shop", "--new-token"}, admin...)...).says(w.t)

	w.dialogue, w.lines = dialogueWith(w.t, w.node), nil
	for _, command := range []string{
		"GET old:atom", "AUTH " + strings.TrimSpace(token), "GET old:atom", "SELECT shop", "GET old:atom", "DEL old:atom",
	} {
		w.record(strings.Fields(command)...)
	}
	w.record("AUTH", "admin", fixturePassword)
	for _, setting := range []string{"maxmemory", "maxmemory-policy", "notify-keyspace-events"} {
		w.record("CONFIG", "GET", setting)
	}
	w.record("NSQUOTA")
	w.record("EVALSHA", fmt.Sprintf("%x", sha1.Sum([]byte("return'stored'"))), "0")
	w.eachKey(func(key string) { w.record("KEYVERSION", key) })
	return w.lines
}

//go:build unix

package e2e_test

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Each release has a folder here, which is never to change, with these files.
const (
	releasesDir = "testdata/releases"

	// A lone node's, so that no peer can refill what a later release fails to read.
	fixtureFolder = "folder.zip"
	fixtureDump   = "all.dump"
	// What the release answered about the keys, and about what a dump does not hold.
	// The second begins with logging in.
	keyReplies     = "keys.txt"
	clusterReplies = "cluster.txt"

	fixturePassword = "the password of the fixtures"
)

var fixtureBudget = []string{"--memory-budget", "1MiB"}

// A dialogue is one connection, whose commands and replies are written a line each.
type dialogue struct{ conn *redis.Conn }

func dialogueWith(t *testing.T, n *servedNode) dialogue {
	conn := redisWithoutRetries(t, n.resp).Conn()
	t.Cleanup(func() { conn.Close() })
	return dialogue{conn}
}

// ask returns the reply, and the line. That has the first word of an error, and the digest of a long reply.
func (d dialogue) ask(t *testing.T, command ...string) (reply any, line string) {
	t.Helper()
	args := make([]any, len(command))
	for i, arg := range command {
		args[i] = arg
		line += strconv.Quote(arg) + " "
	}
	reply, err := d.conn.Do(t.Context(), args...).Result()
	shown := showReply(reply)
	if _, answered := errors.AsType[redis.Error](err); answered && !errors.Is(err, redis.Nil) {
		shown, _, _ = strings.Cut(err.Error(), " ")
	} else if !answered {
		succeeds(t, err)
	}
	if len(shown) > 200 {
		shown = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(shown)))
	}
	return reply, line + "=> " + shown + "\n"
}

func showReply(reply any) string {
	switch reply := reply.(type) {
	case string:
		return strconv.Quote(reply)
	case []any:
		items := make([]string, len(reply))
		for i, item := range reply {
			items[i] = showReply(item)
		}
		return fmt.Sprint(items)
	default:
		return fmt.Sprint(reply)
	}
}

// repeat sends the commands of a file, and requires its replies.
func (d dialogue) repeat(t *testing.T, path string) {
	t.Helper()
	lines, err := os.ReadFile(path)
	succeeds(t, err)
	if len(lines) == 0 {
		t.Fatalf("%s is empty", path)
	}
	for want := range strings.Lines(string(lines)) {
		var command []string
		for rest := want; !strings.HasPrefix(rest, "=>"); {
			quoted, err := strconv.QuotedPrefix(rest)
			succeeds(t, err)
			arg, _ := strconv.Unquote(quoted)
			command, rest = append(command, arg), rest[len(quoted)+1:]
		}
		if _, got := d.ask(t, command...); got != want {
			t.Errorf("%s:\nnow  %swas  %s", path, got, want)
		}
	}
}

func asFixtureAdmin(t *testing.T) []string {
	file := filepath.Join(t.TempDir(), "password")
	succeeds(t, os.WriteFile(file, []byte(fixturePassword), 0o600))
	return []string{"--user", "admin", "--password-file", file}
}

func TestTheDataOfEveryReleaseOpens(t *testing.T) {
	releases, err := os.ReadDir(releasesDir)
	if len(releases) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, release := range releases {
		dir := filepath.Join(releasesDir, release.Name())
		for name, check := range map[string]func(*testing.T){
			"folder":             func(t *testing.T) { folderOpens(t, dir) },
			"folder on a budget": func(t *testing.T) { folderOpens(t, dir, fixtureBudget...) },
			"dump":               func(t *testing.T) { dumpRestores(t, dir) },
		} {
			t.Run(release.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				check(t)
			})
		}
	}
}

func folderOpens(t *testing.T, dir string, flags ...string) {
	n := planCluster(t, "a")[0]
	n.flags = flags
	archive, err := zip.OpenReader(filepath.Join(dir, fixtureFolder))
	succeeds(t, err)
	defer archive.Close()
	succeeds(t, os.CopyFS(n.dir, archive))

	// The second start reads whatever the first has added or converted.
	for starts := range int64(2) {
		n.start(t)
		d := dialogueWith(t, n)
		d.repeat(t, filepath.Join(dir, clusterReplies))
		d.repeat(t, filepath.Join(dir, keyReplies))
		if got, _ := d.ask(t, "INCR", "starts"); got != starts+1 {
			t.Errorf("start %d counts as %v", starts+1, got)
		}
		if starts == 0 {
			hasFixtureDocuments(t, n)
		}
		n.terminate(t)
	}
}

func hasFixtureDocuments(t *testing.T, n *servedNode) {
	for command, want := range map[string]string{"dump schedule list": "nightly", "settings": "7m"} {
		if got := n.ask(t, append(strings.Fields(command), asFixtureAdmin(t)...)...).says(t); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", command, want, got)
		}
	}
}

func dumpRestores(t *testing.T, dir string) {
	n := planCluster(t, "a")[0]
	n.flags = []string{"--shards", "2"}
	n.start(t)
	n.admin(t, "restore", filepath.Join(dir, fixtureDump))
	dialogueWith(t, n).repeat(t, filepath.Join(dir, keyReplies))
}

//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// says returns the output of a command that must succeed.
func (p *process) says(t *testing.T) string {
	t.Helper()
	p.exitsWith(t, 0)
	return strings.TrimSpace(p.stdout.String())
}

func TestProcessDumpAndRestore(t *testing.T) {
	t.Parallel()
	source, target, dir := serveCluster(t, "--shards", "4"), planCluster(t, "z")[0], t.TempDir()
	target.flags = []string{"--shards", "2"}
	target.start(t)
	ctx, original, restored := t.Context(), redisWithoutRetries(t, source[0].resp), redisWithoutRetries(t, target.resp)
	const binaryKey = "../\xff\n"
	large := strings.Repeat("v", 3*mebibyte)
	_, err := original.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Set(ctx, binaryKey, large, time.Hour)
		p.Do(ctx, "SPREAD", "visitors", "SET", 8)
		p.SAdd(ctx, "visitors", "ann", "bob", "cy")
		p.Do(ctx, "HSETEX", "cart", "EX", 3600, "FIELDS", 1, "tea", 2)
		return nil
	})
	succeeds(t, err)

	file := source[1].ask(t, "dump", "--dir", dir).says(t)
	whole, err := os.ReadFile(file)
	succeeds(t, err)
	damaged := filepath.Join(t.TempDir(), "damaged")
	succeeds(t, os.WriteFile(damaged, append(whole, 0), 0o600))
	target.ask(t, "restore", damaged).failsWith(t, 1, "nothing was restored", "damaged")
	target.ask(t, "restore", file, "--key", "absent").failsWith(t, 1, `nothing for key "absent"`)

	if got := target.ask(t, "restore", file).says(t); got != "Restored 3 of 3 keys; 0 existed and 0 had expired." {
		t.Errorf("the restore says %q", got)
	}
	for _, read := range [][]any{
		{"GET", binaryKey}, {"PEXPIRETIME", binaryKey}, {"SMEMBERS", "visitors"}, {"BUCKETS", "visitors"},
		{"HGETALL", "cart"}, {"HPEXPIRETIME", "cart", "FIELDS", 1, "tea"},
	} {
		want, err := original.Do(ctx, read...).Result()
		succeeds(t, err)
		if got := restored.Do(ctx, read...).Val(); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%q gives %.80v, want %.80v", read, got, want)
		}
	}

	var latest string
	for range 2 {
		latest = source[2].ask(t, "dump", "--dir", dir, "--namespace", "0", "--key", binaryKey, "--keep", "1").says(t)
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 2 || files[0] != file || files[1] != latest {
		t.Errorf("the folder has %q", files)
	}
	target.ask(t, "restore", latest, "--into", "copy").says(t)
	if got := fmt.Sprint(restored.Do(ctx, "NAMESPACES").Val()); got != "[0 3 copy 1]" {
		t.Errorf("the namespaces are %s", got)
	}
}

func TestProcessScheduledDumps(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := serveCluster(t, "--dump-dir", dir)
	succeeds(t, redisWithoutRetries(t, c[0].resp).Set(t.Context(), "k", "v", 0).Err())
	c[0].ask(t, "dump", "schedule", "set", "often", "--cron", "* * *").failsWith(t, 1, "refused", "exactly 5 fields")
	c[0].admin(t, "dump", "schedule", "set", "often", "--cron", "@every 1s", "--key", "k")

	var list struct {
		Schedules []struct {
			Key      string
			LastDone struct{ Node, File string } `json:"last_done"`
		}
	}
	eventually(t, "a scheduled dump is done", func() bool {
		succeeds(t, json.Unmarshal([]byte(c[1].ask(t, "dump", "schedule", "list", "--json").says(t)), &list))
		return list.Schedules[0].LastDone.File != ""
	})
	s := list.Schedules[0]
	keys := launch(t, patchouliCommand(t, "dump", "inspect", "--list", filepath.Join(dir, s.LastDone.File))).says(t)
	if s.Key != "k" || c.named(s.LastDone.Node) == nil || !strings.HasPrefix(s.LastDone.File, "often,key=k@") || keys != "atom\t\"0\"\t\"k\"" {
		t.Errorf("%+v has dumped %q", s, keys)
	}

	c[2].admin(t, "dump", "schedule", "remove", "often")
	if got := c[0].ask(t, "dump", "schedule", "list").says(t); !strings.Contains(got, "no schedules") {
		t.Errorf("the list is %q", got)
	}
	c.named(s.LastDone.Node).terminate(t)
}

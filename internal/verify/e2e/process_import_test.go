//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/verify/valkeytest"
)

func TestProcessImportsAValkeyUnderWritesAndItsFile(t *testing.T) {
	slow(t)
	const keys, largest = 200_000, 50_000
	source := valkeytest.Start(t)
	valkey := valkeytest.Dial(t, source.Addr, "0")
	valkeytest.Fill(t, valkey, keys, largest)
	resp, http := threeFreePorts(t)[0], threeFreePorts(t)[0]
	awaitGreeting(t, startDev(t, t.TempDir(), "--nodes", "1", "--shards", "4", "--resp", resp, "--http", http))

	// await has more patience than eventually, for a machine that is busy with other tests.
	await := func(p *process, what string, happened func() bool) {
		t.Helper()
		began := time.Now()
		for p.running() && !happened() && time.Since(began) < 10*processPatience {
			time.Sleep(20 * time.Millisecond)
		}
		if !happened() {
			t.Fatalf("it never %s", what)
		}
		t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
	}
	var want valkeytest.Contents
	endsEqual := func(p *process, namespace string) {
		t.Helper()
		await(p, "exited", func() bool { return !p.running() })
		p.exitsWith(t, 0)
		if want == nil {
			want = valkeytest.Read(t, valkey)
		}
		if t.Log(p.stdout.String()); len(want) < keys*99/100 || !p.stdout.has("found 0 differences") {
			t.Fatalf("the source has %d keys", len(want))
		}
		valkeytest.RequireEqual(t, want, valkeytest.Read(t, valkeytest.Dial(t, resp, namespace)))
	}

	stop := valkeytest.Churn(t, valkey, keys)
	following := launch(t, patchouliCommand(t, "import", "--from", source.Addr, "--addr", http, "--follow"))
	await(following, "caught up", func() bool { return following.stderr.has("Caught up") })
	stays(t, time.Second, "it follows", following.running)
	t.Log(stop(), "changes were made meanwhile")
	following.signal(t, syscall.SIGTERM)
	endsEqual(following, "0")

	endsEqual(launch(t, patchouliCommand(t, "import", "--rdb", source.Save(), "--addr", http, "--db", "0=file")), "file")
}

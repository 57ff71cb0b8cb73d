package node_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

func TestDeletedDataLeavesTheSnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("writes enough for a snapshot")
	}
	dir, ctx := t.TempDir(), within(t, time.Minute)
	dict := start(t, node.Config{Dir: dir}).Client().Dict("d")
	snapshotBytes := func() (total int64) {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.snap"))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				total += info.Size()
			}
		}
		return total
	}
	// Many rows, so that reclaiming them takes many entries.
	for next, value := 0, make([]byte, 200); snapshotBytes() == 0; {
		fields := map[string][]byte{}
		for ; len(fields) < 5000; next++ {
			fields[strconv.Itoa(next)] = value
		}
		must(t, dict.SetMany(fields, client.Never).Run(ctx))
	}
	_, err := dict.Delete().Run(ctx)
	must(t, err)
	for ; snapshotBytes() > 1<<20; time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("the snapshots of an empty store take %d bytes", snapshotBytes())
		}
	}
}

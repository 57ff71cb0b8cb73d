//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// An edit replaces text in one file of the product, at build time.
type edit struct{ file, old, new string }

// smallSizes makes a few seconds of load roll the log, write snapshots and leave a
// replica so far behind that it is sent one, in many chunks. Timers stay as they are.
var smallSizes = edit{
	"internal/tuning/tuning.go", "func Default() Tuning {",
	`func Default() Tuning {
		t := fullSize()
		t.SegmentSize, t.SnapshotAfter, t.LogTail, t.CatchUp = 1<<20, 64<<10, 8<<10, 16<<10
		t.ChunkSize, t.MoveChunkSize = 8<<10, 4<<10
		return t
	}

	func fullSize() Tuning {`,
}

// tortureBugs show that the torture can fail.
var tortureBugs = map[string]edit{
	"stale-read":   {"raftnode/reading.go", "	r.raft.ReadIndex(rd.context)\n", "	rd.confirmed = true\n"},
	"double-write": {"raftnode/session.go", "if b.Seq <= s.highest {", "if false {"},
	// The simulator cannot see this one, since it does not run bbolt.
	"reused-buffer": {"internal/snapshot/bolt/writer.go", "bytes.Clone(chunk)", "bytes.TrimPrefix(chunk, nil)"},
}

func (e edit) apply(t *testing.T) (path, source string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", e.file))
	succeeds(t, err)
	original, err := os.ReadFile(path)
	succeeds(t, err)
	if n := strings.Count(string(original), e.old); n != 1 {
		t.Fatalf("%q stands %d times in %s", e.old, n, e.file)
	}
	return path, strings.Replace(string(original), e.old, e.new, 1)
}

func TestTortureEditsStillApply(t *testing.T) {
	smallSizes.apply(t)
	for _, bug := range tortureBugs {
		bug.apply(t)
	}
}

// buildForTorture builds the command with small sizes, and with the bug if one is named.
func buildForTorture(t *testing.T, bug string) string {
	t.Helper()
	edits := []edit{smallSizes}
	if planted, ok := tortureBugs[bug]; ok {
		edits = append(edits, planted)
	} else if bug != "" {
		t.Fatalf("the bug %q is not one of %q", bug, slices.Sorted(maps.Keys(tortureBugs)))
	}
	dir, replacements := t.TempDir(), map[string]string{}
	for i, e := range edits {
		path, source := e.apply(t)
		replacements[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		succeeds(t, os.WriteFile(replacements[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replacements})
	succeeds(t, err)
	overlayFile := filepath.Join(dir, "overlay.json")
	succeeds(t, os.WriteFile(overlayFile, overlay, 0o600))
	binary, err := buildIn(dir, "-overlay", overlayFile)
	succeeds(t, err)
	return binary
}

//go:build unix

package e2e_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/patchouli/patchouli/internal/verify/mutants"
)

// edit replaces text in one file of the product, at build time.
func edit(file, old, with string) mutants.Edit { return mutants.Edit{File: file, Old: old, New: with} }

// smallSizes makes a few seconds of load roll the log, write snapshots and leave a
// replica so far behind that it is sent one, in many chunks. Timers stay as they are.
var smallSizes = edit(
	"internal/base/tuning/tuning.go", "func Default() Tuning {",
	`func Default() Tuning {
		t := fullSize()
		t.SegmentSize, t.SnapshotAfter, t.LogTail, t.CatchUp = 1<<20, 64<<10, 8<<10, 16<<10
		t.ChunkSize, t.MoveChunkSize = 8<<10, 4<<10
		return t
	}

	func fullSize() Tuning {`,
)

// tortureBugs show that the torture can fail.
var tortureBugs = map[string]mutants.Edit{
	"stale-read":   edit("internal/cluster/consensus/reading.go", "	r.raft.ReadIndex(rd.context)\n", "	rd.confirmed = true\n"),
	"double-write": edit("internal/cluster/consensus/session.go", "if b.Seq <= s.highest {", "if false {"),
	// The simulator cannot see this one, since it does not run bbolt.
	"reused-buffer": edit("internal/storage/snapshot/bolt/writer.go", "w.pending[len(w.pending)-len(chunk):]", "chunk"),
}

func TestTortureEditsStillApply(t *testing.T) {
	for name, bug := range tortureBugs {
		_, err := mutants.Mutant{Name: name, Edits: []mutants.Edit{smallSizes, bug}}.Plant("../../..")
		succeeds(t, err)
	}
}

// buildForTorture builds the command with small sizes, and with the bug if one is named.
func buildForTorture(t *testing.T, bug string) string {
	t.Helper()
	edits := []mutants.Edit{smallSizes}
	if planted, ok := tortureBugs[bug]; ok {
		edits = append(edits, planted)
	} else if bug != "" {
		t.Fatalf("the bug %q is not one of %q", bug, slices.Sorted(maps.Keys(tortureBugs)))
	}
	root, err := filepath.Abs("../../..")
	succeeds(t, err)
	dir := t.TempDir()
	overlay, err := mutants.Mutant{Name: "torture", Edits: edits}.WriteOverlay(root, dir)
	succeeds(t, err)
	binary, err := buildIn(dir, "-overlay", overlay)
	succeeds(t, err)
	return binary
}

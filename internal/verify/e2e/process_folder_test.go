//go:build unix

package e2e_test

import (
	"bytes"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

// fingerprints hashes a folder's files. It leaves out the empty lock, which a node
// must take before it can look at the rest.
func fingerprints(t *testing.T, dir string) map[string]uint64 {
	t.Helper()
	entries, err := os.ReadDir(dir)
	succeeds(t, err)
	hashes := map[string]uint64{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		succeeds(t, err)
		hashes[entry.Name()] = xxhash.Sum64(content)
	}
	delete(hashes, "lock")
	return hashes
}

// refuses checks that a node exits with an error, and leaves its data as it was.
func (n servedNode) refuses(t *testing.T, words ...string) {
	t.Helper()
	before := fingerprints(t, n.dir)
	launch(t, patchouliCommand(t, n.args()...)).failsWith(t, 1, words...)
	if after := fingerprints(t, n.dir); !maps.Equal(before, after) {
		t.Fatalf("the refused folder changed from %v to %v", before, after)
	}
}

// serveAlone starts a cluster of one, with some data.
func serveAlone(t *testing.T) (*servedNode, *ledger) {
	t.Helper()
	n, data := planCluster(t, "a")[0], &ledger{valueSize: 100}
	n.start(t)
	succeeds(t, data.write(t, n.resp, 50))
	return n, data
}

func TestProcessRefusesALockedFolder(t *testing.T) {
	t.Parallel()
	n, data := serveAlone(t)
	second := planCluster(t, n.name)[0]
	second.dir = n.dir
	launch(t, patchouliCommand(t, second.args()...)).failsWith(t, 1, n.dir, "in use by another node")

	succeeds(t, data.write(t, n.resp, 1))
	n.terminate(t)
	second.start(t)
	data.audit(t, second.resp)
}

func TestProcessRefusesAForeignFolder(t *testing.T) {
	n := planCluster(t, "a")[0]
	n.dir = t.TempDir()
	succeeds(t, os.WriteFile(filepath.Join(n.dir, "thesis.txt"), []byte("the only copy"), 0o600))
	n.refuses(t, "thesis.txt", "not a Patchouli data folder")
}

func TestProcessRefusesFlagsThatContradictTheFolder(t *testing.T) {
	t.Parallel()
	n, data := serveAlone(t)
	n.terminate(t)

	renamed, enlarged := *n, *n
	renamed.name = "b"
	renamed.refuses(t, `belongs to node "a"`)
	enlarged.founders = planCluster(t, "a", "b", "c")[0].founders
	enlarged.refuses(t, `belongs to the cluster of nodes ["a"]`)

	n.start(t)
	data.audit(t, n.resp)
}

func TestProcessRefusesAPortInUse(t *testing.T) {
	t.Parallel()
	n, data := serveAlone(t)
	n.terminate(t)
	for _, addr := range []string{n.peer, n.resp, n.http} {
		listener, err := net.Listen("tcp", addr)
		succeeds(t, err)
		launch(t, patchouliCommand(t, n.args()...)).failsWith(t, 1, addr, "address already in use")
		listener.Close()
	}
	n.start(t)
	data.audit(t, n.resp)
}

// flipBitAt returns what damages a file, given its content, where the landmark is.
func flipBitAt(landmark []byte) func(path string, content []byte) error {
	return func(path string, content []byte) error {
		at := bytes.Index(content, landmark)
		if at < 0 {
			return errors.New("the bytes to damage are not in " + path)
		}
		content = bytes.Clone(content)
		content[at] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
}

// A cluster of one has nobody to be refilled from.
func TestProcessRefusesADamagedFolder(t *testing.T) {
	t.Parallel()
	n, early := serveAlone(t)
	churn := &ledger{valueSize: mebibyte, keys: 2}
	eventually(t, "the log builds on a snapshot", func() bool {
		succeeds(t, churn.write(t, n.resp, 1))
		return n.hasSnapshotOf(t, mebibyte)
	})
	// Damage to the last record would pass for a write that a crash cut short.
	late := &ledger{valueSize: 200}
	succeeds(t, late.write(t, n.resp, 50))
	n.kill()

	logs, _ := n.files(t, segmentFiles)
	snapshots, _ := n.files(t, snapshotFiles)
	log, snapshot := logs[len(logs)-1], snapshots[0]
	identity, layout := filepath.Join(n.dir, "identity"), filepath.Join(n.dir, "map")
	halve := func(path string, content []byte) error { return os.Truncate(path, int64(len(content)/2)) }
	remove := func(path string, _ []byte) error { return os.Remove(path) }
	for _, test := range []struct {
		name, path string
		damage     func(path string, content []byte) error
		word       string
	}{
		{"a bit of the log", log, flipBitAt(late.value(40)), "damaged"},
		{"a missing log file", log, remove, "damaged"},
		{"a bit of the snapshot", snapshot, flipBitAt(early.value(25)), "damaged"},
		{"half a snapshot", snapshot, halve, "damaged"},
		{"a missing snapshot", snapshot, remove, "damaged"},
		{"a bit of the map", layout, flipBitAt([]byte(n.peer)), "damaged"},
		{"a missing map", layout, remove, "damaged"},
		{"a bit of the identity", identity, flipBitAt([]byte("store")), "damaged"},
		{"a missing identity", identity, remove, "has lost"},
	} {
		t.Run(test.name, func(t *testing.T) {
			content, err := os.ReadFile(test.path)
			succeeds(t, err)
			defer func() { succeeds(t, os.WriteFile(test.path, content, 0o600)) }()
			succeeds(t, test.damage(test.path, content))
			name := filepath.Base(test.path)
			before := fingerprints(t, n.dir)[name]
			named := name
			if test.name == "a missing snapshot" { // only the file itself knew where it began
				named = strings.Replace(name, "-0-", "-*-", 1)
			}
			launch(t, patchouliCommand(t, n.args()...)).failsWith(t, 1, test.word, named)
			if fingerprints(t, n.dir)[name] != before {
				t.Error("the node did not leave the damaged file as it was")
			}
		})
	}

	// Every file is whole again, so the failed starts must have cost nothing.
	n.start(t)
	for _, data := range []*ledger{early, churn, late} {
		data.audit(t, n.resp)
	}
}

func TestProcessStopsOnAFullDisk(t *testing.T) {
	t.Parallel()
	n := planCluster(t, "a")[0]
	// A limit of 2 or 4 MiB on any file, by the shell's size of a block.
	cmd := patchouliCommand(t, n.args()...)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 4096 && exec "$@"`, "sh"}, cmd.Args...)
	n.process = launch(t, cmd)
	n.awaitReady(t)

	data := &ledger{valueSize: 10_000}
	err := data.write(t, n.resp, 1000)
	if err == nil || data.acknowledged < 100 {
		t.Fatalf("%d writes were acknowledged, and then: %v", data.acknowledged, err)
	}
	if !strings.HasPrefix(err.Error(), "UNCERTAIN ") {
		t.Errorf("the write that met the full disk got %q", err)
	}
	n.failsWith(t, 1, "node a stopped", "file too large")

	n.start(t)
	succeeds(t, data.write(t, n.resp, 10))
	data.audit(t, n.resp)
}

package osfs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func mustOpen(t *testing.T, path string) *Dir {
	t.Helper()
	dir, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	return dir
}

func TestLockIsExclusiveUntilClose(t *testing.T) {
	path := t.TempDir()
	first := mustOpen(t, path)
	for range 2 { // a failed attempt must not release the lock
		if _, err := Open(path); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), filepath.Base(path)) {
			t.Fatalf("second Open: %v", err)
		}
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	mustOpen(t, path)
}

func TestOpenCreatesPrivateFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	dir := mustOpen(t, filepath.Join("a", "b"))
	t.Chdir(t.TempDir())
	for _, path := range []string{dir.Path("."), dir.Path("..")} {
		info, err := os.Stat(path)
		if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestOpenRefusesWhatIsNoFolder(t *testing.T) {
	file := mustOpen(t, t.TempDir()).Path(lockName)
	for _, path := range []string{"", file, filepath.Join(file, "below")} {
		if _, err := Open(path); err == nil {
			t.Errorf("opened %q", path)
		}
	}
}

func TestListOmitsFolders(t *testing.T) {
	dir := mustOpen(t, t.TempDir())
	mustOpen(t, dir.Path("lost+found"))
	if names, err := dir.List(); err != nil || len(names) > 0 {
		t.Fatalf("List: %q, %v", names, err)
	}
}

package osfs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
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

func TestCloseLeavesTheFolderAsItWasFound(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed")
	}
	for _, name := range []string{"thesis.txt", lockName} {
		path := t.TempDir()
		if err := os.WriteFile(filepath.Join(path, name), nil, fileMode); err != nil {
			t.Fatal(err)
		}
		if err := mustOpen(t, path).Close(); err != nil {
			t.Fatal(err)
		}
		if entries, err := os.ReadDir(path); err != nil || len(entries) != 1 || entries[0].Name() != name {
			t.Errorf("a folder with %s now has %v, %v", name, entries, err)
		}
	}
}

func TestSecondCloseSparesTheNextHolder(t *testing.T) {
	path := t.TempDir()
	first := mustOpen(t, path)
	first.Close()
	mustOpen(t, path)
	first.Close()
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Fatalf("third Open: %v", err)
	}
}

func TestLockIsExclusiveWhileItsFileComesAndGoes(t *testing.T) {
	for range 100 { // a race can leave the file for good, so begin afresh
		path := t.TempDir()
		var holders atomic.Int32
		var racers sync.WaitGroup
		for range 4 {
			racers.Go(func() {
				for range 50 {
					dir, err := Open(path)
					if errors.Is(err, ErrLocked) {
						continue
					} else if err != nil {
						t.Error(err)
						return
					}
					if holders.Add(1) > 1 {
						t.Error("two hold the lock")
					}
					runtime.Gosched()
					holders.Add(-1)
					dir.Close()
				}
			})
		}
		racers.Wait()
	}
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

package dump

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// makeDir is os.MkdirAll, private and durable.
func makeDir(dir string) error {
	var parents []string // of the folders that are missing
	for dir := filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(dir))
	}
	err := os.MkdirAll(dir, 0o700)
	for _, parent := range parents {
		err = cmp.Or(err, syncDir(parent))
	}
	return err
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// renameNew fails with fs.ErrExist if the name is taken.
func renameNew(from, to string) error {
	if os.Link(from, to) == nil {
		return os.Remove(from)
	}
	// The disk may have no hard links, and then this is the best that can be done.
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return os.Rename(from, to)
}

// Package osfs is a vfs.FS on a real folder, locked against other users.
package osfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const (
	lockName = "lock"
	dirMode  = 0o700
	fileMode = 0o600
)

// ErrLocked reports a folder that is already open, in this process or another.
var ErrLocked = errors.New("in use by another node")

// Dir is a locked folder. It is safe for concurrent use.
type Dir struct {
	path string
	lock *flock.Flock
	// madeLock is false if the lock file was there before, and so may be a stranger's.
	madeLock bool
}

var _ vfs.FS = (*Dir)(nil)

// Open locks a folder, first creating it and its parents if need be.
func Open(dir string) (*Dir, error) {
	if dir == "" {
		return nil, errors.New("the data folder has no name")
	}
	// The host program may change its working directory later.
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := MakeDir(path); err != nil {
		return nil, fmt.Errorf("create data folder %q: %w", path, err)
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetPermissions(fileMode))
	_, err = os.Lstat(lock.Path())
	d := &Dir{path: path, lock: lock, madeLock: errors.Is(err, fs.ErrNotExist)}
	if _, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock data folder %q: %w", path, err)
	}
	if !d.holdsLock() {
		return nil, errors.Join(fmt.Errorf("data folder %q is %w", path, ErrLocked), lock.Unlock())
	}
	return d, nil
}

// holdsLock also checks that the locked file still has its name: its last holder
// may have removed it between our opening and our locking it.
func (d *Dir) holdsLock() bool {
	if !d.lock.Locked() {
		return false
	}
	held, heldErr := d.lock.Stat()
	named, namedErr := os.Stat(d.lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// MakeDir is os.MkdirAll, with each new name made durable.
func MakeDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return errors.New("not a folder")
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := MakeDir(parent); err != nil {
		return err
	}
	// Nodes that start together race to create a common parent.
	if err := os.Mkdir(path, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder opened for reading cannot be flushed there
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close unlocks the folder. It removes the lock file if Open made it, so that a
// folder which the caller refuses is left as it was found.
func (d *Dir) Close() error {
	if d.madeLock && d.holdsLock() {
		_ = os.Remove(d.lock.Path()) // Windows refuses, and the file does no harm
	}
	return d.lock.Unlock()
}

// Path returns the absolute path of a file in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Create implements vfs.FS.
func (d *Dir) Create(name string) (vfs.File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }

// Open implements vfs.FS.
func (d *Dir) Open(name string) (vfs.File, error) { return d.open(name, 0) }

func (d *Dir) open(name string, flags int) (vfs.File, error) {
	f, err := os.OpenFile(d.Path(name), os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

// Rename implements vfs.FS.
func (d *Dir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

// Remove implements vfs.FS.
func (d *Dir) Remove(name string) error { return os.Remove(d.Path(name)) }

// List implements vfs.FS. It omits the lock file, and folders such as the
// lost+found of a volume's root.
func (d *Dir) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name() != lockName {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// SyncDir implements vfs.FS.
func (d *Dir) SyncDir() error { return SyncDir(d.path) }

type file struct{ *os.File }

func (f file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

package osfs

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync uses fdatasync, which spares a journal commit when only the file's times
// have changed. Other systems keep os.File.Sync, which is F_FULLFSYNC on macOS.
func (f file) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

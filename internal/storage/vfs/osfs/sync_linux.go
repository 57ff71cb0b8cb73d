package osfs

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync uses fdatasync, which spares a journal commit when only the file's times
// have changed. Other systems keep os.File.Sync, which is F_FULLFSYNC on macOS.
func (f file) Sync() error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) { err = fdatasync(int(fd)) }) != nil {
		err = fs.ErrClosed
	}
	if err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

func fdatasync(fd int) error {
	for {
		if err := syscall.Fdatasync(fd); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

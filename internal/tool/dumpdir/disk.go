package dumpdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
)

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

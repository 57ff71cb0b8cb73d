// Package vfs is the disk as the storage code sees it: one flat folder of
// files. Package osfs puts it on a real folder, package simdisk in memory.
//
// Nothing is durable until it is synced. File.Sync covers a file's bytes and
// size, FS.SyncDir covers its name, and neither implies the other. A power cut
// keeps any subset of what is unsynced. After a failed Sync the bytes may still
// be readable, but no later Sync stores them unless they are written again.
package vfs

import (
	"errors"
	"fmt"
	"io"
)

// ErrDamaged is wrapped by errors that mean stored data is corrupt or missing.
// An I/O error or an unknown format version is not damage.
var ErrDamaged = errors.New("stored data is damaged")

// TempSuffix ends the name of a file that is being written aside.
const TempSuffix = ".tmp"

// FS is a folder. An operation on an absent file fails with fs.ErrNotExist.
// Close a file before renaming, replacing or removing it.
type FS interface {
	// Create opens an empty file, truncating any that has the name.
	Create(name string) (File, error)
	// Open opens a file for reading and writing.
	Open(name string) (File, error)
	// Rename moves a file atomically, replacing any that has the new name.
	Rename(from, to string) error
	Remove(name string) error
	// List returns the names of the files, sorted.
	List() ([]string, error)
	// SyncDir makes earlier creations, renames and removals durable.
	SyncDir() error
}

// File is an open file. Bytes that were never written read as zeros.
type File interface {
	io.ReaderAt
	io.WriterAt
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes earlier writes and changes of size durable.
	Sync() error
	Close() error
}

// ReadFile returns all of a file.
func ReadFile(fs FS, name string) ([]byte, error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if n, err := file.ReadAt(data, 0); n < len(data) || err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// ReplaceFile durably gives a file new contents. After a crash or an error the
// file is whole, either old or new, and name+TempSuffix may be left over.
func ReplaceFile(fs FS, name string, data []byte) error {
	file, err := fs.Create(name + TempSuffix)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := fs.Rename(name+TempSuffix, name); err != nil {
		return err
	}
	return fs.SyncDir()
}

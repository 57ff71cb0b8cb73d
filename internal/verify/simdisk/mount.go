package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// Op is a kind of disk operation. Closing a file is not one: it never waits.
type Op uint8

// One for each method of vfs.FS and vfs.File.
const (
	OpRead Op = iota
	OpWrite
	OpSync
	OpSyncDir
	OpCreate
	OpRename
	OpRemove
	OpOpen
	OpList
	OpSize
	OpTruncate
)

var opNames = [...]string{
	OpRead: "read", OpWrite: "write", OpSync: "sync", OpSyncDir: "syncdir",
	OpCreate: "create", OpRename: "rename", OpRemove: "remove", OpOpen: "open",
	OpList: "list", OpSize: "size", OpTruncate: "truncate",
}

func (op Op) String() string { return opNames[op] }

// ErrCrashed is the error of a mount or file from before a Kill or PowerCut.
var ErrCrashed = errors.New("the process has crashed")

// Mount returns one boot's view of the disk.
//
// Unless it is nil, before is called ahead of every operation, and may block.
// If it returns an error the operation fails with it and has no effect, except
// that a write may have stored a prefix, and that a sync gives up on the file's
// dirty sectors: as on Linux, they stay readable until the next power cut, but
// no later sync stores them. After a crash it is no longer called.
func (d *Disk) Mount(before func(Op) error) vfs.FS {
	return &mount{disk: d, boot: d.boot, before: before}
}

type mount struct {
	disk   *Disk
	boot   int
	before func(Op) error
}

func (m *mount) alive() bool { return m.boot == m.disk.boot }

func (m *mount) begin(op Op, name string) error {
	var err error
	if m.alive() && m.before != nil {
		err = m.before(op)
	}
	if !m.alive() { // the crash may have come while the hook blocked
		err = ErrCrashed
	}
	if err != nil {
		return failure(op, name, err)
	}
	return nil
}

func failure(op Op, name string, err error) error {
	return &fs.PathError{Op: op.String(), Path: name, Err: err}
}

// find begins an operation on a file that must exist.
func (m *mount) find(op Op, name string) (*inode, error) {
	if err := m.begin(op, name); err != nil {
		return nil, err
	}
	node := m.disk.visible[name]
	if node == nil {
		return nil, failure(op, name, fs.ErrNotExist)
	}
	return node, nil
}

func (m *mount) Create(name string) (vfs.File, error) {
	if err := m.begin(OpCreate, name); err != nil {
		return nil, err
	}
	node := m.disk.visible[name]
	if node == nil {
		node = &inode{}
		m.disk.changeName(nameChange{node, name})
	}
	node.resize(0)
	return &file{mount: m, name: name, node: node}, nil
}

func (m *mount) Open(name string) (vfs.File, error) {
	node, err := m.find(OpOpen, name)
	if err != nil {
		return nil, err
	}
	return &file{mount: m, name: name, node: node}, nil
}

func (m *mount) Rename(from, to string) error {
	node, err := m.find(OpRename, from)
	if err == nil {
		m.disk.changeName(nameChange{node, to})
	}
	return err
}

func (m *mount) Remove(name string) error {
	node, err := m.find(OpRemove, name)
	if err == nil {
		m.disk.changeName(nameChange{node: node})
	}
	return err
}

func (m *mount) List() ([]string, error) {
	if err := m.begin(OpList, "."); err != nil {
		return nil, err
	}
	return m.disk.visible.names(), nil
}

func (m *mount) SyncDir() error {
	err := m.begin(OpSyncDir, ".")
	if err == nil {
		m.disk.settleNames(always)
	}
	return err
}

type file struct {
	mount  *mount
	name   string
	node   *inode
	closed bool
}

func (f *file) usable() bool { return !f.closed && f.mount.alive() }

func (f *file) begin(op Op) error {
	if f.closed {
		return failure(op, f.name, fs.ErrClosed)
	}
	return f.mount.begin(op, f.name)
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.begin(OpRead); err != nil {
		return 0, err
	}
	n := copy(p, f.node.visible[min(offset, f.node.size()):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	disk := f.mount.disk
	err := f.begin(OpWrite)
	if !f.usable() {
		return 0, err
	}
	if err != nil && len(p) > 0 {
		p = p[:disk.rng.IntN(len(p))]
	}
	end := offset + int64(len(p))
	if limit := disk.reachable(f.node, end); limit < end {
		p = p[:max(0, limit-offset)]
		if err == nil {
			err = failure(OpWrite, f.name, syscall.ENOSPC)
		}
	}
	f.node.write(p, offset)
	return len(p), err
}

func (f *file) Size() (int64, error) {
	if err := f.begin(OpSize); err != nil {
		return 0, err
	}
	return f.node.size(), nil
}

func (f *file) Truncate(size int64) error {
	if err := f.begin(OpTruncate); err != nil {
		return err
	}
	if f.mount.disk.reachable(f.node, size) < size {
		return failure(OpTruncate, f.name, syscall.ENOSPC)
	}
	f.node.resize(size)
	return nil
}

func (f *file) Sync() error {
	err := f.begin(OpSync)
	if err == nil {
		f.node.settle(always)
	} else if f.usable() {
		f.node.forgetDirty()
	}
	return err
}

func (f *file) Close() error {
	closed := f.closed
	f.closed = true
	switch {
	case closed:
		return fs.ErrClosed
	case !f.mount.alive():
		return ErrCrashed
	}
	return nil
}

// Package bolt keeps snapshots in bbolt files.
//
// A file has one bucket. Each value is cut into chunks, because bbolt holds and
// rewrites a leaf of up to four values whole, however large they are. A checksum
// of the whole file follows bbolt's last page.
//
// bbolt is asked where the chunks lie when a file is opened, and they are then read
// with system calls. A goroutine that waits for a page of bbolt's memory map would
// keep its processor from all others, and hold up the garbage collector too.
package bolt

import (
	"encoding/binary"
	"path/filepath"
	"sync"
	"time"
)

const (
	fileMode = 0o600
	// blockSize weighs the bytes that a cold read checks in each file against the index in memory.
	blockSize    = 8 << 10
	chunkKeySize = 12
	// lockTimeout is only a backstop: the folder's lock keeps others away.
	lockTimeout = time.Second
)

var bucketName = []byte("snapshot")

// A Folder is a snapshot.Engine for the files in one folder.
type Folder struct {
	dir  string
	open sync.Map // of *reader, as a set
}

// Engine returns the engine for the files in a folder.
func Engine(dir string) *Folder { return &Folder{dir: dir} }

// BlockSize implements snapshot.Engine.
func (*Folder) BlockSize() int { return blockSize }

// CloseFiles closes the files that are still open for reading. A node that stops
// drops its jobs and views wherever they are, so only the engine knows them all.
func (e *Folder) CloseFiles() {
	for r := range e.open.Range {
		_ = r.(*reader).Close() // nothing was written
	}
}

func (e *Folder) path(name string) string { return filepath.Join(e.dir, name) }

func chunkKey(key uint64, chunk uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, chunkKeySize), key), chunk)
}

// Package bolt keeps snapshots in bbolt files.
//
// A file has one bucket. Each value is cut into chunks, because bbolt holds and
// rewrites a leaf of up to four values whole, however large they are. A checksum
// of the whole file follows bbolt's last page.
package bolt

import (
	"encoding/binary"
	"path/filepath"
	"time"

	"github.com/patchouli/patchouli/internal/snapshot"
)

const (
	fileMode = 0o600
	// lockTimeout is only a backstop: the folder's lock keeps others away.
	lockTimeout = time.Second
)

var bucketName = []byte("snapshot")

// Engine returns the engine for the files in a folder.
func Engine(dir string) snapshot.Engine { return engine{dir} }

type engine struct{ dir string }

func (e engine) path(name string) string { return filepath.Join(e.dir, name) }

func keyPrefix(key uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 12), key) }

func chunkKey(key uint64, chunk uint32) []byte {
	return binary.BigEndian.AppendUint32(keyPrefix(key), chunk)
}

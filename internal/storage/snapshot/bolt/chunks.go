package bolt

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"slices"
	"unsafe"

	"go.etcd.io/bbolt"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// A chunk says where in its file a part of a value lies.
type chunk struct {
	key   uint64
	start int64
	size  int
}

// chunks are those of one file, in the order of their keys and numbers.
type chunks []chunk

func (all chunks) of(key uint64) chunks {
	from, _ := slices.BinarySearchFunc(all, key, func(c chunk, key uint64) int { return cmp.Compare(c.key, key) })
	to := from
	for to < len(all) && all[to].key == key {
		to++
	}
	return all[from:to]
}

// locateChunks relies on bbolt's values being slices of its map of the whole file.
// Were one not, it would fail the store's checksums.
func locateChunks(path string) (found chunks, err error) {
	// The file can be cut short or become unreadable after its trailer was checked.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: bbolt: %v", vfs.ErrDamaged, cause)
		}
	}()
	db, err := bbolt.Open(path, fileMode, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	// Close is not deferred: bbolt begins a transaction under locks that a fault would leave held.
	err = db.View(func(tx *bbolt.Tx) error {
		bucket, mapped := tx.Bucket(bucketName), db.Info().Data
		if bucket == nil {
			return fmt.Errorf("%w: the file has no bucket", vfs.ErrDamaged)
		}
		return bucket.ForEach(func(key, value []byte) error {
			start := uintptr(unsafe.Pointer(unsafe.SliceData(value))) - mapped
			found = append(found, chunk{binary.BigEndian.Uint64(key), int64(start), len(value)})
			return nil
		})
	})
	return found, cmp.Or(err, db.Close())
}

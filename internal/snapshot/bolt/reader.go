package bolt

import (
	"bytes"
	"fmt"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/vfs"
)

// A reader keeps one transaction for its whole life: bbolt begins one under
// locks that a fault would leave held, and then Close would never return.
type reader struct {
	db *bbolt.DB
	tx *bbolt.Tx
}

func (e engine) Open(name string) (snapshot.FileReader, error) {
	path := e.path(name)
	if err := checkTrailer(path); err != nil {
		return nil, err
	}
	r := &reader{}
	err := guard(func() (err error) {
		if r.db, err = bbolt.Open(path, fileMode, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true}); err != nil {
			return err
		}
		if r.tx, err = r.db.Begin(false); err != nil {
			_ = r.db.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Get copies the value, so that no slice of the memory map leaves the guard.
func (r *reader) Get(key uint64) (value []byte, err error) {
	err = guard(func() error {
		bucket := r.tx.Bucket(bucketName)
		if bucket == nil {
			return fmt.Errorf("%w: the file has no bucket", vfs.ErrDamaged)
		}
		var chunks [][]byte
		prefix, cursor := keyPrefix(key), bucket.Cursor()
		for k, chunk := cursor.Seek(prefix); bytes.HasPrefix(k, prefix); k, chunk = cursor.Next() {
			chunks = append(chunks, chunk)
		}
		if len(chunks) > 0 {
			value = bytes.Join(chunks, nil)
		}
		return nil
	})
	return value, err
}

func (r *reader) Close() error {
	return guard(func() error {
		if err := r.tx.Rollback(); err != nil {
			return err
		}
		return r.db.Close()
	})
}

// guard turns a panic into an error, and a fault in the memory map likewise: a
// file can be cut short or become unreadable after its trailer was checked.
func guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: bbolt: %v", vfs.ErrDamaged, cause)
		}
	}()
	return read()
}

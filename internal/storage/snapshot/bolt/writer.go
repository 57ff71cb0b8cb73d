package bolt

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

const (
	chunkSize = 128 << 10
	// batchSize is how much is held in memory, and then written and synced. One
	// sync of gigabytes at the end would hold up the log's for seconds.
	batchSize = 4 << 20
)

type writer struct {
	path   string
	db     *bbolt.DB
	tx     *bbolt.Tx     // nil between batches
	bucket *bbolt.Bucket // of tx
	// pending has the values put in tx, since bbolt keeps their slices until the commit.
	pending []byte
}

// Create implements snapshot.Engine.
func (e *Folder) Create(name string) (snapshot.FileWriter, error) {
	path := e.path(name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// An unfinished file is never read, so the order in which bbolt's pages
	// reach the disk does not matter, and its own syncs can go.
	db, err := bbolt.Open(path, fileMode, &bbolt.Options{Timeout: lockTimeout, NoSync: true, NoGrowSync: true})
	if err != nil {
		return nil, err
	}
	return &writer{path: path, db: db}, nil
}

func (w *writer) Put(key uint64, value []byte) error {
	var number uint32
	for chunk := range slices.Chunk(value, chunkSize) {
		if err := w.begin(); err != nil {
			return err
		}
		if len(w.pending) >= chunkSize { // no small file, so make room for a batch in one step
			w.pending = slices.Grow(w.pending, batchSize+chunkSize-len(w.pending))
		}
		w.pending = append(w.pending, chunk...)
		if err := w.bucket.Put(chunkKey(key, number), w.pending[len(w.pending)-len(chunk):]); err != nil {
			return err
		}
		number++
		if len(w.pending) < batchSize {
			continue
		}
		if err := w.commit(); err != nil {
			return err
		}
		if err := w.db.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) begin() (err error) {
	if w.tx != nil {
		return nil
	}
	if w.tx, err = w.db.Begin(true); err != nil {
		return err
	}
	if w.bucket, err = w.tx.CreateBucketIfNotExists(bucketName); err != nil {
		return err
	}
	w.bucket.FillPercent = 1 // keys ascend, so no page needs room to spare
	return nil
}

func (w *writer) commit() error {
	tx := w.tx
	w.tx, w.bucket, w.pending = nil, nil, w.pending[:0]
	return tx.Commit()
}

func (w *writer) Finish() error {
	if err := w.begin(); err != nil {
		return err
	}
	if err := w.commit(); err != nil {
		return err
	}
	// This descriptor is the one that is sure to hear of a failed write-back.
	if err := w.db.Sync(); err != nil {
		return err
	}
	if err := w.db.Close(); err != nil {
		return err
	}
	return appendTrailer(w.path)
}

func (w *writer) Close() error {
	var err error
	if w.tx != nil {
		err = w.tx.Rollback()
		w.tx = nil
	}
	return errors.Join(err, w.db.Close())
}

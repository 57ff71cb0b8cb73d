package snapshot

import (
	"errors"
	"fmt"
)

var errEnded = errors.New("the snapshot's writer has ended")

// A Writer writes one file, whose keys must strictly ascend. It keeps no reference
// to what it is given. An error ends it as Abort does, and is the answer to every later call.
type Writer struct {
	packer // whose file is nil once closed
	store  *Store
	err    error // set once the writer has ended
}

// Create starts a file. No other Writer of that ID may be open.
func (s *Store) Create(id ID) (*Writer, error) {
	w := &Writer{store: s, packer: packer{header: header{id: id}, blockSize: s.engine.BlockSize()}}
	if id.After >= id.Index {
		return nil, fmt.Errorf("write snapshot %s: it covers no entry", id.fileName())
	}
	file, err := s.engine.Create(id.tempName())
	if err != nil {
		return nil, w.fail(err)
	}
	w.file = file
	return w, nil
}

// Put adds a row.
func (w *Writer) Put(key, value []byte) error { return w.add(row{key: key, value: value}) }

// Delete adds a tombstone, unless the file is the first of its chain and so has nothing to hide.
func (w *Writer) Delete(key []byte) error { return w.add(row{key: key, tombstone: true}) }

func (w *Writer) add(r row) error {
	if w.err != nil || r.tombstone && w.id.After == 0 {
		return w.err
	}
	if err := w.packer.add(r); err != nil {
		return w.fail(err)
	}
	return nil
}

// Append adds the rows of a block. It checks them, since they may come from another node.
func (w *Writer) Append(block Block) error {
	err := block.Rows(w.Put)
	if len(block) == 0 {
		err = errors.New("a block has no rows")
	}
	if err != nil && w.err == nil {
		return w.fail(err)
	}
	return w.err
}

// Commit makes the file durable, in place of any with its ID. After an
// error the file is either absent or whole.
func (w *Writer) Commit(meta []byte) error {
	if w.err != nil {
		return w.err
	}
	if err := w.commit(meta); err != nil {
		return w.fail(err)
	}
	w.err = errEnded
	return nil
}

func (w *Writer) commit(meta []byte) error {
	if err := w.finish(meta); err != nil {
		return err
	}
	if err := w.closeFile(); err != nil {
		return err
	}
	if err := w.store.fs.Rename(w.id.tempName(), w.id.fileName()); err != nil {
		return err
	}
	return w.store.fs.SyncDir()
}

// Abort discards what was written. It does nothing once the writer has ended.
func (w *Writer) Abort() {
	if w.err == nil {
		w.err = errEnded
		w.discard()
	}
}

func (w *Writer) fail(err error) error {
	w.err = fmt.Errorf("write snapshot %s: %w", w.id.fileName(), err)
	w.discard()
	return w.err
}

// discard ignores errors: Prune removes what it cannot.
func (w *Writer) discard() {
	if w.file != nil {
		_ = w.closeFile()
	}
	_ = w.store.fs.Remove(w.id.tempName())
}

func (w *Writer) closeFile() error {
	file := w.file
	w.file = nil
	return file.Close()
}

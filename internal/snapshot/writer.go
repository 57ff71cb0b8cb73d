package snapshot

import (
	"bytes"
	"errors"
	"fmt"
)

var errEnded = errors.New("the snapshot's writer has ended")

// A Writer writes one snapshot. An error ends it as Abort does, and is the
// answer to every later call.
type Writer struct {
	store   *Store
	id      ID
	file    FileWriter // nil once closed
	blocks  uint64
	lastKey []byte
	err     error // set once the writer has ended
}

// Create starts a snapshot. No other Writer of that ID may be open.
func (s *Store) Create(id ID) (*Writer, error) {
	w := &Writer{store: s, id: id}
	file, err := s.engine.Create(id.tempName())
	if err != nil {
		return nil, w.fail(err)
	}
	w.file = file
	return w, nil
}

// Append adds a block, whose keys must follow those before it. It checks every
// row, since the block may come from another node, and keeps no reference to it.
func (w *Writer) Append(block Block) error {
	if w.err != nil {
		return w.err
	}
	if err := w.append(block); err != nil {
		return w.fail(err)
	}
	return nil
}

func (w *Writer) append(block Block) error {
	if len(block) == 0 {
		return errors.New("a block has no rows")
	}
	var lastKey []byte
	if err := block.Rows(func(key, _ []byte) error { lastKey = key; return nil }); err != nil {
		return err
	}
	if w.blocks > 0 && bytes.Compare(block.firstKey(), w.lastKey) <= 0 {
		return errOrder
	}
	number := w.blocks
	w.blocks++
	w.lastKey = append(w.lastKey[:0], lastKey...)
	if err := w.file.Put(indexKeys+number, indexEntry(number, block)); err != nil {
		return err
	}
	return w.file.Put(blockKeys+number, block)
}

// Commit makes the snapshot durable, in place of any with its ID. After an
// error the snapshot is either absent or whole.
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
	if err := w.file.Put(headerKey, header{id: w.id, blocks: w.blocks, meta: meta}.encode()); err != nil {
		return err
	}
	if err := w.file.Finish(); err != nil {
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

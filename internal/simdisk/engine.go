package simdisk

import (
	"bytes"
	"fmt"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/snapshot"
	"github.com/patchouli/patchouli/internal/vfs"
)

// Engine stands in for bbolt, which cannot run on a vfs.FS. Its files are plain
// lists of keys and values, with no checksums, and are read whole.
func Engine(fs vfs.FS) snapshot.Engine { return engine{fs} }

type engine struct{ fs vfs.FS }

func (e engine) Create(name string) (snapshot.FileWriter, error) {
	file, err := e.fs.Create(name)
	if err != nil {
		return nil, err
	}
	return &listWriter{file: file}, nil
}

func (e engine) Open(name string) (snapshot.FileReader, error) {
	data, err := vfs.ReadFile(e.fs, name)
	if err != nil {
		return nil, err
	}
	values := listReader{}
	r := codec.NewReader(data)
	for r.Len() > 0 {
		key := r.Uvarint()
		values[key] = r.Bytes()
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", vfs.ErrDamaged, err)
	}
	return values, nil
}

type listWriter struct {
	file vfs.File
	size int64
}

func (w *listWriter) Put(key uint64, value []byte) error {
	n, err := w.file.WriteAt(codec.AppendBytes(codec.AppendUvarints(nil, key), value), w.size)
	w.size += int64(n)
	return err
}

func (w *listWriter) Finish() error { return w.file.Sync() }

func (w *listWriter) Close() error { return w.file.Close() }

type listReader map[uint64][]byte

func (r listReader) Get(key uint64) ([]byte, error) { return bytes.Clone(r[key]), nil }

func (listReader) Close() error { return nil }

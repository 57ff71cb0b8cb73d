package simdisk

import (
	"errors"
	"fmt"
	"io"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// Engine stands in for bbolt, which cannot run on a vfs.FS. Its files are plain
// lists of keys and values, with no checksums. Its blocks are tiny, so that small states have many.
func Engine(fs vfs.FS) snapshot.Engine { return engine{fs} }

type engine struct{ fs vfs.FS }

func (e engine) Create(name string) (snapshot.FileWriter, error) {
	file, err := e.fs.Create(name)
	if err != nil {
		return nil, err
	}
	return &listWriter{file: file}, nil
}

func (engine) BlockSize() int { return 256 }

func (e engine) Open(name string) (snapshot.FileReader, error) {
	data, err := vfs.ReadFile(e.fs, name)
	if err != nil {
		return nil, err
	}
	values := map[uint64]place{}
	r := codec.NewReader(data)
	for r.Len() > 0 {
		key, size := r.Uvarint(), len(r.Bytes())
		values[key] = place{len(data) - r.Len() - size, size}
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", vfs.ErrDamaged, err)
	}
	file, err := e.fs.Open(name)
	if err != nil {
		return nil, err
	}
	return listReader{file, values}, nil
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

type place struct{ start, size int }

// A listReader goes to the disk for each read, so that each can be slow or fail.
type listReader struct {
	file   vfs.File
	values map[uint64]place
}

func (r listReader) Size(key uint64) int { return r.values[key].size }

func (r listReader) Read(key uint64, offset, size int) ([]byte, error) {
	value, data := r.values[key], make([]byte, size)
	_, err := r.file.ReadAt(data, int64(value.start+offset))
	if errors.Is(err, io.EOF) || err == nil && offset+size > value.size {
		return nil, fmt.Errorf("%w: value %#x is missing or cut short", vfs.ErrDamaged, key)
	}
	return data, err
}

// Recycle spoils the data, which shows up whoever has kept a part of it.
func (listReader) Recycle(data []byte) { clear(data) }

func (r listReader) Close() error { return r.file.Close() }

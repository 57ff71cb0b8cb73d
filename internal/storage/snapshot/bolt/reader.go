package bolt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/patchouli/patchouli/internal/storage/snapshot"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// A buffer fits any read of ordinary blocks. Without their reuse, each cold row
// would cost the garbage collector many times its size.
type buffer [4 * blockSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

type reader struct {
	folder *Folder
	file   *os.File
	chunks chunks
}

// Open implements snapshot.Engine.
func (e *Folder) Open(name string) (snapshot.FileReader, error) {
	file, err := os.Open(e.path(name))
	if err != nil {
		return nil, err
	}
	r := &reader{folder: e, file: file}
	if err = checkTrailer(file); err == nil {
		r.chunks, err = locateChunks(file.Name())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	e.open.Store(r, nil)
	return r, nil
}

func (r *reader) Size(key uint64) (size int) {
	for _, c := range r.chunks.of(key) {
		size += c.size
	}
	return size
}

func (r *reader) Read(key uint64, offset, size int) ([]byte, error) {
	var data []byte
	if size <= len(buffer{}) {
		data = buffers.Get().(*buffer)[:size]
	} else {
		data = make([]byte, size)
	}
	rest := data
	for _, c := range r.chunks.of(key) {
		if n := min(len(rest), c.size-offset); n > 0 {
			if _, err := r.file.ReadAt(rest[:n], c.start+int64(offset)); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			rest = rest[n:]
		}
		offset = max(0, offset-c.size)
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%w: value %#x is missing or cut short", vfs.ErrDamaged, key)
	}
	return data, nil
}

func (*reader) Recycle(data []byte) {
	if cap(data) == len(buffer{}) {
		buffers.Put((*buffer)(data[:cap(data)]))
	}
}

func (r *reader) Close() error {
	r.folder.open.Delete(r)
	return r.file.Close()
}

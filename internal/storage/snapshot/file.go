package snapshot

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// extentMemory is what an open file takes for each extent besides its index: a
// slice, the allocator's rounding, and the engine's notes of where both lie.
const extentMemory = 128

// A File is an open file, with its index in memory.
type File struct {
	header
	store  *Store
	reader FileReader
	index  [][]byte // by extent: the blockInfos
	memory int64
	// holders counts the retained chains that have the file. It belongs to one
	// loop; all else is immutable.
	holders int
}

// Open opens a committed file, for Chain.With. A missing or flawed one is vfs.ErrDamaged.
func (s *Store) Open(id ID) (*File, error) {
	reader, err := s.engine.Open(id.fileName())
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: the file is missing", vfs.ErrDamaged)
	}
	if err != nil {
		return nil, readFailure(id, err)
	}
	f := &File{store: s, reader: reader}
	if err := f.readIndex(id); err != nil {
		f.close()
		return nil, readFailure(id, err)
	}
	return f, nil
}

func readFailure(id ID, err error) error {
	return fmt.Errorf("read snapshot %s: %w", id.fileName(), err)
}

func (f *File) readIndex(id ID) error {
	value, err := unseal(f.reader, headerKey, "the header")
	if err != nil {
		return err
	}
	if f.header, err = decodeHeader(value); err != nil {
		return err
	}
	if f.id != id {
		return fmt.Errorf("%w: the file was written as %s", vfs.ErrDamaged, f.id.fileName())
	}
	f.memory = int64(len(value))
	for extent := range f.extents {
		infos, err := unseal(f.reader, indexKeys+extent, "a part of the index")
		if err != nil {
			return err
		}
		f.index = append(f.index, infos)
		f.memory += int64(len(infos)) + extentMemory
	}
	return nil
}

// ID returns the file's name.
func (f *File) ID() ID { return f.id }

// Bytes returns the size of the file's rows and tombstones.
func (f *File) Bytes() int64 { return f.bytes }

// Discard closes and removes a file that no chain holds. It waits for the disk.
func (f *File) Discard() error {
	f.close()
	return f.store.Remove(f.id)
}

// close has no error to report, since nothing was written.
func (f *File) close() { _ = f.reader.Close() }

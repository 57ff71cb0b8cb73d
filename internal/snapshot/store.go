// Package snapshot stores the state of a replica at one index, as an immutable
// file of sorted rows. docs/storage.md has the format.
//
// A file is written aside and takes its name only once it is whole and synced.
// The log says which snapshot is current: callers name one there only after
// Commit, and remove one only after the log has let go of it.
package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/vfs"
)

const nameFormat = "%d-%d.snap"

// ID names a snapshot.
type ID struct{ Replica, Index uint64 }

func (id ID) fileName() string { return fmt.Sprintf(nameFormat, id.Replica, id.Index) }

func (id ID) tempName() string { return id.fileName() + vfs.TempSuffix }

// parseName is the inverse of ID.fileName.
func parseName(name string) (id ID, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &id.Replica, &id.Index)
	return id, err == nil && id.fileName() == name
}

// Store is the snapshots in a folder. It has no state of its own, so several
// jobs may use it at once on different IDs.
type Store struct {
	fs     vfs.FS
	engine Engine
}

// NewStore returns the store in a folder, which engine must also work in.
func NewStore(fs vfs.FS, engine Engine) *Store { return &Store{fs: fs, engine: engine} }

// Load visits a snapshot's rows in order and returns its metadata. The slices
// are valid only during the visit. A missing or flawed file is vfs.ErrDamaged.
// No flawed row is visited, but sound ones may be before a flaw is found.
func (s *Store) Load(id ID, visit func(key, value []byte) error) (meta []byte, err error) {
	if meta, err = s.load(id, visit); err != nil {
		return nil, fmt.Errorf("load snapshot %s: %w", id.fileName(), err)
	}
	return meta, nil
}

func (s *Store) load(id ID, visit func(key, value []byte) error) ([]byte, error) {
	file, err := s.engine.Open(id.fileName())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the file is missing", vfs.ErrDamaged)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sealed, err := file.Get(headerKey)
	if err != nil {
		return nil, err
	}
	h, err := decodeHeader(sealed)
	if err != nil {
		return nil, err
	}
	if h.id != id {
		return nil, fmt.Errorf("%w: the file was written as %s", vfs.ErrDamaged, h.id.fileName())
	}
	for number := range h.blocks {
		block, err := readBlock(file, number)
		if err != nil {
			return nil, err
		}
		if err := block.Rows(visit); err != nil {
			return nil, err
		}
	}
	return h.meta, nil
}

func readBlock(file FileReader, number uint64) (Block, error) {
	entry, err := file.Get(indexKeys + number)
	if err != nil {
		return nil, err
	}
	block, err := file.Get(blockKeys + number)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(entry, indexEntry(number, block)) {
		return nil, fmt.Errorf("%w: block %d is missing or fails its checksum", vfs.ErrDamaged, number)
	}
	return block, nil
}

// Remove removes a snapshot, if it is there. A crash may bring it back.
func (s *Store) Remove(id ID) error {
	if err := s.fs.Remove(id.fileName()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prune removes every snapshot that is not in keep, and every half-written one.
// It is for start-up: no Writer may be open.
func (s *Store) Prune(keep []ID) error {
	names, err := s.fs.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		final, halfWritten := strings.CutSuffix(name, vfs.TempSuffix)
		if id, ok := parseName(final); ok && (halfWritten || !slices.Contains(keep, id)) {
			if err := s.fs.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Package snapshot stores the state of a replica at one index, as a chain of
// immutable files of sorted rows. docs/storage.md has the format.
//
// The first file of a chain holds a whole state, and each later one what a
// stretch of the log changed in it. A file is written aside and takes its name
// only once it is whole and synced. The log says which index is current: callers
// name one there only after Commit, and remove a file only once the chain to that
// index is complete without it.
package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const nameFormat = "%d-%d-%d.snap"

// ID names a file. It holds what the entries after After, up to and including
// Index, did to a replica's state. With After zero that is the whole state.
type ID struct{ Replica, After, Index uint64 }

func (id ID) fileName() string { return fmt.Sprintf(nameFormat, id.Replica, id.After, id.Index) }

func (id ID) tempName() string { return id.fileName() + vfs.TempSuffix }

// parseName is the inverse of ID.fileName.
func parseName(name string) (id ID, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &id.Replica, &id.After, &id.Index)
	return id, err == nil && id.After < id.Index && id.fileName() == name
}

// Store is the snapshots in a folder. It has no state of its own, so several
// jobs may use it at once on different IDs. All its methods wait for the disk.
type Store struct {
	fs     vfs.FS
	engine Engine
}

// NewStore returns the store in a folder, which engine must also work in.
func NewStore(fs vfs.FS, engine Engine) *Store { return &Store{fs: fs, engine: engine} }

// OpenChain opens a replica's snapshot at an index, and retains it once. A merge
// that was cut short leaves a choice of files, of which it takes the widest. A
// missing or flawed one is vfs.ErrDamaged.
func (s *Store) OpenChain(replica, index uint64) (Chain, error) {
	names, err := s.fs.List()
	if err != nil {
		return nil, err
	}
	widest := map[uint64]ID{} // by Index
	for _, name := range names {
		if id, ok := parseName(name); ok && id.Replica == replica {
			if other, found := widest[id.Index]; !found || id.After < other.After {
				widest[id.Index] = id
			}
		}
	}
	var chain Chain
	for end := index; end > 0; end = widest[end].After {
		id, found := widest[end]
		if !found {
			chain.Close()
			return nil, fmt.Errorf("%w: the snapshot at index %d is missing its file %d-*-%d.snap", vfs.ErrDamaged, index, replica, end)
		}
		file, err := s.Open(id)
		if err != nil {
			chain.Close()
			return nil, err
		}
		chain = append(chain, file)
	}
	slices.Reverse(chain)
	chain.Retain()
	return chain, nil
}

// Remove removes a file that is not open, if it is there. A crash may bring it back.
func (s *Store) Remove(id ID) error {
	if err := s.fs.Remove(id.fileName()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Prune removes every file that is not in keep, and every half-written one.
// It is for start-up: no Writer may be open.
func (s *Store) Prune(keep []ID) error {
	names, err := s.fs.List()
	if err != nil {
		return err
	}
	var spare []string
	for _, name := range names {
		final, halfWritten := strings.CutSuffix(name, vfs.TempSuffix)
		if id, ok := parseName(final); ok && (halfWritten || !slices.Contains(keep, id)) {
			spare = append(spare, name)
		}
	}
	if len(spare) == 0 {
		return nil
	}
	// The last process may have died between naming a merged file and syncing that name.
	if err := s.fs.SyncDir(); err != nil {
		return err
	}
	for _, name := range spare {
		if err := s.fs.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

package founding

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

const (
	identityFile = "identity"
	mapFile      = "map"
	// asideMark follows the name of a file that has been set aside.
	asideMark = ".damaged-"
)

// SaveIdentity durably replaces the identity file.
func (f *Folder) SaveIdentity() error {
	line, err := json.Marshal(f.Identity)
	if err != nil {
		return err
	}
	return writeChecked(f.FS, identityFile, line)
}

// SaveMap durably replaces a folder's copy of the map.
func SaveMap(folder vfs.FS, m *layout.Map) error { return writeChecked(folder, mapFile, m.Append(nil)) }

func readMap(folder vfs.FS) (*layout.Map, error) {
	data, err := readChecked(folder, mapFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the %s file is missing", vfs.ErrDamaged, mapFile)
	}
	if err != nil {
		return nil, err
	}
	return layout.DecodeMap(data)
}

// Replaceable reports whether every group on this node has a majority without it,
// from which the node could be refilled.
func (f *Folder) Replaceable() bool {
	for _, g := range f.Map.Groups {
		// A copy may have had a vote until the group settled.
		id := g.ReplicaOn(f.Identity.Node)
		if needless := g.Settled == g.Epoch && slices.Contains(g.Copies, id); id != 0 && !needless && len(g.Voters) < 3 {
			return false
		}
	}
	return true
}

// MarkDamaged has the next start set the files aside.
func (f *Folder) MarkDamaged() error {
	f.Identity.Damaged = true
	return f.SaveIdentity()
}

// SetAside renames a damaged folder's files, for an operator to look at or delete,
// and makes it a new store. If that is cut short, the next start finishes it.
func (f *Folder) SetAside(newStore uint64) error {
	if err := f.MarkDamaged(); err != nil {
		return err
	}
	names, err := f.FS.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, identityFile) && !isBystander(name) {
			if err := f.FS.Rename(name, fmt.Sprintf("%s%s%016x", name, asideMark, f.Identity.Store)); err != nil {
				return err
			}
		}
	}
	if err := f.FS.SyncDir(); err != nil {
		return err
	}
	id := &f.Identity
	f.Decree, f.Charter = nil, nil
	f.Map, id.Store, id.Node, id.Damaged, id.Rejoining = nil, newStore, 0, false, true
	return f.SaveIdentity()
}

// A checked file ends with a line that holds the hash of all before it.
func checksumLine(data []byte) []byte { return fmt.Appendf(nil, "\n%016x\n", xxhash.Sum64(data)) }

func writeChecked(folder vfs.FS, name string, data []byte) error {
	return vfs.ReplaceFile(folder, name, append(data, checksumLine(data)...))
}

func readChecked(folder vfs.FS, name string) ([]byte, error) {
	content, err := vfs.ReadFile(folder, name)
	if err != nil {
		return nil, err
	}
	data := content[:max(0, len(content)-len(checksumLine(nil)))]
	if !bytes.Equal(content[len(data):], checksumLine(data)) {
		return nil, fmt.Errorf("%w: the %s file fails its checksum", vfs.ErrDamaged, name)
	}
	return data, nil
}

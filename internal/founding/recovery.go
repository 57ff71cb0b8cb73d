package founding

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/patchouli/patchouli/internal/layout"
	"github.com/patchouli/patchouli/internal/vfs"
)

// The files of package recovery, which gives the first two their contents.
const (
	decreeFile  = "decree"
	charterFile = "charter"
	fenceFile   = "fenced"
)

// ErrFenced means that the cluster has been recovered without this data folder.
var ErrFenced = errors.New("this node's cluster has been recovered without it, so it must never serve again; " +
	"its files are kept, and to add the machine again, start it with an empty data folder")

// SaveDecree durably halts a folder for a recovery.
func SaveDecree(folder vfs.FS, decree []byte) error { return writeChecked(folder, decreeFile, decree) }

// SaveCharter durably records what a recovery has decided.
func SaveCharter(folder vfs.FS, charter []byte) error {
	return writeChecked(folder, charterFile, charter)
}

// Fence has every later start refuse the folder.
func Fence(folder vfs.FS) error {
	return vfs.ReplaceFile(folder, fenceFile, []byte(ErrFenced.Error()+"\n"))
}

func requireUnfenced(folder vfs.FS) error {
	names, err := folder.List()
	if slices.Contains(names, fenceFile) {
		return ErrFenced
	}
	return err
}

func (f *Folder) readRecovery() (err error) {
	if f.Decree, err = readOptional(f.FS, decreeFile); err == nil {
		f.Charter, err = readOptional(f.FS, charterFile)
	}
	return err
}

func readOptional(folder vfs.FS, name string) ([]byte, error) {
	data, err := readChecked(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Beware takes word from a recovered cluster that it had a member at this node's address.
// If that is the cluster in the node's flags, the node joins it, and founds none.
func (p *Protocol) Beware(addr string, founders []string) {
	if !p.adopted && (p.Plan.Join != "" || p.Plan.isOf(founders)) {
		p.warned = true
		p.meet(addr)
	}
}

// isSuperseded reports whether a map is from an old member, whose cluster has been recovered.
func (p *Protocol) isSuperseded(m *layout.Map) bool {
	return p.seen != nil && slices.Contains(p.seen.Lineage.Predecessors, m.Cluster)
}

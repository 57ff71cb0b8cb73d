package founding

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/storage/vfs"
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

// A Warning is word from a recovered cluster that it had a member at this node's address.
type Warning struct {
	// Addr is the sender's. Founders and Outcasts are those of its map.
	Addr               string
	Founders, Outcasts []string
}

// Beware has the node join the cluster that warns it, and found none, if that is the one
// in its flags. The address may since have been given to a node of another.
func (p *Protocol) Beware(w Warning) {
	if !p.adopted && (p.Plan.Join != "" && slices.Contains(w.Outcasts, p.Plan.Join) || p.Plan.isOf(w.Founders)) {
		p.warned = true
		p.meet(w.Addr)
	}
}

// isSuperseded reports whether a map is from an old member, whose cluster has been recovered.
func (p *Protocol) isSuperseded(m *layout.Map) bool {
	return p.seen != nil && slices.Contains(p.seen.Lineage.Predecessors, m.Cluster)
}

// Package founding decides which cluster a data folder belongs to.
//
// A folder gets a random store ID when it is first used, and is in a cluster once it
// has seen a map with that ID in it. The first map is made by the first-named
// founder, once every other has told it that it knows of no cluster. Any other folder
// asks the controller for a place. A wiped node comes back with a new store ID, so it
// joins as a new node, and can neither vote as its old self nor help found a second
// cluster over the first.
package founding

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// folderFormat is the version of everything in a data folder.
const folderFormat = 1

// A Plan is what a node was told at its start.
type Plan struct {
	Name, Zone, Pool string
	// Capacity is how many bytes of data the node may be given. Zero means any number.
	Capacity int64
	// Level is that of the release that runs.
	Level layout.Level
	// Addr is where the others reach the node; empty if it has no port.
	Addr string
	// Router says that the node is to hold no data.
	Router bool
	// Founders includes this node, and the first one founds. A node that has none
	// joins through the address Join.
	Founders []Founder
	Join     string
	// Idle makes a node wait to be deployed instead. Join, if set, then leads to the pool.
	Idle bool
	// Machine names the kind of state machine, which a folder keeps for good.
	Machine string

	// The rest counts only on the first founder, at founding.
	Shards   int
	Quota    int64
	Settings layout.Settings
}

// A Founder is a node of a new cluster. Its address may change between starts.
type Founder struct {
	Name, Addr string
}

// Contacts returns the addresses of other nodes that the plan gives.
func (p Plan) Contacts() (addrs []string) {
	for _, f := range p.Founders {
		if f.Name != p.Name {
			addrs = append(addrs, f.Addr)
		}
	}
	if p.Join != "" {
		addrs = append(addrs, p.Join)
	}
	return addrs
}

func (p Plan) names() []string {
	names := make([]string, len(p.Founders))
	for i, f := range p.Founders {
		names[i] = f.Name
	}
	return names
}

func (p Plan) isOf(founders []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(founders)), slices.Sorted(slices.Values(p.names())))
}

// fits reports why a node with this plan cannot be in the cluster of a map.
func (p Plan) fits(m *layout.Map) error {
	switch {
	case m.Machine != p.Machine:
		return fmt.Errorf("its cluster runs %s, not %s", m.Machine, p.Machine)
	case p.Join == "" && !p.Idle && !p.isOf(m.Founders):
		return fmt.Errorf("it belongs to the cluster of nodes %q, but the node was started for one of %q", m.Founders, p.names())
	case p.Addr == "" && len(m.Nodes) > 1:
		return errors.New("its cluster has other nodes, but the node was started with no peer address")
	default:
		return m.CheckLevel(p.Level)
	}
}

// An Identity is the content of a folder's identity file.
type Identity struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Machine string `json:"machine"`
	Router  bool   `json:"router,omitempty"`
	Store   uint64 `json:"store"`
	// Boot counts the starts.
	Boot uint64 `json:"boot"`
	// Node is zero until the folder is in a cluster, and holds a log and a map.
	Node wire.NodeID `json:"node,omitempty"`
	// Damaged says that the other files are to be set aside.
	Damaged bool `json:"damaged,omitempty"`
	// Rejoining says that they have been, so a cluster exists and none may be founded.
	Rejoining bool `json:"rejoining,omitempty"`
	// Former is the store ID that the folder gave up for its last deployment, and
	// Enlistment that deployment, unless it has failed. A member's next start drops both.
	Former     uint64      `json:"former,omitempty"`
	Enlistment *Enlistment `json:"enlistment,omitempty"`
}

// A Folder is a data folder as a start finds it.
type Folder struct {
	FS       vfs.FS
	Identity Identity
	// Map is nil unless the folder is in a cluster.
	Map *layout.Map
	// Decree and Charter are nil unless a recovery has left them.
	Decree, Charter []byte
}

// Open checks a folder against the plan and durably counts one more start. An empty
// folder gets the store ID given, as does a damaged one that its cluster can refill.
// A folder that is refused is not changed.
func Open(files vfs.FS, plan Plan, newStore uint64) (Folder, error) {
	f := Folder{FS: files, Identity: Identity{Format: folderFormat, Name: plan.Name, Machine: plan.Machine, Router: plan.Router, Store: newStore}}
	err := f.read(plan)
	if errors.Is(err, vfs.ErrDamaged) && len(plan.Contacts()) > 0 {
		f.Identity.Damaged, err = true, nil
	}
	if err != nil {
		return Folder{}, err
	}
	f.Identity.Boot++
	if !plan.Idle || f.Identity.Node != 0 {
		f.Identity.leavePool(newStore)
	}
	if f.Identity.Damaged {
		return f, f.SetAside(newStore)
	}
	return f, f.SaveIdentity()
}

func (f *Folder) read(plan Plan) error {
	if err := requireUnfenced(f.FS); err != nil {
		return err
	}
	data, err := readChecked(f.FS, identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return requireEmpty(f.FS)
	}
	if err != nil {
		return err
	}
	f.Identity = Identity{}
	err = json.Unmarshal(data, &f.Identity)
	switch id := f.Identity; {
	case id.Format != folderFormat:
		return fmt.Errorf("it has format %d, and this release reads format %d", id.Format, folderFormat)
	case err != nil:
		return err
	case id.Name != plan.Name:
		return fmt.Errorf("it belongs to node %q, not %q", id.Name, plan.Name)
	case id.Machine != plan.Machine:
		return fmt.Errorf("it holds %s, not %s", id.Machine, plan.Machine)
	case id.Router != plan.Router:
		return errors.New("a node cannot change between holding data and being only a router")
	case id.Node == 0 || id.Damaged:
		return nil
	}
	if f.Map, err = readMap(f.FS); err != nil {
		return err
	}
	return cmp.Or(plan.fits(f.Map), f.readRecovery())
}

func requireEmpty(folder vfs.FS) error {
	names, err := folder.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		// A first start may have been cut short; a mounted volume is never bare.
		if name != identityFile+vfs.TempSuffix && !isBystander(name) {
			return fmt.Errorf("it holds %q but no %s file, so it is not a Patchouli data folder, or has lost that file", name, identityFile)
		}
	}
	return nil
}

func isBystander(name string) bool {
	return name == "lost+found" || strings.HasPrefix(name, ".") || strings.Contains(name, asideMark)
}

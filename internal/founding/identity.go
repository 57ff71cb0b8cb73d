// Package founding decides which cluster a data folder belongs to.
//
// A folder gets a random store ID when it is first used. The first-named founder,
// once every other has told it that it is in no cluster, records their store IDs,
// and they adopt that record. A wiped node comes back with a new store ID that the
// record lacks, so it can neither vote as its old self nor help found a second
// cluster over the first.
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

	"github.com/patchouli/patchouli/internal/vfs"
	"github.com/patchouli/patchouli/internal/wire"
)

const (
	identityFile = "identity"
	// folderFormat is the version of everything in a data folder.
	folderFormat = 1
)

// A Plan is what a node was told at its start.
type Plan struct {
	Name string
	// Founders includes this node. The first one founds.
	Founders []Founder
	// Machine names the kind of state machine, which a folder keeps for good.
	Machine string
	// Quota counts only on the first founder, at founding.
	Quota int64
}

// A Founder is a node of a new cluster. Its address may change between starts.
type Founder struct {
	Name, Addr string
}

func (p Plan) names() []string {
	names := make([]string, len(p.Founders))
	for i, f := range p.Founders {
		names[i] = f.Name
	}
	return names
}

func (p Plan) addrOf(name string) string {
	for _, f := range p.Founders {
		if f.Name == name {
			return f.Addr
		}
	}
	return ""
}

// An Identity is the content of a folder's identity file.
type Identity struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Machine string `json:"machine"`
	Store   uint64 `json:"store"`
	// Boot counts the starts.
	Boot uint64 `json:"boot"`
	// Record is nil until the folder is in a cluster, and holds a log.
	Record *Record `json:"record,omitempty"`
}

// A Record is a cluster's birth certificate.
type Record struct {
	Cluster uint64 `json:"cluster"`
	// Members[i] has node ID i+1.
	Members []Member `json:"members"`
	Quota   int64    `json:"quota"`
}

// A Member is a founder's name and the folder that it had.
type Member struct {
	Name  string `json:"name"`
	Store uint64 `json:"store"`
}

// Peers returns the cluster's nodes, at the addresses that the plan gives, and
// which of them this is.
func (id Identity) Peers(plan Plan) (all []wire.Peer, self wire.NodeID) {
	for i, m := range id.Record.Members {
		all = append(all, wire.Peer{ID: wire.NodeID(i + 1), Name: m.Name, Addr: plan.addrOf(m.Name)})
		if m.Name == id.Name {
			self = all[i].ID
		}
	}
	return all, self
}

// Boot checks a folder against the plan and durably counts one more start. An
// empty folder gets the store ID given. A folder that is refused is not changed.
func Boot(folder vfs.FS, plan Plan, newStore uint64) (Identity, error) {
	id := Identity{Format: folderFormat, Name: plan.Name, Machine: plan.Machine, Store: newStore}
	data, err := vfs.ReadFile(folder, identityFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = requireEmpty(folder)
	case err == nil:
		id, err = decodeIdentity(data)
	}
	if err == nil {
		err = id.check(plan)
	}
	if err != nil {
		return Identity{}, err
	}
	id.Boot++
	return id, id.Save(folder)
}

func requireEmpty(folder vfs.FS) error {
	names, err := folder.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		// A first start may have been cut short; a mounted volume is never bare.
		if name != identityFile+".tmp" && name != "lost+found" && !strings.HasPrefix(name, ".") {
			return fmt.Errorf("it holds %q but no %s file, so it is not a Patchouli data folder, or has lost that file", name, identityFile)
		}
	}
	return nil
}

func (id Identity) check(plan Plan) error {
	if id.Name != plan.Name {
		return fmt.Errorf("it belongs to node %q, not %q", id.Name, plan.Name)
	}
	if id.Machine != plan.Machine {
		return fmt.Errorf("it holds %s, not %s", id.Machine, plan.Machine)
	}
	if id.Record == nil {
		return nil
	}
	var members []string
	for _, m := range id.Record.Members {
		members = append(members, m.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(members)), slices.Sorted(slices.Values(plan.names()))) {
		return fmt.Errorf("it belongs to the cluster of nodes %q, but the node was started for one of %q", members, plan.names())
	}
	return nil
}

// Save durably replaces the identity file: a line of JSON, then its checksum.
func (id Identity) Save(folder vfs.FS) error {
	line, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return vfs.ReplaceFile(folder, identityFile, fmt.Appendf(nil, "%s\n%s", line, checksumLine(line)))
}

func checksumLine(line []byte) []byte { return fmt.Appendf(nil, "%016x\n", xxhash.Sum64(line)) }

func decodeIdentity(data []byte) (Identity, error) {
	line, checksum, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(checksum, checksumLine(line)) {
		return Identity{}, fmt.Errorf("%w: the %s file fails its checksum", vfs.ErrDamaged, identityFile)
	}
	var id Identity
	err := json.Unmarshal(line, &id)
	if id.Format != folderFormat {
		return Identity{}, fmt.Errorf("it has format %d, and this release reads format %d", id.Format, folderFormat)
	}
	return id, err
}

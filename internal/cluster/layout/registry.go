package layout

import (
	"encoding/binary"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A Document is a named value that the controller keeps for the rest of the program, and
// does not look into. It travels in the map, so every node has it without a quorum.
type Document struct {
	Name string
	// Revision counts its changes.
	Revision uint64
	Data     string
}

// The most that a map's registry holds.
const (
	MaxDocuments    = 16
	MaxDocumentSize = 512 << 10
)

// Allowances names the document with the quotas of namespaces, which shards adopt.
const Allowances = "allowances"

// Document returns the one with that name, which is empty if it has never been written.
func (m *Map) Document(name string) Document {
	if i := slices.IndexFunc(m.Registry, func(d Document) bool { return d.Name == name }); i >= 0 {
		return m.Registry[i]
	}
	return Document{Name: name}
}

// Append appends what ReadDocument reads.
func (d Document) Append(dst []byte) []byte {
	return codec.AppendBytes(binary.AppendUvarint(codec.AppendBytes(dst, d.Name), d.Revision), d.Data)
}

// ReadDocument is the inverse of Append.
func ReadDocument(in *codec.Reader) Document { return Document{in.Text(), in.Uvarint(), in.Text()} }

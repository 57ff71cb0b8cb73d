package control

import (
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// Revise returns the operation that gives a document of this overview's map new data. It
// fails with [ErrOutdated] if the document has changed since.
func (o *Overview) Revise(name, data string) []byte {
	d := o.Map.Document(name)
	d.Revision, d.Data = d.Revision+1, data
	return d.Append([]byte{opRevise})
}

func (s *state) revise(d layout.Document) error {
	others := slices.DeleteFunc(slices.Clone(s.layout.Registry), func(other layout.Document) bool { return other.Name == d.Name })
	switch {
	case d.Revision != s.layout.Document(d.Name).Revision+1:
		return ErrOutdated
	case len(d.Data) > layout.MaxDocumentSize:
		return fmt.Errorf("the cluster's %.40s would take more than the limit of %d bytes", d.Name, layout.MaxDocumentSize)
	case len(others) == layout.MaxDocuments || len(d.Name) > layout.MaxLabel:
		return fmt.Errorf("a cluster keeps at most %d documents, with names of up to %d bytes", layout.MaxDocuments, layout.MaxLabel)
	}
	s.layout.Registry, s.mapChanged = slices.Concat(others, []layout.Document{d}), true
	return nil
}

package layout

import "github.com/patchouli/patchouli/internal/base/codec"

// A Lineage says what a recovered cluster was rebuilt from. It is zero for any other.
type Lineage struct {
	// Generation grows with each recovery, and Began is the version of the last one's first map.
	Generation, Began uint64
	// Predecessors are the clusters whose nodes must stop, unless they have survived into this one.
	Predecessors []uint64
	// Outcasts are the addresses at which those were last known.
	Outcasts []string
}

// IsFirst reports whether the map is the one that the controller starts from.
func (m *Map) IsFirst() bool { return m.Version == max(1, m.Lineage.Began) }

func (l Lineage) append(dst []byte) []byte {
	dst = codec.AppendUvarints(dst, l.Generation, l.Began)
	dst = codec.AppendList(dst, l.Predecessors, func(id uint64, dst []byte) []byte { return codec.AppendUvarints(dst, id) })
	return codec.AppendList(dst, l.Outcasts, func(addr string, dst []byte) []byte { return codec.AppendBytes(dst, addr) })
}

func readLineage(in *codec.Reader) Lineage {
	return Lineage{in.Uvarint(), in.Uvarint(), codec.ReadList(in, (*codec.Reader).Uvarint), codec.ReadList(in, (*codec.Reader).Text)}
}

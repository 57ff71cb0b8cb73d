package wire

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// An Instalment answers some of a batch of reads, of which others wait for the disk.
// Instalments may be lost, and come in any order. A router that sends the batch again
// leaves the operations empty that it has answers to.
type Instalment struct {
	BatchID
	// Taken counts the operations, from the first, that the replica has taken on. The
	// router sends the others in a new batch.
	Taken   uint64
	Answers []Answer
}

// An Answer is the reply to the operation at a place in its batch.
type Answer struct {
	Place uint64
	Reply []byte
}

// Size is an upper bound on the encoded size.
func (in Instalment) Size() int {
	size := 5 * binary.MaxVarintLen64
	for _, a := range in.Answers {
		size += 2*binary.MaxVarintLen64 + len(a.Reply)
	}
	return size
}

// Append encodes the instalment.
func (in Instalment) Append(dst []byte) []byte {
	return codec.AppendList(binary.AppendUvarint(in.append(dst), in.Taken), in.Answers, func(a Answer, dst []byte) []byte {
		return codec.AppendBytes(binary.AppendUvarint(dst, a.Place), a.Reply)
	})
}

// ReadInstalment decodes an instalment.
func ReadInstalment(r *codec.Reader) Instalment {
	in := Instalment{BatchID: readBatchID(r), Taken: r.Uvarint()}
	for n := r.Count(); len(in.Answers) < n && r.Err() == nil; {
		in.Answers = append(in.Answers, Answer{Place: r.Uvarint(), Reply: r.Bytes()})
	}
	return in
}

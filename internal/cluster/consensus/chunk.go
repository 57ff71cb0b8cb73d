package consensus

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/snapshot"
)

// maxSilentRounds is how many times Tuning.Patience either end of a transfer waits
// for the other before it gives up.
const maxSilentRounds = 10

// A transferID names one attempt to send a snapshot. Later ones compare greater.
type transferID struct {
	term, serial uint64
}

func (id transferID) before(other transferID) bool {
	return id.term < other.term || (id.term == other.term && id.serial < other.serial)
}

// A chunkID names one chunk of a transfer between two replicas.
type chunkID struct {
	from, to wire.ReplicaID
	transfer transferID
	number   uint64
}

const maxChunkIDSize = 5 * binary.MaxVarintLen64

func (id chunkID) append(dst []byte) []byte {
	return codec.AppendUvarints(dst, uint64(id.from), uint64(id.to), id.transfer.term, id.transfer.serial, id.number)
}

func readChunkID(r *codec.Reader) chunkID {
	return chunkID{
		from:     wire.ReplicaID(r.Uvarint()),
		to:       wire.ReplicaID(r.Uvarint()),
		transfer: transferID{term: r.Uvarint(), serial: r.Uvarint()},
		number:   r.Uvarint(),
	}
}

// A chunk is a piece of a snapshot. An empty block ends the transfer.
type chunk struct {
	chunkID
	summary summary
	block   snapshot.Block
}

func (c chunk) append(dst []byte) []byte {
	return append(codec.AppendBytes(c.chunkID.append(dst), c.summary.encode()), c.block...)
}

func decodeChunk(body []byte) (c chunk, err error) {
	r := codec.NewReader(body)
	c.chunkID = readChunkID(&r)
	c.summary, err = decodeSummary(r.Bytes())
	c.block = r.Rest()
	return c, err
}

// A chunkAck answers a chunk. The sender has one chunk in flight, so a transfer
// never puts more than that ahead of a heartbeat.
type chunkAck struct {
	chunkID
	verdict chunkVerdict
}

type chunkVerdict byte

const (
	sendNext chunkVerdict = iota
	transferDone
	transferRefused
	// stillStoring is no silence. The last chunk takes time in proportion to the whole file.
	stillStoring
)

func (a chunkAck) append(dst []byte) []byte { return append(a.chunkID.append(dst), byte(a.verdict)) }

func decodeChunkAck(body []byte) (chunkAck, error) {
	r := codec.NewReader(body)
	a := chunkAck{chunkID: readChunkID(&r), verdict: chunkVerdict(r.Byte())}
	return a, r.Finish()
}

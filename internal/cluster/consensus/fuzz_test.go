package consensus

import (
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/storage/wal"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

var (
	seedEntry = entry{stamp: 1 << 40, seed: 5, check: checkpoint{9, 1 << 50}, batches: []wire.Batch{
		{BatchID: wire.BatchID{Node: 1, Boot: 2, Seq: 3}, Floor: 3, Ops: wire.List("\x02op")}, {},
	}}
	seedChunkID = chunkID{from: 1<<32 | 1, to: 2<<32 | 2, transfer: transferID{3, 4}, number: 5}
)

func FuzzMessage(f *testing.F) {
	fuzzing.Codec(f, decodeMessage, func(m *pb.Message, dst []byte) []byte { return appendMessage(dst, m) },
		&pb.Message{Type: pb.MsgHeartbeat.Enum(), To: new(uint64(2)), Term: new(uint64(3)), Context: []byte("read")},
		&pb.Message{Type: pb.MsgApp.Enum(), Index: new(uint64(8)), Entries: []*pb.Entry{{Index: new(uint64(9)), Data: seedEntry.encode()}, {}}})
}

func FuzzEntry(f *testing.F) {
	fuzzing.Codec(f, decodeEntry, func(e entry, dst []byte) []byte { return append(dst, e.encode()...) }, entry{}, seedEntry)
}

func FuzzChunk(f *testing.F) {
	fuzzing.Codec(f, decodeChunk, chunk.append, chunk{}, chunk{
		chunkID: seedChunkID,
		summary: summary{group: 1, applied: wal.Position{Index: 9, Term: 3}, members: members{voters: []wire.ReplicaID{1, 2}, learners: []wire.ReplicaID{3}}},
		block:   []byte("rows"),
	})
}

func FuzzChunkAck(f *testing.F) {
	fuzzing.Codec(f, decodeChunkAck, chunkAck.append, chunkAck{seedChunkID, transferDone})
}

package consensus

import (
	"encoding/binary"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// Raft's messages do not travel as protobuf, whose decoder allocates every number apart
// and copies every entry. Only the fields that pass between replicas are sent.

// messageSize is at least the size of the encoded message.
func messageSize(m *pb.Message) int {
	size := 2 + 9*binary.MaxVarintLen64 + len(m.GetContext())
	for _, e := range m.GetEntries() {
		size += 1 + 3*binary.MaxVarintLen64 + len(e.GetData())
	}
	return size
}

func appendMessage(dst []byte, m *pb.Message) []byte {
	dst = codec.AppendBool(append(dst, byte(m.GetType())), m.GetReject())
	dst = codec.AppendUvarints(dst, m.GetTo(), m.GetFrom(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit(), m.GetRejectHint())
	return codec.AppendList(codec.AppendBytes(dst, m.GetContext()), m.GetEntries(), appendRaftEntry)
}

func appendRaftEntry(e *pb.Entry, dst []byte) []byte {
	return codec.AppendBytes(codec.AppendUvarints(append(dst, byte(e.GetType())), e.GetTerm(), e.GetIndex()), e.GetData())
}

// decodeMessage returns a message whose bytes alias body.
func decodeMessage(body []byte) (*pb.Message, error) {
	in := codec.NewReader(body)
	// One allocation for all that the message points to.
	f := &struct {
		kind                                               pb.MessageType
		reject                                             bool
		to, from, term, logTerm, index, commit, rejectHint uint64
	}{pb.MessageType(in.Byte()), in.Bool(), in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Uvarint()}
	m := &pb.Message{
		Type: &f.kind, Reject: &f.reject, To: &f.to, From: &f.from, Term: &f.term,
		LogTerm: &f.logTerm, Index: &f.index, Commit: &f.commit, RejectHint: &f.rejectHint,
		Context: readBytesOrNil(&in),
	}
	for n := in.Count(); len(m.Entries) < n && in.Err() == nil; {
		m.Entries = append(m.Entries, readRaftEntry(&in))
	}
	return m, in.Finish()
}

func readRaftEntry(in *codec.Reader) *pb.Entry {
	e := &struct {
		pb.Entry
		kind        pb.EntryType
		term, index uint64
	}{kind: pb.EntryType(in.Byte()), term: in.Uvarint(), index: in.Uvarint()}
	e.Type, e.Term, e.Index, e.Data = &e.kind, &e.term, &e.index, readBytesOrNil(in)
	return &e.Entry
}

func readBytesOrNil(in *codec.Reader) []byte {
	if b := in.Bytes(); len(b) > 0 {
		return b
	}
	return nil
}

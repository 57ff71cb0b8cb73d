package consensus

import (
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

func drawMessage(t *rapid.T) *pb.Message {
	number := func() *uint64 { return new(rapid.Uint64().Draw(t, "number")) }
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 1, 200))
	m := &pb.Message{
		Type:   pb.MessageType(rapid.IntRange(0, len(pb.MessageType_name)-1).Draw(t, "type")).Enum(),
		Reject: new(rapid.Bool().Draw(t, "reject")), Context: data.Draw(t, "context"),
		To: number(), From: number(), Term: number(), LogTerm: number(), Index: number(), Commit: number(), RejectHint: number(),
	}
	for range rapid.IntRange(0, 3).Draw(t, "entries") {
		kind := pb.EntryType(rapid.IntRange(0, len(pb.EntryType_name)-1).Draw(t, "entry type"))
		m.Entries = append(m.Entries, &pb.Entry{Type: &kind, Term: number(), Index: number(), Data: data.Draw(t, "data")})
	}
	return m
}

func TestMessagesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawMessage(t)
		body := appendMessage(nil, want)
		if got, err := decodeMessage(body); err != nil || !proto.Equal(got, want) || len(body) > messageSize(want) {
			t.Fatalf("got %v and error %v, from %d bytes of %d", got, err, len(body), messageSize(want))
		}
		if _, err := decodeMessage(body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a message that was cut short was accepted")
		}
	})
}

// A field that a later Raft adds would be lost on the way in silence.
func TestEveryFieldOfAMessageIsAccountedFor(t *testing.T) {
	known := []string{
		"type", "reject", "to", "from", "term", "logTerm", "index", "commit", "rejectHint", "context", "entries",
		"Type", "Term", "Index", "Data",
		"vote", "responses", // only in messages to storage
		"snapshot", // goes in chunks
	}
	for _, m := range []proto.Message{&pb.Message{}, &pb.Entry{}} {
		fields := m.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			if f := fields.Get(i); !slices.Contains(known, string(f.Name())) {
				t.Errorf("%s is not sent", f.FullName())
			}
		}
	}
}

package main

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/pb"
)

func answerWith(response proto.Message) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body, _ := proto.Marshal(response)
		w.Header().Set("Content-Type", "application/proto")
		_, _ = w.Write(body)
	}
}

func TestKeysAreRankedAndTheirNamesCannotBeMisread(t *testing.T) {
	atom := func(name string, size int64) *pb.KeySummary {
		return &pb.KeySummary{Namespace: "0", Key: []byte(name), Type: "atom", Bytes: size, Length: 1}
	}
	first := answerWith(&pb.FindLargestKeysResponse{Keys: []*pb.KeySummary{atom("a\x1b\xff", 90), atom("small", 70)}, Measured: 5, Cursor: []byte{1}})
	second := answerWith(&pb.FindLargestKeysResponse{Keys: []*pb.KeySummary{atom("big", 2048), atom("", 80)}, Measured: 2})
	hot := answerWith(&pb.FindHottestKeysResponse{Keys: []*pb.HotKey{{Namespace: "\x1b", Key: []byte("a b"), Reads: 1200, Writes: 3}}, SilentNodes: 1})
	for _, c := range []struct {
		line    string
		handler http.HandlerFunc
		want    string
	}{
		{"keys largest --limit 3", inTurn(first, second), `measured: 7. SIZE TYPE LENGTH NAMESPACE KEY 2.0 KiB atom 1 0 big 90 B atom 1 0 "a\x1b\xff" 80 B atom 1 0 ""$`},
		{"keys largest --json", inTurn(first, second), `"key": { "base64": "YRv/" }`},
		{"keys hottest", hot, `KEY 1,200 3 "\x1b" "a b" Nodes that did not answer`},
		{"keys hottest --json", answerWith(&pb.FindHottestKeysResponse{}), `{ "keys": [], "silent_nodes": 0 }`},
	} {
		got := runAgainst(t.Context(), t, c.handler, c.line)
		if text := strings.Join(strings.Fields(got.results+got.notes), " ") + "$"; got.err != nil || !strings.Contains(text, c.want) {
			t.Errorf("%s printed %s: %v", c.line, text, got.err)
		}
	}
}

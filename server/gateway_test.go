package server_test

import (
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/server"
)

func TestAMessageOfCountlessItemsIsRefusedUndecoded(t *testing.T) {
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	const many = 2 << 20
	expect(t, s, `POST /patchouli.v1.Store/Transact {"operations":[{}`+strings.Repeat(",{}", many)+"]}", `400 {"code":"invalid_argument","message":"unmarshal message: the message has so many`)
	w := newWeb(t, s, true)
	for calls, want := range map[int]string{many: "so many items", 1025: "more than 1024 calls"} {
		stream, err := pb.NewGatewayClient(w, w.base, connect.WithGRPC()).Run(t.Context())
		ends(t, err, nil)
		ends(t, stream.Send(&pb.RunRequest{Pipelines: []*pb.Pipeline{{Calls: slices.Repeat([]*pb.Call{{}}, calls)}}}), nil)
		ends(t, stream.CloseRequest(), nil)
		for err == nil {
			_, err = stream.Receive()
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%d calls: %v", calls, err)
		}
		ends(t, stream.CloseResponse(), nil)
	}
}

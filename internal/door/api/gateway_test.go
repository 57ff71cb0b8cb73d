package api

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

func newDoor(t *testing.T) *Door {
	t.Helper()
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	if err := n.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return New(Config{Node: n, Gate: access.NewGate(backend.Of(n), false), RequestTimeout: time.Minute})
}

func requestOf(line string) []request.Request {
	return []request.Request{{Commands: []request.Command{{Namespace: "0", Args: bytes.Fields([]byte(line))}}}}
}

// The answer is larger than the client's window, and than a pipeline's allowance.
func TestAStreamThatIsNotReadIsCutAndGivesBackItsBudget(t *testing.T) {
	door, ended := newDoor(t), make(chan struct{})
	door.stall = 4 * topologyInterval
	h2 := new(http.Protocols)
	h2.SetUnencryptedHTTP2(true)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		door.ServeHTTP(w, r)
	}))
	server.Config.Protocols = h2
	server.Start()
	t.Cleanup(server.Close)

	client := &http.Client{Transport: &http.Transport{Protocols: h2, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}}}
	t.Cleanup(client.CloseIdleConnections)
	stream, err := pb.NewGatewayClient(client, server.URL, connect.WithGRPC()).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = stream.CloseRequest(), stream.CloseResponse() })
	door.backend.Execute(t.Context(), requestOf("SETRANGE k 30000 v"))
	get := relay.Calls(requestOf("GET k"))
	if err := stream.Send(&pb.RunRequest{Pipelines: []*pb.Pipeline{{Calls: get, TimeoutMs: 10_000}}}); err != nil {
		t.Fatal(err)
	}

	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Fatal("the stream is still served")
	}
	if !door.budget.TryAcquire(budgetSize) {
		t.Error("the stream has kept a part of the budget")
	}
}

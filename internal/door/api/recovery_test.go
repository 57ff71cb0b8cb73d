package api

import (
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

func TestARecoveryIsAnsweredHoweverLongItTakes(t *testing.T) {
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	server := httptest.NewUnstartedServer(New(Config{Node: n, Gate: access.NewGate(backend.Of(n), false), RequestTimeout: time.Minute}))
	server.Config.WriteTimeout = time.Nanosecond
	server.Start()
	defer server.Close()
	_, err = pb.NewRecoveryClient(server.Client(), server.URL).Recover(t.Context(), &pb.RecoverRequest{Confirmation: "stale"})
	if !connect.IsWireError(err) {
		t.Errorf("the node's refusal has not arrived: %v", err)
	}
}

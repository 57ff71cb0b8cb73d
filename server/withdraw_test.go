package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/patchouli/patchouli/server"
)

func TestAServerServesThroughItsShutdownDelayButIsNotReady(t *testing.T) {
	s := start(t, startNode(t), server.Config{RESP: "0", HTTP: "0", ShutdownDelay: time.Hour})
	expect(t, s, "GET /readyz", "200")
	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(t.Context()) }()

	eventually(t, "it is not ready", func() bool {
		response, err := http.Get("http://" + s.HTTPAddr() + "/readyz") //nolint:noctx // eventually bounds it
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusServiceUnavailable
	})
	expect(t, s, "GET /livez", "200")
	if err := dial(t, s).Set(t.Context(), "k", "v", 0).Err(); err != nil {
		t.Errorf("a write during the delay: %v", err)
	}

	if err := s.Close(); err != nil {
		t.Error(err)
	}
	if err := <-stopped; err != nil {
		t.Errorf("a shutdown that Close cut short: %v", err)
	}
}

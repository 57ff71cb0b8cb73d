package main

import (
	"os"
	"strings"
	"testing"
)

func TestSimRefusesToReplayAUsersWorkload(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("run.json", []byte(`{"version": 1, "own_workload": true}`), 0o600); err != nil {
		t.Fatal(err)
	}
	command := simCommand{Seeds: 1, Replay: "run.json"}
	if err := command.Run(); err == nil || !strings.Contains(err.Error(), "go test") {
		t.Errorf("got %v", err)
	}
}

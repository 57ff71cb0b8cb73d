package main

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/fallback"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func TestAnOperatorSwitchesARunningFunction(t *testing.T) {
	must := valkeytest.Must
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	quiet := slog.New(slog.DiscardHandler)
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: quiet})
	must(t, err)
	defer n.Close()
	doors, err := server.Start(n, server.Config{HTTP: "0", Logger: quiet})
	must(t, err)
	defer doors.Close()

	states := make(chan fallback.State, 1)
	f, err := fallback.Wrap(n.Client().Namespace("shop"), "prices", func(context.Context, string) (int, error) { return 0, nil },
		fallback.Logger(quiet), fallback.Hook(func(e fallback.Event) {
			if e.Kind == fallback.StateChanged {
				states <- e.State
			}
		}))
	must(t, err)
	defer f.Close(ctx)
	must(t, f.Ready(ctx))

	for _, c := range []struct{ line, want string }{
		{"list", "No function has run"},
		{"list --json", `{ "functions": [] }`},
		{"switch prices open", "no function of that name"},
		{"list --namespace shop", "FUNCTION SWITCHED TO prices closed"},
		{"switch prices half-open --namespace shop", "must be one of"},
		{"switch prices reversed --namespace shop", "Switched prices to reversed."},
		{"list --namespace shop --json", `{ "name": "prices", "state": "reversed" }`},
	} {
		var printed strings.Builder
		command, err := newParser(new(commandLine)).Parse(strings.Fields("fallback " + c.line + " --timeout 1m --addr " + doors.HTTPAddr()))
		if err == nil {
			command.BindTo(ctx, (*context.Context)(nil))
			err = command.Run(&console{results: &printed, notes: &printed})
		}
		if err != nil {
			printed.WriteString(err.Error())
		}
		if got := strings.Join(strings.Fields(printed.String()), " "); !strings.Contains(got, c.want) {
			t.Errorf("%s printed: %s", c.line, got)
		}
	}
	select {
	case state := <-states:
		if state != fallback.Reversed {
			t.Errorf("the function is %s", state)
		}
	case <-ctx.Done():
		t.Error("the function did not follow")
	}
}

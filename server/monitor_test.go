package server_test

import (
	"bytes"
	"testing"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/server"
)

func TestHistoryOutlivesItsServerAndIsNoUsersData(t *testing.T) {
	ctx, n := t.Context(), startNode(t)
	measured := func(s *server.Server, resolution string) bool {
		w := newWeb(t, s, false)
		response, err := pb.NewMonitorClient(w, w.base).GetHistory(ctx, &pb.GetHistoryRequest{Resolution: resolution, Figures: []string{"memory"}})
		ends(t, err, nil)
		return len(response.Series[0].Points) > 0
	}
	first, second := start(t, n, server.Config{HTTP: "0"}), server.Config{HTTP: "0", RESP: "0"}
	eventually(t, "a sample is taken", func() bool { return measured(first, "recent") })
	ends(t, first.Shutdown(ctx), nil)

	reading, err := backend.Of(n).Reading(ctx)
	if calls, _ := reading.Sum(nil); err != nil || calls.Count > 0 || len(reading.Namespaces) > 0 {
		t.Errorf("%d commands were counted, and the namespaces %v: %v", calls.Count, reading.Namespaces, err)
	}
	var file bytes.Buffer
	ends(t, n.Admin().Dump(ctx, dump.Selection{}, &file), nil)
	reader, err := dump.NewReader(&file)
	ends(t, err, nil)
	for entry, err := range reader.Entries() {
		t.Errorf("a dump has %+v: %v", entry, err)
	}
	s := start(t, n, second)
	ends(t, dial(t, s).FlushAll(ctx).Err(), nil)
	for _, resolution := range []string{"minute", "hour", "day"} {
		eventually(t, "there is a point by "+resolution, func() bool { return measured(s, resolution) })
	}
}

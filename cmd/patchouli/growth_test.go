package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheRecordOfSplits(t *testing.T) {
	got := runAgainst(t.Context(), t, answer(http.StatusOK, `{"name": "a", "settings": {"split_size": 1024, "split_max_shards": 8}, "splits": [
		{"time": "2030-01-01T10:00:00Z", "shard": 1, "bytes": 4096, "threshold": 1024, "outcome": "started", "plan": 3, "reason": "large"},
		{"time": "2030-01-01T10:05:00Z", "shard": 2, "bytes": 2048, "threshold": 1024, "outcome": "no-room", "reason": "full"}]}`), "shard splits")
	want := `Shards split past 1.0 KiB, up to 8 shards.

TIME (UTC)            SHARD   SIZE      THRESHOLD   OUTCOME   PLAN   REASON
2030-01-01 10:00:00   1       4.0 KiB   1.0 KiB     started   3      large
2030-01-01 10:05:00   2       2.0 KiB   1.0 KiB     no-room   -      full
`
	if diff := cmp.Diff(want, got.results); diff != "" || got.err != nil {
		t.Error(diff, got.err)
	}
	got = runAgainst(t.Context(), t, answer(http.StatusOK, `{"name": "a", "partial": true}`), "shard splits")
	if got.err == nil || !strings.Contains(got.err.Error(), "cannot reach the controller") {
		t.Errorf("without the controller: %+v", got)
	}
}

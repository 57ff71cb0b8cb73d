package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/node"
)

func TestDueTimes(t *testing.T) {
	after := time.Date(2026, 1, 10, 23, 20, 30, 5, time.FixedZone("far east", 10*3600))
	for expression, want := range map[string]string{
		"0 3 * * *":                    "2026-01-11 03:00:00",
		"@daily":                       "2026-01-11 00:00:00",
		"CRON_TZ=Asia/Tokyo 0 3 * * *": "2026-01-10 18:00:00",
		"@every 15m":                   "2026-01-10 13:30:00",
		"0 0 29 2 *":                   "2028-02-29 00:00:00",
	} {
		next, err := parseCron(expression)
		must(t, err)
		if got := next(after).Format(time.DateTime); got != want {
			t.Errorf("%q is next due at %s, want %s", expression, got, want)
		}
	}
}

func TestBadSchedules(t *testing.T) {
	for words, s := range map[string]Schedule{
		"lower-case":        {Name: "../x", Cron: "@daily"},
		"neither five":      {Name: "a", Cron: "CRON_TZ=UTC"},
		"exactly 5 fields":  {Name: "a", Cron: "* * * *"},
		"bad location":      {Name: "a", Cron: "CRON_TZ=Nowhere @daily"},
		"never falls due":   {Name: "a", Cron: "0 0 30 2 *"},
		"whole number":      {Name: "a", Cron: "@every -1h"},
		"negative":          {Name: "a", Cron: "@daily", Keep: -1},
		"longer than 1024":  {Name: "a", Cron: "@daily", Selection: dump.Selection{Pattern: strings.Repeat("k", 1025)}},
		"with a zero byte":  {Name: "a", Cron: "@daily", Selection: dump.Selection{Namespace: "\x00"}},
		"longer than 128 b": {Name: "a", Cron: strings.Repeat("1,", 64) + "1 * * * *"},
	} {
		if _, err := Put(t.Context(), nil, s); !errors.Is(err, node.ErrRefused) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
}

func TestSchedulesAreKept(t *testing.T) {
	nodes := startCluster(t, "a", "b")
	s := Schedule{Name: "odd", Cron: "0 3 * * *", Selection: dump.Selection{Namespace: "\xff", Pattern: "\xfe\x00", Exact: true}, Keep: 3}
	put(t, nodes[0], s)
	if got := statusOf(t, nodes[1]); got.Schedule != s || got.Next.Hour() != 3 || got.Run != (Run{}) {
		t.Errorf("got %+v", got)
	}
	for i := range maxSchedules - 1 {
		put(t, nodes[0], Schedule{Name: fmt.Sprint(i), Cron: "@daily"})
	}
	another := Schedule{Name: "another", Cron: "@daily"}
	if _, err := Put(t.Context(), nodes[0], another); !errors.Is(err, node.ErrRefused) {
		t.Errorf("one too many: got %v", err)
	}
	put(t, nodes[0], s)
	must(t, Delete(t.Context(), nodes[1], "odd"))
	if err := Delete(t.Context(), nodes[1], "odd"); !errors.Is(err, node.ErrRefused) {
		t.Errorf("deleting it again: got %v", err)
	}
	put(t, nodes[0], another)
}

func TestSettingAScheduleAgainSkipsNoDueTime(t *testing.T) {
	var r record
	for hour, cron := range []string{"@hourly", "@hourly", "0 * * * *"} {
		r.define(Schedule{Cron: cron}, time.Date(2026, 1, 1, hour, 30, 0, 0, time.UTC))
		if want := []int{1, 1, 3}[hour]; r.next().Hour() != want {
			t.Errorf("set at %d:30, it is next due at %v", hour, r.next())
		}
	}
}

func TestTheLargestDocumentFits(t *testing.T) {
	worst := func(n int) string { return strings.Repeat("\x01", n) }
	run := Run{
		Due: time.Now(), Attempt: math.MaxInt, Node: strings.Repeat("n", 63), State: Publishing,
		File: strings.Repeat("f", 143), Error: worst(maxErrorSize), Claim: math.MaxUint64, Renewals: math.MaxInt,
	}
	r := record{Run: run, LastDone: run}
	r.define(Schedule{
		Cron: strings.Repeat("*", maxCronSize), Keep: math.MaxInt,
		Selection: dump.Selection{Namespace: worst(request.MaxNamespaceSize), Pattern: worst(maxPatternSize), Exact: true},
	}, time.Now())
	all := records{}
	for i := range maxSchedules {
		all[fmt.Sprintf("%063d", i)] = r
	}
	if data, err := json.Marshal(all); err != nil || len(data) > layout.MaxDocumentSize {
		t.Errorf("it takes %d bytes, %v", len(data), err)
	}
}

func TestWhoseTurnItIs(t *testing.T) {
	const lease, never = 30 * time.Second, -time.Hour
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		last           Run
		overdue, quiet time.Duration
		attempt        int // or 0 for no claim
	}{
		{Run{}, -time.Nanosecond, time.Hour, 0},
		{Run{}, 0, 0, 1},
		{Run{State: Done, Node: "me"}, never, time.Hour, 0},
		{Run{State: Done, Node: "me"}, 0, 0, 1},
		{Run{State: Done}, time.Second, time.Hour, 0},
		{Run{State: Done}, lease, 0, 1},
		{Run{State: Running, Attempt: 1}, time.Hour, lease, 0},
		{Run{State: Running, Attempt: 1}, never, 2 * lease, 2},
		{Run{State: Running, Attempt: 1, Node: "me"}, never, 0, 2},
		{Run{State: Publishing, Attempt: 1}, never, time.Hour, 0},
		{Run{State: Publishing, Attempt: 1}, 0, time.Hour, 1},
		{Run{State: Failed, Attempt: 1}, never, lease, 0},
		{Run{State: Failed, Attempt: 1}, never, 2 * lease, 2},
		{Run{State: Failed, Attempt: 1, Node: "me"}, never, 2 * lease, 0},
		{Run{State: Failed, Attempt: 1, Node: "me"}, never, 3 * lease, 2},
		{Run{State: Failed, Attempt: maxAttempts}, never, time.Hour, 0},
		{Run{State: Failed, Attempt: maxAttempts}, 0, time.Hour, 1},
	} {
		run, ok := turn{"me", now, lease}.wanted(&watch{record: record{Run: c.last}, due: now.Add(-c.overdue)}, c.quiet)
		if ok != (c.attempt > 0) || ok && run.Attempt != c.attempt {
			t.Errorf("%+v: got %+v, %t", c, run, ok)
		}
	}
}

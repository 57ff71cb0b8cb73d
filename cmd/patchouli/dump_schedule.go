package main

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // for CRON_TZ, on a machine that has no zones

	"github.com/patchouli/patchouli/internal/door/api"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/internal/tool/schedule"
)

// overdueAfter is longer than any node waits for another to go first.
const overdueAfter = 2 * time.Minute

type scheduleCommand struct {
	Set    setScheduleCommand    `cmd:"" help:"Add a schedule, or replace its definition. Nodes with a --dump-dir run it."`
	List   listSchedulesCommand  `cmd:"" help:"List the schedules and their last runs."`
	Remove removeScheduleCommand `cmd:"" help:"Remove a schedule, and none of its files."`
}

type setScheduleCommand struct {
	Name string `arg:"" help:"The schedule's name, with which those of its files begin."`
	Cron string `required:"" placeholder:"WHEN" help:"Such as '0 3 * * *', @daily or '@every 15m'. In UTC, unless it begins with CRON_TZ=ZONE."`
	selectionFlags
	Keep keepCount `placeholder:"N" help:"How many of its files to leave in a folder. Default: all."`
	remote
}

func (c *setScheduleCommand) Run(ctx context.Context, out *console) error {
	s := &pb.Schedule{Name: c.Name, Cron: c.Cron, Selection: api.SelectionMessage(c.selection()), Keep: int32(c.Keep)}
	response, err := ask(ctx, &c.remote, c.dumps().PutSchedule, &pb.PutScheduleRequest{Schedule: s})
	switch {
	case err != nil:
		return c.explain(err, "dump schedule list")
	case c.JSON:
		return printJSON(out, listedScheduleOf(response.Status))
	default:
		return out.print(listedScheduleOf(response.Status).lines()...)
	}
}

type removeScheduleCommand struct {
	Name string `arg:"" help:"The schedule's name."`
	remote
}

func (c *removeScheduleCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.dumps().DeleteSchedule, &pb.DeleteScheduleRequest{Name: c.Name}); err != nil {
		return c.explain(err, "dump schedule list")
	}
	return c.confirm(out, fmt.Sprintf("Schedule %s is removed.", c.Name))
}

type listSchedulesCommand struct{ remote }

func (c *listSchedulesCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.dumps().ListSchedules, &pb.ListSchedulesRequest{})
	if err != nil {
		return err
	}
	schedules, lines := []listedSchedule{}, []string{}
	for _, status := range response.Schedules {
		s := listedScheduleOf(status)
		schedules, lines = append(schedules, s), append(lines, s.lines()...)
	}
	switch {
	case c.JSON:
		return printJSON(out, map[string][]listedSchedule{"schedules": schedules})
	case len(schedules) == 0:
		return out.print("The cluster has no schedules.")
	default:
		return out.print(lines...)
	}
}

type listedSchedule struct {
	Name      string     `json:"name"`
	Cron      string     `json:"cron"`
	Namespace jsonText   `json:"namespace,omitempty"`
	Key       *jsonText  `json:"key,omitempty"`
	Pattern   jsonText   `json:"pattern,omitempty"`
	Keep      int32      `json:"keep,omitempty"`
	Next      time.Time  `json:"next,omitzero"`
	LastRun   *listedRun `json:"last_run,omitempty"`
	LastDone  *listedRun `json:"last_done,omitempty"`

	selection string
}

type listedRun struct {
	Due     time.Time      `json:"due"`
	Attempt int32          `json:"attempt"`
	Node    string         `json:"node"`
	State   schedule.State `json:"state"`
	File    string         `json:"file,omitempty"`
	Error   string         `json:"error,omitempty"`
}

func listedScheduleOf(m *pb.ScheduleStatus) listedSchedule {
	definition := m.GetSchedule()
	selection := api.SelectionOf(definition.GetSelection())
	s := listedSchedule{
		Name: definition.GetName(), Cron: definition.GetCron(), Keep: definition.GetKeep(),
		Namespace: jsonText(selection.Namespace), Pattern: jsonText(selection.Pattern), selection: selection.String(),
		LastRun: listedRunOf(m.GetLastRun()), LastDone: listedRunOf(m.GetLastDone()),
	}
	if selection.Exact {
		s.Key, s.Pattern = new(s.Pattern), ""
	}
	if m.GetNext() != nil {
		s.Next = m.Next.AsTime()
	}
	return s
}

func listedRunOf(m *pb.ScheduledRun) *listedRun {
	if m == nil {
		return nil
	}
	return &listedRun{m.Due.AsTime(), m.Attempt, m.Node, schedule.State(m.State), m.File, m.Error}
}

func (s listedSchedule) lines() []string {
	kept, next := "all", s.Next.Format(time.RFC3339)
	if s.Keep > 0 {
		kept = fmt.Sprint(s.Keep)
	}
	if s.Next.IsZero() {
		next = "unknown to this node"
	} else if time.Since(s.Next) > overdueAfter {
		next += ", overdue: no node with a --dump-dir is free"
	}
	lines := []string{s.Name}
	add := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("  %-12s", label)+fmt.Sprintf(format, args...))
	}
	add("dumps", "%s, and keeps %s", s.selection, kept)
	add("at", "%s", s.Cron)
	add("next", "%s", next)
	if run := s.LastRun; run != nil {
		add("last run", "due %s, %s on node %s in attempt %d", run.Due.Format(time.RFC3339), run.State, run.Node, run.Attempt)
		if run.Error != "" {
			add("error", "%s", run.Error)
		}
	}
	if done := s.LastDone; done != nil {
		add("last file", "%s on node %s", done.File, done.Node)
	}
	return lines
}

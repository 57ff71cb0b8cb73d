package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
)

func (c *cluster) tracef(format string, args ...any) {
	if c.trace != nil {
		// A trace that cannot be written must not change the run.
		_, _ = fmt.Fprintf(c.trace, "%12.6f  %s\n", c.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (c *cluster) traceScenario() {
	s := c.scenario
	c.tracef("seed %d: %d nodes, %d clients, latency %v, sync %v, weather %+v", s.seed, s.nodes, s.clients, s.latency, s.syncTime, s.weather)
	c.tracef("limits %+v", s.tuning)
	c.tracef("clock errors %v, of which %d may be wrong", s.clockErrors, s.wrongClocks)
}

func (c *cluster) loggerFor(name string) *slog.Logger {
	return slog.New(logWatcher{c.byName[name]})
}

// A logWatcher reads a node's log, as an operator would.
type logWatcher struct{ *machine }

func (w logWatcher) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || w.trace != nil
}

func (w logWatcher) Handle(_ context.Context, r slog.Record) error {
	if r.Level >= slog.LevelInfo {
		w.count(r.Message)
	}
	var attrs strings.Builder
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "leader" && a.Value.String() == w.name {
			w.leader = w.machine
		}
		if w.trace != nil {
			fmt.Fprintf(&attrs, " %v", a)
		}
		return true
	})
	w.tracef("%s: %s%s", w.name, r.Message, &attrs)
	return nil
}

func (w logWatcher) WithAttrs([]slog.Attr) slog.Handler { return w }
func (w logWatcher) WithGroup(string) slog.Handler      { return w }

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
	c.tracef("%d founders, %d routers, %d shards, %d workers, %+v", s.founders, s.routers, s.shards, s.workers, s.settings)
	c.tracef("limits %+v", s.tuning)
	c.tracef("clock errors %v, of which %d may be wrong", s.clockErrors, s.wrongClocks)
}

// A logWatcher reads a node's log, as an operator would.
type logWatcher struct {
	*machine
	about []slog.Attr
}

func (w logWatcher) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || w.trace != nil
}

func (w logWatcher) Handle(_ context.Context, r slog.Record) error {
	if r.Level >= slog.LevelInfo {
		w.count(r.Message)
	}
	if strings.HasPrefix(r.Message, "no agreed time") {
		w.checkLossOfTime()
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
	w.tracef("%s: %v %s%s", w.name, w.about, r.Message, &attrs)
	return nil
}

func (w logWatcher) WithAttrs(attrs []slog.Attr) slog.Handler { return logWatcher{w.machine, attrs} }
func (w logWatcher) WithGroup(string) slog.Handler            { return w }

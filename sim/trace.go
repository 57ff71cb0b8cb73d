package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

func (c *cluster) tracef(format string, args ...any) {
	if c.trace != nil {
		// A trace that cannot be written must not change the run.
		_, _ = fmt.Fprintf(c.trace, "%12.6f  %s\n", c.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (c *cluster) traceScenario() {
	s := c.scenario
	c.tracef("seed %d: %d nodes, %d clients, latency %v, sync %v", s.seed, s.nodes, s.clients, s.latency, s.syncTime)
	c.tracef("%d founders, %d routers, %d shards, %d workers, %+v", s.founders, s.routers, s.shards, s.workers, s.settings)
	c.tracef("limits %+v", s.tuning)
	c.tracef("%d clocks may be wrong", s.wrongClocks)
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
	if r.Message == "new leader" || r.Message == "no leader" {
		w.timeline.depose(w.name, w.group(), w.now)
	}
	if strings.HasPrefix(r.Message, "no agreed time") {
		w.checkLossOfTime()
	}
	var attrs strings.Builder
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "leader" && a.Value.String() == w.name {
			w.leader = w.machine
			w.timeline.elect(w.name, w.group(), w.now)
		}
		if w.trace != nil {
			fmt.Fprintf(&attrs, " %v", a)
		}
		return true
	})
	w.tracef("%s: %v %s%s", w.name, w.about, r.Message, &attrs)
	return nil
}

// group names the group that a replica's log is about.
func (w logWatcher) group() string {
	if id := w.about[0].Value.String(); id != fmt.Sprint(layout.Controller) {
		return "shard " + id
	}
	return "controller"
}

func (w logWatcher) WithAttrs(attrs []slog.Attr) slog.Handler { return logWatcher{w.machine, attrs} }
func (w logWatcher) WithGroup(string) slog.Handler            { return w }

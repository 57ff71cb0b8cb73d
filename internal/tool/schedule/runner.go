package schedule

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
)

const (
	pollInterval = 200 * time.Millisecond
	defaultLease = 30 * time.Second
	// A clock that is off by more is measured again and again, since it may be put right.
	soundClock = time.Second
)

// A Runner takes a node's share of the scheduled dumps, one at a time.
type Runner struct {
	node *node.Node
	name string
	dir  string
	log  *slog.Logger

	// Tests change these.
	lease time.Duration
	clock func() time.Time
	lead  func(context.Context, *node.Node) (time.Duration, error)
	take  func(context.Context, dump.Selection, io.Writer) error

	revision uint64
	watches  map[string]*watch
	// clockLead is as it was at measured.
	clockLead time.Duration
	measured  time.Time

	stop    context.CancelFunc
	stopped chan struct{}
}

// Start runs the cluster's schedules on a node, into a folder that it makes if need be.
func Start(n *node.Node, dir string, log *slog.Logger) (*Runner, error) {
	// The host program may change its working directory later.
	path, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("dump folder %q: %w", dir, err)
	}
	r := newRunner(n, path, log)
	r.start()
	return r, nil
}

func newRunner(n *node.Node, dir string, log *slog.Logger) *Runner {
	return &Runner{
		node: n, name: backend.Of(n).Name(), dir: dir, log: log, stopped: make(chan struct{}),
		lease: defaultLease, clock: time.Now, lead: clockLead, take: n.Admin().Dump,
	}
}

func (r *Runner) start() {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	go func() {
		defer close(r.stopped)
		for sleep(ctx, pollInterval) && r.node.Err() == nil {
			if err := r.poll(ctx); err != nil && ctx.Err() == nil {
				r.log.Warn("scheduled dumps are held up", "error", err)
				sleep(ctx, r.lease/6)
			}
		}
	}()
}

// Close stops the runner, which may be nil or stopped. A dump in progress is given up, for
// another runner to take.
func (r *Runner) Close() {
	if r != nil {
		r.stop()
		<-r.stopped
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poll does at most one run. With nothing to do and a sound clock, it sends no message.
func (r *Runner) poll(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	for name, w := range r.watches {
		if w.Run.State == Publishing && w.Run.Node == r.name {
			return r.settle(ctx, name, w.Run)
		}
	}
	if name, _ := r.choose(r.now()); (name != "" || r.clockLead.Abs() > soundClock) && time.Since(r.measured) > r.lease/6 {
		lead, err := r.lead(ctx, r.node)
		if err != nil {
			return err
		}
		r.clockLead, r.measured = lead, time.Now()
	}
	now := r.now()
	if name, run := r.choose(now); name != "" {
		return r.run(ctx, name, run, now)
	}
	return nil
}

// now is the cluster's time.
func (r *Runner) now() time.Time { return r.clock().Add(-r.clockLead) }

// choose returns the run to claim that has been due longest, or no name.
func (r *Runner) choose(now time.Time) (chosen string, wanted Run) {
	t := turn{node: r.name, now: now, lease: r.lease}
	for name, w := range r.watches {
		if run, ok := t.wanted(w, time.Since(w.unchanged)); ok && (chosen == "" || run.Due.Before(wanted.Due)) {
			chosen, wanted = name, run
		}
	}
	return chosen, wanted
}

// refresh reads the node's own copy of the schedules.
func (r *Runner) refresh(ctx context.Context) error {
	m, err := backend.Of(r.node).Map(ctx)
	if err != nil {
		return err
	}
	revision := m.Document(string(document)).Revision
	if revision == r.revision {
		return nil
	}
	all, err := document.In(m)
	if err != nil {
		return err
	}
	watches := map[string]*watch{}
	for name, stored := range all {
		w, old := &watch{stored, stored.next(), time.Now()}, cmp.Or(r.watches[name], &watch{})
		if old.Run.Claim != 0 && old.Run.same(w.Run) {
			w.unchanged = old.unchanged
		}
		if w.due.IsZero() && old.Cron != w.Cron {
			r.log.Warn("this node cannot tell when a dump is due; it may lack the time zone", "schedule", name, "cron", w.Cron)
		}
		watches[name] = w
	}
	r.revision, r.watches = revision, watches
	return nil
}

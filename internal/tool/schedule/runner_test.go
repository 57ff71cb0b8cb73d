package schedule

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, names ...string) (nodes []*node.Node) {
	t.Helper()
	var members []node.Member
	var listeners []net.Listener
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		members, listeners = append(members, node.Member{Name: name, Addr: listener.Addr().String()}), append(listeners, listener)
	}
	for i, name := range names {
		n, err := node.Start(node.Config{Dir: t.TempDir(), Name: name, Cluster: members, Listener: listeners[i], Shards: 2, Logger: quiet})
		must(t, err)
		t.Cleanup(func() { must(t, n.Close()) })
		nodes = append(nodes, n)
	}
	must(t, nodes[0].Client().Atom("k").Set([]byte("v"), client.Never).Run(t.Context()))
	return nodes
}

// startRunner gives it a short lease.
func startRunner(t *testing.T, n *node.Node, dir string, adjust func(*Runner)) *Runner {
	r := newRunner(n, dir, quiet)
	if r.lease = 600 * time.Millisecond; adjust != nil {
		adjust(r)
	}
	r.start()
	t.Cleanup(r.Close)
	return r
}

func put(t *testing.T, n *node.Node, s Schedule) {
	t.Helper()
	_, err := Put(t.Context(), n, s)
	must(t, err)
}

// putOverdue adds a schedule that has missed many due times, and has no more for years.
func putOverdue(t *testing.T, n *node.Node, last Run) {
	t.Helper()
	must(t, document.Update(t.Context(), backend.Of(n), func(all *records) error {
		r := record{Cron: "@every 876000h", Run: last}
		if last.State != "" {
			r.Claimed = time.Now()
		}
		*all = records{"rare": r}
		return nil
	}))
}

func statusOf(t *testing.T, n *node.Node) Status {
	t.Helper()
	list, err := List(t.Context(), n)
	must(t, err)
	return list[0]
}

func await(t *testing.T, n *node.Node, holds func(Status) bool) Status {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		status := statusOf(t, n)
		if holds(status) {
			return status
		}
		if !sleep(ctx, 10*time.Millisecond) {
			t.Fatalf("gave up at %+v", status)
		}
	}
}

func is(state State) func(Status) bool { return func(s Status) bool { return s.Run.State == state } }

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

// holdsOnly checks that the folder has the run's dump and nothing else.
func holdsOnly(t *testing.T, dir string, run Run) {
	t.Helper()
	if names := filesIn(t, dir); !slices.Equal(names, []string{run.File}) {
		t.Fatalf("the folder has %q after %+v", names, run)
	}
	file, err := os.Open(filepath.Join(dir, run.File))
	must(t, err)
	defer file.Close()
	if summary, err := dump.Verify(file); err != nil || summary.Keys != 1 {
		t.Fatalf("the file has %+v, %v", summary, err)
	}
}

func TestRunnersShareDueTimesAndKeepTheNewest(t *testing.T) {
	t.Parallel()
	nodes, dir := startCluster(t, "a", "b", "c"), t.TempDir()
	var taken atomic.Int64
	var runners []*Runner
	for _, n := range nodes {
		runners = append(runners, startRunner(t, n, dir, func(r *Runner) {
			r.lease = defaultLease
			r.take = func(ctx context.Context, s dump.Selection, w io.Writer) error {
				if taken.Add(1) > 3 {
					<-ctx.Done()
				}
				return n.Admin().Dump(ctx, s, w)
			}
		}))
	}
	first, err := Put(t.Context(), nodes[0], Schedule{Name: "often", Cron: "@every 1s", Keep: 2})
	must(t, err)
	await(t, nodes[0], func(Status) bool { return taken.Load() > 3 })
	for _, r := range runners {
		r.Close()
	}
	last := statusOf(t, nodes[0]).LastDone
	if names := filesIn(t, dir); len(names) != 2 || names[1] != last.File || last.Due.Sub(first.Next) < 2*time.Second {
		t.Errorf("three runs from %v ended with %+v, and left %q", first.Next, last, names)
	}
}

func TestARunOutlivesItsNodeAndTheControllersLeader(t *testing.T) {
	t.Parallel()
	nodes, dir := startCluster(t, "a", "b", "c"), t.TempDir()
	putOverdue(t, nodes[0], Run{})
	status, err := nodes[0].Status(t.Context())
	must(t, err)
	i := slices.IndexFunc(nodes, func(n *node.Node) bool { return backend.Of(n).Name() == status.Controller.Leader })
	doomed := nodes[max(i, 0)]
	survivors := slices.DeleteFunc(nodes, func(n *node.Node) bool { return n == doomed })

	stuck := startRunner(t, doomed, dir, func(r *Runner) {
		r.take = func(ctx context.Context, _ dump.Selection, _ io.Writer) error { <-ctx.Done(); return ctx.Err() }
	})
	first := await(t, doomed, func(s Status) bool { return s.Run.Renewals > 0 }).Run
	must(t, doomed.Close())
	stuck.Close()
	for _, n := range survivors {
		startRunner(t, n, dir, nil)
	}
	run := await(t, survivors[0], is(Done)).Run
	if !run.Due.Equal(first.Due) || run.Attempt < 2 || run.Node == first.Node {
		t.Errorf("%+v took over from %+v", run, first)
	}
	holdsOnly(t, dir, run)
}

func TestAnOvertakenRunnerPublishesNothing(t *testing.T) {
	t.Parallel()
	nodes, dir := startCluster(t, "a", "b"), t.TempDir()
	putOverdue(t, nodes[0], Run{})
	slow, wake, ended := newRunner(nodes[0], dir, quiet), make(chan struct{}), make(chan error)
	slow.lease = time.Hour // so it never renews, and never learns that it has lost the claim
	slow.take = func(ctx context.Context, s dump.Selection, w io.Writer) error {
		<-wake
		return nodes[0].Admin().Dump(ctx, s, w)
	}
	for len(slow.watches) == 0 {
		must(t, slow.refresh(t.Context()))
	}
	go func() { ended <- slow.run(t.Context(), "rare", Run{Node: "a", State: Running}, time.Now()) }()
	await(t, nodes[0], is(Running))
	startRunner(t, nodes[1], dir, nil)
	run := await(t, nodes[0], is(Done)).Run
	close(wake)
	must(t, <-ended)
	if holdsOnly(t, dir, run); run.Node != "b" || statusOf(t, nodes[0]).Run != run {
		t.Errorf("the run was %+v, and is %+v", run, statusOf(t, nodes[0]).Run)
	}
}

func TestAFailureIsListedAndTriedAgain(t *testing.T) {
	t.Parallel()
	nodes, dir := startCluster(t, "a", "b"), t.TempDir()
	putOverdue(t, nodes[0], Run{})
	startRunner(t, nodes[0], dir, func(r *Runner) {
		r.lease = time.Hour
		r.take = func(context.Context, dump.Selection, io.Writer) error { return errors.New("the disk is full") }
	})
	if s := await(t, nodes[0], is(Failed)); s.Run.Error != "the disk is full" || s.Run.Node != "a" || s.LastDone != (Run{}) {
		t.Errorf("got %+v", s)
	}
	startRunner(t, nodes[1], dir, nil)
	holdsOnly(t, dir, await(t, nodes[0], is(Done)).LastDone)
}

func TestARestartSettlesWhatWasBeingPublished(t *testing.T) {
	t.Parallel()
	n := startCluster(t, "a")[0]
	for _, renamed := range []bool{true, false} {
		dir, cut := t.TempDir(), Run{Node: "a", State: Publishing, File: "file", Attempt: 1, Claim: 1}
		if renamed {
			must(t, os.WriteFile(filepath.Join(dir, cut.File), nil, 0o600))
		}
		putOverdue(t, n, cut)
		r := startRunner(t, n, dir, nil)
		run := await(t, n, is(Done)).Run
		if r.Close(); (run.Attempt == 1) != renamed || !slices.Equal(filesIn(t, dir), []string{run.File}) {
			t.Errorf("renamed is %t, and %+v has left %q", renamed, run, filesIn(t, dir))
		}
	}
}

func TestAClockFarAheadUsesUpNoDueTimes(t *testing.T) {
	t.Parallel()
	const lead = 24 * time.Hour
	n := startCluster(t, "a")[0]
	put(t, n, Schedule{Name: "often", Cron: "@every 1s"})
	startRunner(t, n, t.TempDir(), func(r *Runner) {
		r.clock = func() time.Time { return time.Now().Add(lead) }
		r.lead = func(context.Context, *node.Node) (time.Duration, error) { return lead, nil }
	})
	if s := await(t, n, is(Done)); time.Until(s.Next) > time.Hour {
		t.Errorf("it is next due at %v", s.Next)
	}
}

package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/raftnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// within returns a context that ends after d.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string, kinds ...error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || slices.ContainsFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) }) {
		t.Fatalf("got error %v, want one that says %q and is %v", err, words, kinds)
	}
}

func start(t *testing.T, cfg node.Config) *node.Node {
	t.Helper()
	cfg.Logger = quiet
	n, err := node.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

// startThree returns a ready cluster with its leader first, and the configurations
// that restart its nodes.
func startThree(t *testing.T) (nodes []*node.Node, configs []node.Config) {
	t.Helper()
	configs = threeOnLoopback(t.TempDir())
	for i := range configs {
		nodes = append(nodes, start(t, configs[i]))
		configs[i].Listener = nil
	}
	for _, n := range nodes {
		must(t, n.WaitReady(within(t, time.Minute)))
	}
	leader := slices.IndexFunc(configs, func(cfg node.Config) bool { return cfg.Name == leaderAt(t, nodes[0]) })
	nodes[0], nodes[leader], configs[0], configs[leader] = nodes[leader], nodes[0], configs[leader], configs[0]
	return nodes, configs
}

func leaderAt(t *testing.T, n *node.Node) string {
	t.Helper()
	status, err := n.Status(t.Context())
	must(t, err)
	return status.Shards[0].Leader
}

func TestBadConfigurations(t *testing.T) {
	a, b := node.Member{Name: "a", Addr: "127.0.0.1:1"}, node.Member{Name: "b", Addr: "127.0.0.1:2"}
	for words, cfg := range map[string]node.Config{
		"is not 1 to 63":          {Name: "a b"},
		"1, 3 or 5 replicas":      {Replicas: 2},
		"1 to 1024 shards":        {Shards: -1},
		"not both":                {Name: "a", Cluster: []node.Member{a}, Join: b.Addr},
		"needs a peer address":    {Join: b.Addr},
		"an idle node needs":      {Idle: true},
		"nor a router":            {Idle: true, Router: true, Join: b.Addr, Listen: ":0"},
		"not found one":           {Router: true},
		`zone "a b"`:              {Zone: "a b"},
		"negative":                {Quota: -1},
		"at least 1 MiB, not 200": {MemoryBudget: 200},
		"not in the cluster list": {Name: "c", Cluster: []node.Member{a, b}},
		"twice":                   {Name: "a", Cluster: []node.Member{a, a}},
		"same address":            {Name: "a", Cluster: []node.Member{a, {Name: "b", Addr: a.Addr}}},
		"not a host and a port":   {Name: "a", Cluster: []node.Member{a, {Name: "b", Addr: "127.0.0.1"}}},
	} {
		cfg.Dir = filepath.Join(t.TempDir(), "data")
		_, err := node.Start(cfg)
		wantError(t, err, words)
		if _, err := os.Stat(cfg.Dir); err == nil {
			t.Errorf("%s: a folder was made", words)
		}
	}
	_, err := node.Start(node.Config{})
	wantError(t, err, "no data folder")
}

func TestAFolderServesOnlyItsOwnNode(t *testing.T) {
	cfg := node.Config{Dir: t.TempDir(), Name: "a", Logger: quiet}
	n := start(t, cfg)
	must(t, n.Client().Atom("k").Set([]byte("v"), -1).Run(within(t, time.Minute)))
	_, err := node.Start(cfg)
	wantError(t, err, cfg.Dir, node.ErrLocked)
	must(t, n.Close())

	_, err = node.Start(node.Config{Dir: cfg.Dir, Name: "b"})
	wantError(t, err, `belongs to node "a"`)
	_, err = node.Start(node.Config{Dir: cfg.Dir, Name: "a", Cluster: []node.Member{{Name: "a", Addr: "127.0.0.1:1"}, {Name: "b", Addr: "127.0.0.1:2"}}})
	wantError(t, err, "belongs to the cluster")
	_, err = node.StartMachine(cfg, newTickets)
	wantError(t, err, "holds a store")

	value, err := start(t, cfg).Client().Atom("k").Get().Run(within(t, time.Minute))
	if err != nil || string(value) != "v" {
		t.Fatalf("after the refusals: %q, %v", value, err)
	}
}

func TestWaitReadySaysWhatIsMissing(t *testing.T) {
	configs := threeOnLoopback(t.TempDir())
	defer configs[2].Listener.Close()
	configs[1].Cluster = slices.Clone(configs[1].Cluster)
	slices.Reverse(configs[1].Cluster)
	a := start(t, configs[0])
	wantError(t, a.WaitReady(within(t, 50*time.Millisecond)), `"b" at 127.0.0.1`, context.DeadlineExceeded)

	start(t, configs[1])
	for deadline := within(t, time.Minute); !strings.Contains(a.WaitReady(within(t, 20*time.Millisecond)).Error(), "started alike"); {
		must(t, deadline.Err())
	}
}

func TestWithoutAMajority(t *testing.T) {
	nodes, _ := startThree(t)
	key := nodes[0].Client().Atom("k")
	must(t, key.Set([]byte("v"), -1).Run(within(t, time.Minute)))
	must(t, errors.Join(nodes[1].Close(), nodes[2].Close()))

	// The leader has not noticed yet, and logs the write.
	wantError(t, key.Set([]byte("w"), -1).Run(within(t, 100*time.Millisecond)), "UNCERTAIN", client.ErrUnknownOutcome, context.DeadlineExceeded)
	for deadline := within(t, time.Minute); nodes[0].Ready(); time.Sleep(10 * time.Millisecond) {
		must(t, deadline.Err())
	}
	wantError(t, key.Set([]byte("x"), -1).Run(within(t, 50*time.Millisecond)), "UNAVAILABLE", client.ErrNotApplied)
	_, err := key.Get().Run(within(t, 50*time.Millisecond))
	wantError(t, err, "UNAVAILABLE", client.ErrNotApplied)
	if value, err := nodes[0].Client().Stale().Atom("k").Get().Run(within(t, time.Minute)); err != nil || string(value) != "v" {
		t.Fatalf("a stale read gave %q, %v", value, err)
	}

	waiting := make(chan error)
	go func() { waiting <- key.Set([]byte("y"), -1).Run(context.Background()) }()
	must(t, nodes[0].Close())
	wantError(t, <-waiting, "has stopped", client.ErrNotApplied)
	wantError(t, nodes[0].Err(), "", node.ErrClosed)
}

func TestHandOver(t *testing.T) {
	nodes, configs := startThree(t)
	for deadline := within(t, time.Minute); leaderAt(t, nodes[0]) == configs[0].Name; {
		must(t, nodes[0].HandOver(deadline))
	}
	must(t, nodes[0].Client().Atom("k").Set([]byte("v"), -1).Run(within(t, time.Minute)))
}

func TestHandOverPassesByANodeThatHasHandedOver(t *testing.T) {
	nodes, configs := startThree(t)
	first := 1
	if configs[2].Name < configs[1].Name {
		first = 2
	}
	must(t, nodes[first].HandOver(within(t, time.Minute)))
	must(t, nodes[0].HandOver(within(t, time.Minute)))
	if leader := leaderAt(t, nodes[0]); leader == configs[0].Name || leader == configs[first].Name {
		t.Fatalf("%s leads", leader)
	}
}

func TestAStaleReadAfterARestartDoesNotGoBackInTime(t *testing.T) {
	nodes, configs := startThree(t)
	must(t, nodes[0].Client().Atom("lock").Set([]byte("me"), 50*time.Millisecond).Run(within(t, time.Minute)))
	for deadline, err := within(t, time.Minute), error(nil); !errors.Is(err, client.ErrNotFound); must(t, deadline.Err()) {
		_, err = nodes[0].Client().Stale().Atom("lock").Get().Run(deadline)
	}
	for _, n := range nodes {
		must(t, n.Close())
	}
	_, err := start(t, configs[0]).Client().Stale().Atom("lock").Get().Run(within(t, 300*time.Millisecond))
	wantError(t, err, "UNAVAILABLE", client.ErrNotApplied)
}

// stuck is a machine whose Apply returns only once it is released.
type stuck struct {
	raftnode.StateMachine
	entered, release chan struct{}
}

func (m stuck) Apply(raftnode.Op) []byte {
	close(m.entered)
	<-m.release
	return nil
}

func TestCallsEndWhileCloseWaitsForAStuckMachine(t *testing.T) {
	machine := stuck{newTickets(), make(chan struct{}), make(chan struct{})}
	m, err := node.StartMachine(node.Config{Dir: t.TempDir(), Logger: quiet}, func() raftnode.StateMachine { return machine })
	must(t, err)
	closed := make(chan error)
	go func() {
		<-machine.entered
		closed <- m.Close()
	}()
	_, err = m.Apply(context.Background(), nil)
	wantError(t, err, "has stopped", client.ErrUnknownOutcome)
	close(machine.release)
	must(t, <-closed)
}

// misbehaving panics on request, and otherwise answers with a mebibyte.
type misbehaving struct{ raftnode.StateMachine }

func (m misbehaving) Apply(op raftnode.Op) []byte {
	if string(op.Data) == "panic" {
		panic("the machine is upset")
	}
	return append(m.StateMachine.Apply(op), bytes.Repeat([]byte{' '}, 1<<20)...)
}

func startMisbehaving(t *testing.T) *node.Machine {
	m, err := node.StartMachine(node.Config{Dir: t.TempDir(), Logger: quiet}, func() raftnode.StateMachine { return misbehaving{newTickets()} })
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

func TestAPanicStopsTheNodeAndNotItsHost(t *testing.T) {
	m := startMisbehaving(t)
	_, err := m.Apply(within(t, time.Minute), []byte("panic"))
	wantError(t, err, "has stopped", client.ErrUnknownOutcome)
	<-m.Done()
	wantError(t, m.Err(), "the machine is upset")
}

// The operations wait together for the node to start, so they form one batch whose
// replies overflow its result.
func TestOperationsThatArePutOffRunOnce(t *testing.T) {
	const callers = 40
	m, ctx := startMisbehaving(t), within(t, time.Minute)
	got, want := make([]string, callers), make([]string, callers)
	var running sync.WaitGroup
	for i := range callers {
		want[i] = fmt.Sprint(i + 1)
		running.Go(func() {
			reply, err := m.Apply(ctx, []byte("bakery"))
			if err != nil {
				t.Error(err)
			}
			got[i] = string(bytes.TrimSpace(reply))
		})
	}
	running.Wait()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("tickets %v", got)
	}
}

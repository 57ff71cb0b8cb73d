package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

var (
	// store is the client of a real node that the tests and examples share.
	store      *client.Client
	namespaces atomic.Int64
)

// TestMain runs everything twice: embedded, and then through a remote client.
func TestMain(m *testing.M) {
	for _, dialled := range []bool{false, true} {
		if runWithStore(m, dialled) != 0 {
			log.Fatalf("the tests have failed; whether the client was remote: %t", dialled)
		}
	}
}

func runWithStore(m *testing.M, dialled bool) (code int) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "patchouli-client-")
	check(err)
	defer os.RemoveAll(dir)
	n, err := startNode(dir)
	check(err)
	defer n.Close()
	if store = n.Client(); dialled {
		s, err := server.Start(n, server.Config{HTTP: "0"})
		check(err)
		defer s.Close()
		conn, err := remote.Dial(context.Background(), remote.Config{Addrs: []string{s.HTTPAddr()}})
		check(err)
		defer conn.Close()
		store = conn.Client()
	}
	return m.Run()
}

func startNode(dir string) (*node.Node, error) {
	return node.Start(node.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
}

// newClient returns a client of an empty namespace.
func newClient() *client.Client {
	return store.Namespace(fmt.Sprint("test-", namespaces.Add(1)))
}

// ownNode is for a test that disturbs a whole store.
func ownNode(t *testing.T) *node.Node {
	t.Helper()
	n, err := startNode(t.TempDir())
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

// within bounds a test's waits, so that a fault fails it and does not hang it.
func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func do(t *testing.T, action *client.Action) {
	t.Helper()
	must(t, action.Run(within(t)))
}

func run[T any](t *testing.T, op *client.Op[T]) T {
	t.Helper()
	got, err := op.Run(within(t))
	must(t, err)
	return got
}

// gives runs the operation and checks its result.
func gives[T any](t *testing.T, op *client.Op[T], want T) {
	t.Helper()
	run(t, op)
	gave(t, op, want)
}

// gave checks the result of an operation that has run.
func gave[T any](t *testing.T, op *client.Op[T], want T) {
	t.Helper()
	got, err := op.Result()
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("wrong result (-want +got):\n%s", diff)
	}
}

func fails[T any](t *testing.T, op *client.Op[T], kinds ...error) {
	t.Helper()
	_, err := op.Run(within(t))
	matches(t, err, append(kinds, client.ErrNotApplied)...)
}

// matches checks that err is of these kinds and of no other.
func matches(t *testing.T, err error, kinds ...error) {
	t.Helper()
	if _, ok := errors.AsType[*client.Error](err); !ok {
		t.Fatalf("got %v, want a *client.Error that matches %q", err, kinds)
	}
	for _, kind := range []error{
		client.ErrNotApplied, client.ErrUnknownOutcome, client.ErrNotFound, client.ErrWrongType, client.ErrConditionFailed,
		client.ErrQuota, client.ErrLockTaken, client.ErrLockLost, client.ErrUnavailable, context.Canceled, context.DeadlineExceeded,
	} {
		if want := errors.Is(errors.Join(kinds...), kind); errors.Is(err, kind) != want {
			t.Fatalf("errors.Is(%q, %q) is %t", err, kind, !want)
		}
	}
}

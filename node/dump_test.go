package node_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/node"
)

func entriesOf(t *testing.T, file io.Reader) (entries []dump.Entry) {
	t.Helper()
	r, err := dump.NewReader(file)
	must(t, err)
	for e, err := range r.Entries() {
		must(t, err)
		entries = append(entries, e)
	}
	return entries
}

func dumpOf(t *testing.T, n *node.Node, s dump.Selection) []dump.Entry {
	t.Helper()
	var file bytes.Buffer
	must(t, n.Admin().Dump(within(t, time.Minute), s, &file))
	return entriesOf(t, &file)
}

// A heldWriter runs a function before it takes its first bytes.
type heldWriter struct {
	bytes.Buffer
	first func() error
}

func (w *heldWriter) Write(b []byte) (int, error) {
	if w.Len() == 0 {
		if err := w.first(); err != nil {
			return 0, err
		}
	}
	return w.Buffer.Write(b)
}

func TestADumpHoldsWhatIsSelected(t *testing.T) {
	n := start(t, node.Config{Dir: t.TempDir(), Shards: 3})
	for _, name := range []string{"0/a", "0/a*", "0/b", "x/a", "x/"} {
		namespace, key, _ := strings.Cut(name, "/")
		must(t, n.Client().Namespace(namespace).Idempotent(name).Atom(key).Set(nil, client.Never).Run(within(t, time.Minute)))
	}
	for selection, want := range map[dump.Selection]string{
		{}:               "0/a 0/a* 0/b x/ x/a",
		{Namespace: "x"}: "x/ x/a",
		{Namespace: "y"}: "",
		{Pattern: "a*"}:  "0/a 0/a* x/a",
		{Namespace: "0", Pattern: "a*", Exact: true}: "0/a*",
		{Pattern: "a", Exact: true}:                  "0/a x/a",
		{Namespace: "x", Exact: true}:                "x/",
	} {
		var names []string
		for _, e := range dumpOf(t, n, selection) {
			names = append(names, e.Namespace+"/"+e.Key)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("%v: got %q, want %q", selection, names, want)
		}
	}
}

func TestADumpCutsNoTransferInHalf(t *testing.T) {
	const accounts = 16
	n := start(t, node.Config{Dir: t.TempDir(), Shards: 4})
	c, ledger := n.Client(), n.Client().Dict("ledger")
	must(t, ledger.Spread(8).Run(within(t, time.Minute)))
	ctx, stop := context.WithCancel(t.Context())
	var tellers sync.WaitGroup
	defer tellers.Wait()
	defer stop()
	for seed := range uint64(4) {
		tellers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; {
				from, to := strconv.Itoa(random.IntN(accounts)), strconv.Itoa(random.IntN(accounts))
				if err := c.Batch(c.Atom(from).Increment(-1), ledger.Increment(to, 1)).Run(ctx); err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			}
		})
	}
	for dumps, moved := 0, 0; dumps < 30 || moved < 100; dumps++ {
		total := 0
		moved = 0
		for _, e := range dumpOf(t, n, dump.Selection{}) {
			debit, _ := strconv.Atoi(string(e.Value))
			total, moved = total+debit, moved-debit
			for _, field := range e.Elements {
				credit, _ := strconv.Atoi(string(field.Value))
				total += credit
			}
		}
		if total != 0 || t.Failed() {
			t.Fatalf("dump %d has a total of %d", dumps, total)
		}
	}
}

func TestASlowDumpKeepsItsInstantAndStopsNoWriter(t *testing.T) {
	// The node pools channels, which must neither enter the bubble nor leave it.
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) {
		n := start(t, node.Config{Dir: t.TempDir(), Shards: 2})
		key := n.Client().Atom("k")
		must(t, key.Set([]byte("old"), time.Minute).Run(t.Context()))
		file := &heldWriter{first: func() error {
			time.Sleep(2 * txn.PinLife)
			return key.Set([]byte("new"), client.Never).Run(t.Context())
		}}
		must(t, n.Admin().Dump(t.Context(), dump.Selection{}, file))
		if entries := entriesOf(t, file); len(entries) != 1 || string(entries[0].Value) != "old" {
			t.Errorf("the dump has %+v", entries)
		}
	})
}

// A shard has room for eight views, so ones that were not released would push the first out.
func TestDumpsReleaseTheirViews(t *testing.T) {
	n := start(t, node.Config{Dir: t.TempDir(), Shards: 2})
	full := errors.New("the disk is full")
	must(t, n.Admin().Dump(within(t, time.Minute), dump.Selection{}, &heldWriter{first: func() error {
		for range 10 {
			dumpOf(t, n, dump.Selection{})
			err := n.Admin().Dump(t.Context(), dump.Selection{}, &heldWriter{first: func() error { return full }})
			wantError(t, err, full.Error(), full, client.ErrNotApplied)
		}
		return nil
	}}))
}

func TestFailedDumps(t *testing.T) {
	nodes, _ := startThree(t)
	admin := nodes[0].Admin()
	wantError(t, admin.Dump(t.Context(), dump.Selection{Namespace: "\x00"}, io.Discard), "zero byte", node.ErrRefused)

	ctx, giveUp := context.WithCancel(t.Context())
	file := &heldWriter{first: func() error { giveUp(); return nil }}
	wantError(t, admin.Dump(ctx, dump.Selection{}, file), "reading shard 1", context.Canceled, client.ErrNotApplied)
	_, err := dump.Verify(file)
	wantError(t, err, "cut short", dump.ErrDamaged)

	must(t, errors.Join(nodes[1].Close(), nodes[2].Close()))
	err = admin.Dump(within(t, 100*time.Millisecond), dump.Selection{}, io.Discard)
	wantError(t, err, "needs an answer from every shard", client.ErrNotApplied)

	machine, err := node.StartMachine(node.Config{Dir: t.TempDir(), Logger: quiet}, newTickets)
	must(t, err)
	defer machine.Close()
	wantError(t, machine.Admin().Dump(within(t, time.Minute), dump.Selection{}, io.Discard), "only a store", node.ErrRefused)
}

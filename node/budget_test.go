package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

// The simulator runs one job at a time, so only this shows the race detector what fetches,
// forks, cuts and merges share with their loops, and what a node leaves that is closed amid them.
func TestColdRowsUnderConcurrentUse(t *testing.T) {
	const writers, keysEach, size = 8, 100, 8 << 10
	configs := threeOnLoopback(t.TempDir())
	var nodes []*node.Node
	for i := range configs {
		configs[i].MemoryBudget = 1 << 20
		nodes = append(nodes, start(t, configs[i]))
		configs[i].Listener = nil
	}
	ctx := within(t, 2*time.Minute)
	for _, n := range nodes {
		must(t, n.WaitReady(ctx))
	}
	name := func(writer, key int) string { return fmt.Sprint(writer, ":", key) }
	value := func(writer, key, round int) []byte {
		return bytes.Repeat(fmt.Appendf(nil, "%d %03d %d ", writer, key, round), size/8)
	}
	check := func(n *node.Node, writer, key, round int) {
		if got, err := n.Client().Atom(name(writer, key)).Get().Run(ctx); err != nil || !bytes.Equal(got, value(writer, key, round)) {
			t.Errorf("%s holds %.8q in round %d: %v", name(writer, key), got, round, err)
		}
	}
	write := func(round int) {
		var running sync.WaitGroup
		for writer := range writers {
			running.Go(func() {
				n, random := nodes[writer%2], rand.New(rand.NewPCG(uint64(writer), 0))
				for key := range keysEach {
					if err := n.Client().Atom(name(writer, key)).Set(value(writer, key, round), -1).Run(ctx); err != nil {
						t.Error(err)
						return
					}
					check(n, writer, random.IntN(key+1), round)
				}
			})
		}
		running.Wait()
	}
	write(0)

	var listing sync.WaitGroup
	listCtx, stopListing := context.WithCancel(ctx)
	listing.Go(func() {
		for listCtx.Err() == nil {
			keys, err := nodes[2].Client().Do("KEYS", "*").Run(listCtx)
			if err == nil && len(keys.Items) != writers*keysEach || err != nil && !errors.Is(err, client.ErrNotApplied) {
				t.Errorf("%d keys are listed: %v", len(keys.Items), err)
				return
			}
		}
	})
	listing.Go(func() {
		defer stopListing()
		time.Sleep(50 * time.Millisecond)
		if err := nodes[2].Close(); err != nil {
			t.Error(err)
		}
	})
	write(1)
	listing.Wait()

	returned := start(t, configs[2])
	must(t, returned.WaitReady(ctx))
	for writer := range writers {
		for key := range keysEach {
			check(returned, writer, key, 1)
		}
	}
}

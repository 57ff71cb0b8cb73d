package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

func (b *growthBench) sharded(ctx context.Context, cluster *patchouli) error {
	fmt.Printf("shards: %d\n", cluster.shards)
	if err := show(ctx, cluster, "SET", b.load(overwrites(cluster, ordinaryKeys, 1), 64)); err != nil {
		return err
	}
	return show(ctx, cluster, "SET, pipelines of 16", b.load(overwrites(cluster, ordinaryKeys, 16), 64))
}

func (b *growthBench) manyConnections(ctx context.Context, cluster *patchouli) error {
	for _, clients := range []int{64, b.Connections} {
		fmt.Printf("%d connections\n", clients)
		l := b.load(overwrites(cluster, ordinaryKeys, 1), clients)
		l.event = b.showingMemory(cluster, 1)
		if err := show(ctx, cluster, "SET", l); err != nil {
			return err
		}
	}
	return nil
}

// overloaded keeps as many writes waiting as the cluster could serve in ten seconds, so
// most wait for longer than a request may. They are refused, and sent again at once.
func (b *growthBench) overloaded(ctx context.Context, cluster *patchouli) error {
	const overload, depth, samples = 10, 1000, 6
	capacity, err := b.load(overwrites(cluster, ordinaryKeys, depth), 16).measure(ctx, cluster)
	if err != nil {
		return err
	}
	before, err := cluster.ledShards(ctx)
	if err != nil {
		return err
	}
	var refusals atomic.Int64
	l := b.load(bearingRefusals(overwrites(cluster, ordinaryKeys, depth), &refusals), int(overload*capacity.PerSecond/depth))
	fmt.Printf("overload: %d writes waiting, at a capacity of %.0f a second\n", l.clients*depth, capacity.PerSecond)
	l.duration = samples * b.Duration
	l.event = b.showingMemory(cluster, samples)
	if err := show(ctx, cluster, "SET, with the waits of refused pipelines", l); err != nil {
		return err
	}
	after, err := cluster.ledShards(ctx)
	if err == nil {
		fmt.Printf("  %d pipelines refused; %d elections\n", refusals.Load(), after[0].Term-before[0].Term)
	}
	return err
}

// showingMemory takes a sample at the end of each Duration, while the clients are still there.
func (b *growthBench) showingMemory(cluster *patchouli, samples int) func(context.Context) error {
	return func(ctx context.Context) error {
		fmt.Print("  resident on a node, in MB:")
		defer fmt.Println()
		for range samples {
			if err := sleep(ctx, b.Duration); err != nil {
				return err
			}
			resident, err := cluster.memory()
			if err != nil {
				return err
			}
			fmt.Printf(" %.0f", float64(resident)/megabyte)
		}
		return nil
	}
}

func bearingRefusals(w workload, refusals *atomic.Int64) workload {
	return func(ctx context.Context, member int) (loadgen.Client, error) {
		client, err := w(ctx, member)
		return func(ctx context.Context) (int, error) {
			commands, err := client(ctx)
			if err != nil && (strings.Contains(err.Error(), request.Unavailable) || strings.Contains(err.Error(), request.Uncertain)) {
				refusals.Add(1)
				return 0, nil
			}
			return commands, err
		}, err
	}
}

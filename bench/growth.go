package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const (
	growthValueSize = 100
	ordinaryKeys    = 100_000
	megabyte        = 1e6
)

// A growthBench looks for costs that grow faster than the job.
type growthBench struct {
	Only        []string      `enum:"keys,dict,expiry,shards,connections,overload,shrinking" default:"keys,dict,expiry,shards,connections,overload,shrinking" help:"Run only some of: ${enum}."`
	Keys        int           `default:"1000000" help:"Number of keys or fields in a large store. It is also compared with ten times as many."`
	Connections int           `default:"5000" help:"Number of connections to set beside 64."`
	Duration    time.Duration `default:"5s" help:"Length of one measurement of a rate."`
	Site        site          `embed:""`
}

// Validate is called by kong.
func (b *growthBench) Validate() error {
	if min(b.Keys, b.Connections) < 1 || b.Duration <= 0 {
		return errNotPositive
	}
	return nil
}

// A growthCase prints what it finds of a cluster of its own.
type growthCase struct {
	name    string
	shards  int
	measure func(context.Context, *patchouli) error
}

func (b *growthBench) Run() error {
	for i, c := range slices.DeleteFunc([]growthCase{
		{"keys", 1, b.holding(b.Keys)},
		{"keys", 1, b.holding(10 * b.Keys)},
		{"dict", 1, b.largeDict},
		{"expiry", 1, b.massExpiry},
		{"shards", 1, b.sharded},
		{"shards", 4, b.sharded},
		{"shards", 16, b.sharded},
		{"connections", 1, b.manyConnections},
		{"overload", 1, b.overloaded},
		{"shrinking", 1, b.shrinking},
	}, func(c growthCase) bool { return !slices.Contains(b.Only, c.name) }) {
		cluster := &patchouli{shards: c.shards}
		err := b.Site.with([]system{cluster}, func(ctx context.Context, dir string) error {
			if i == 0 {
				printMachine(os.Stdout, dir)
			}
			return c.measure(ctx, cluster)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (b *growthBench) load(w workload, clients int) load {
	return load{workload: w, clients: clients, placement: onAll, warmUp: time.Second, duration: b.Duration}
}

func overwrites(cluster *patchouli, keys, depth int) workload {
	return keyCommand(loadgen.Data.Sets).on(cluster, loadgen.NewData(keys, growthValueSize), depth)
}

// show measures a load and prints it.
func show(ctx context.Context, cluster *patchouli, label string, l load) error {
	m, err := l.measure(ctx, cluster)
	if err == nil {
		fmt.Printf("  %s: %s a second; median %.1f ms, p99 %.1f ms, longest wait %.0f ms\n",
			label, number(m.PerSecond, 0), milliseconds(m.Median), milliseconds(m.P99), milliseconds(m.Longest))
	}
	return err
}

// await polls until something holds, and returns how long that took.
func await(ctx context.Context, holds func() (bool, error)) (time.Duration, error) {
	const poll, patience = 50 * time.Millisecond, 5 * time.Minute
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if done, err := holds(); done || err != nil {
			return time.Since(began), err
		}
		if err := sleep(ctx, poll); err != nil {
			return 0, err
		}
	}
}

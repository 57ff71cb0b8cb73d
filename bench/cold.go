package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const (
	hotShare = 0.9
	// The targets, for the default sizes: megabytes of memory, and a part of the rate without a budget.
	memoryTarget, rateTarget = 500, 0.5
)

// A coldBench holds a node with a memory budget against one without.
type coldBench struct {
	Size      int  `default:"2000" help:"Megabytes of values."`
	Budget    int  `default:"200" help:"The node's memory budget in megabytes. The hot set has half as many of values."`
	Overwrite int  `default:"100" help:"Random overwrites, in percent of the keys. Fewer than the default may end before the oldest file is rewritten."`
	ValueSize int  `default:"1000" help:"Bytes in a value."`
	Shards    int  `default:"1" help:"Number of shards."`
	Samples   int  `default:"2000" help:"Lone reads in each measurement of latency."`
	Pace      pace `embed:""`
	Site      site `embed:""`
}

// Validate is called by kong.
func (b *coldBench) Validate() error {
	switch {
	case min(b.Size, b.Budget, b.Overwrite, b.ValueSize, b.Shards, b.Samples) < 1 || !b.Pace.valid():
		return errNotPositive
	case b.Size <= b.Budget || b.hotKeys() < 1:
		return errors.New("the size must be above the budget, and the budget at least two values")
	default:
		return nil
	}
}

func (b *coldBench) keys() int    { return b.Size * megabyte / b.ValueSize }
func (b *coldBench) hotKeys() int { return b.Budget * megabyte / 2 / b.ValueSize }

// A coldRun is one run's nodes and findings.
type coldRun struct {
	*coldBench
	tiered, plain *loneNode
	data          loadgen.Data
	peak          uint64
}

func (b *coldBench) Run() error {
	r := &coldRun{
		coldBench: b,
		tiered:    newLoneNode(b.Shards, "--memory-budget", fmt.Sprint(b.Budget*megabyte)),
		plain:     newLoneNode(b.Shards),
		data:      loadgen.NewData(b.keys(), b.ValueSize),
	}
	return b.Site.with([]system{r.tiered, r.plain}, func(ctx context.Context, dir string) error {
		fmt.Printf("one node with a budget of %d MB, and one with none: %v, of which %d are hot\n", b.Budget, r.data, b.hotKeys())
		printMachine(os.Stdout, dir)
		for _, step := range []func(context.Context) error{r.loads, r.reads, r.latencies, r.overwrites, r.restarts} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		fmt.Printf("\npeak anonymous memory with the budget: %.0f MB; under %d MB: %s\n",
			float64(r.peak)/megabyte, memoryTarget, verdict(r.peak < memoryTarget*megabyte))
		return nil
	})
}

// watch does work, and reports it with the node's peak memory.
func (r *coldRun) watch(n *loneNode, name string, work func() (finding string, err error)) error {
	var finding string
	peak, err := n.peakMemory(func() (err error) {
		finding, err = work()
		return err
	})
	if err != nil {
		return fmt.Errorf("%s, %s: %w", name, n.name(), err)
	}
	if n == r.tiered {
		r.peak = max(r.peak, peak)
	}
	fmt.Printf("%-34s %-15s peak %5.0f MB  %s\n", name, n.name(), float64(peak)/megabyte, finding)
	return nil
}

func (r *coldRun) loads(ctx context.Context) error {
	return r.writing(ctx, "load", r.keys(), func(n *loneNode) error { return fill(ctx, n, r.data) })
}

func (r *coldRun) overwrites(ctx context.Context) error {
	const clients, depth = 16, 100
	count := (r.keys()*r.Overwrite/100/depth + 1) * depth
	return r.writing(ctx, "random overwrites", count, func(n *loneNode) error {
		var left atomic.Int64
		left.Store(int64(count))
		group, ctx := errgroup.WithContext(ctx)
		for range clients {
			group.Go(func() error {
				store, err := n.connect(ctx, 0)
				for write := r.data.Sets(store, depth); err == nil && left.Add(-depth) >= 0; {
					_, err = write(ctx)
				}
				return err
			})
		}
		return group.Wait()
	})
}

// writing counts all that a node writes, the log and the merges that follow included.
func (r *coldRun) writing(ctx context.Context, name string, keys int, write func(*loneNode) error) error {
	for _, n := range []*loneNode{r.tiered, r.plain} {
		err := r.watch(n, name, func() (string, error) {
			before, err := n.written()
			if err != nil {
				return "", err
			}
			began := time.Now()
			if err := write(n); err != nil {
				return "", err
			}
			took := time.Since(began)
			after, err := n.writtenOnceQuiet(ctx)
			if err != nil {
				return "", err
			}
			folder, err := n.diskUse()
			given := keys * (loadgen.KeySize + r.ValueSize)
			return fmt.Sprintf("%s keys a second; write amplification %.1f; the folder has %d MB",
				number(float64(keys)/took.Seconds(), 0), float64(after-before)/float64(given), folder/megabyte), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *coldRun) reads(ctx context.Context) error {
	skewed, gets := r.data.Skewed(r.hotKeys(), hotShare), keyCommand(loadgen.Data.Gets)
	if err := r.watch(r.tiered, "warm-up", func() (string, error) { return "", r.warmUp(ctx, skewed) }); err != nil {
		return err
	}
	for _, depth := range []int{1, 16} {
		name := fmt.Sprintf("reads in pipelines of %d", depth)
		fmt.Printf("\n%s: %d clients, nine reads in ten on the hot set\n", name, r.Pace.Clients)
		err := r.watch(r.tiered, name, func() (string, error) {
			ratio, err := r.Pace.raceOn(ctx, os.Stdout, [2]system{r.tiered, r.plain},
				rival{r.tiered.name(), gets.on(r.tiered, skewed, depth)}, rival{r.plain.name(), gets.on(r.plain, skewed, depth)})
			return fmt.Sprintf("%.2f of the rate without; at least %v: %s", ratio, rateTarget, verdict(ratio >= rateTarget)), err
		})
		if err != nil {
			return err
		}
	}
	fmt.Println()
	return nil
}

// warmUp runs the measured mixture until the node has had the chance to learn which keys are hot.
func (r *coldRun) warmUp(ctx context.Context, skewed loadgen.Data) error {
	const readsOfEach, depth = 10, 256
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	store, err := r.tiered.connect(ctx, 0)
	read := skewed.Gets(store, depth)
	for done := 0; err == nil && done < readsOfEach*r.hotKeys(); done += depth {
		_, err = read(ctx)
	}
	return err
}

func (r *coldRun) latencies(ctx context.Context) error {
	n, nothing := r.tiered, func() error { return nil }
	for _, c := range []struct {
		name     string
		hotShare float64
		prepare  func() error
	}{
		{"a lone hot read", 1, nothing},
		{"a lone cold read", 0, nothing},
		{"a lone cold read, cache dropped", 0, n.dropCache},
	} {
		err := r.watch(n, c.name, func() (string, error) {
			waits, err := r.loneReads(ctx, r.data.Skewed(r.hotKeys(), c.hotShare), c.prepare)
			if err != nil {
				return "", err
			}
			cached, err := n.cachedShare()
			return fmt.Sprintf("median %.3f ms, p99 %.3f ms; the page cache held %.0f%% of the files",
				milliseconds(waits[len(waits)/2]), milliseconds(waits[len(waits)*99/100]), 100*cached), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loneReads returns the waits in order of length. It runs prepare before each read, untimed.
func (r *coldRun) loneReads(ctx context.Context, data loadgen.Data, prepare func() error) ([]time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	store, err := r.tiered.connect(ctx, 0)
	if err != nil {
		return nil, err
	}
	read, waits := data.Gets(store, 1), make([]time.Duration, r.Samples)
	for i := range waits {
		if err := prepare(); err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := read(ctx); err != nil {
			return nil, err
		}
		waits[i] = time.Since(began)
	}
	slices.Sort(waits)
	return waits, nil
}

func (r *coldRun) restarts(ctx context.Context) error {
	for _, n := range []*loneNode{r.tiered, r.plain} {
		// The first reads the files back into the page cache for the second.
		for _, name := range []string{"restart, cache dropped", "restart"} {
			if err := r.restart(ctx, n, name, name != "restart"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *coldRun) restart(ctx context.Context, n *loneNode, name string, dropCache bool) error {
	n.stop()
	if dropCache {
		if err := n.dropCache(); err != nil {
			return err
		}
	}
	cached, err := n.cachedShare()
	if err != nil {
		return err
	}
	began := time.Now()
	if err := n.restart(); err != nil {
		return err
	}
	return r.watch(n, name, func() (string, error) {
		if err := awaitReady(ctx, n); err != nil {
			return "", err
		}
		took, c := time.Since(began), n.dial(0)
		defer c.Close()
		if keys, err := c.DBSize(ctx).Result(); err != nil || keys != int64(r.keys()) {
			return "", errors.Join(err, fmt.Errorf("%d keys came back, not %d", keys, r.keys()))
		}
		return fmt.Sprintf("ready %.1f s after a kill; the page cache held %.0f%% of the files", took.Seconds(), 100*cached), nil
	})
}

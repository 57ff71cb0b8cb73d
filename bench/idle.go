package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// An idleBench measures a cluster that has no clients, with one shard and with many.
type idleBench struct {
	Shards   int           `default:"256" help:"Number of shards to set beside one."`
	Settle   time.Duration `default:"10s" help:"Unmeasured time after every shard has a leader."`
	Duration time.Duration `default:"20s" help:"Length of one measurement."`
	Site     site          `embed:""`
}

// Validate is called by kong.
func (b *idleBench) Validate() error {
	if b.Shards < 1 || b.Duration <= 0 || b.Settle < 0 {
		return errNotPositive
	}
	return nil
}

func (b *idleBench) Run() error {
	for i, shards := range []int{1, b.Shards} {
		cluster := &patchouli{shards: shards}
		err := b.Site.with([]system{cluster}, func(ctx context.Context, dir string) error {
			if i == 0 {
				fmt.Printf("three idle nodes together, over %v, from %v after every shard has a leader\n", b.Duration, b.Settle)
				printMachine(os.Stdout, dir)
			}
			return b.measure(ctx, cluster)
		})
		if err != nil {
			return fmt.Errorf("%d shards: %w", shards, err)
		}
	}
	return nil
}

func (b *idleBench) measure(ctx context.Context, cluster *patchouli) error {
	var readings [2]usage
	for i, wait := range []time.Duration{b.Settle, b.Duration} {
		err := sleep(ctx, wait)
		if err == nil {
			readings[i], err = cluster.usage()
		}
		if err != nil {
			return err
		}
	}
	// A cluster that has fallen apart might be cheap too.
	if _, err := cluster.leader(ctx); err != nil {
		return err
	}
	first, last := readings[0], readings[1]
	fmt.Printf("shards %4d  CPU %5.1f%% of one core  resident memory %6.1f MB\n",
		cluster.shards, 100*(last.cpuSeconds-first.cpuSeconds)/last.at.Sub(first.at).Seconds(), float64(last.resident)/1e6)
	return nil
}

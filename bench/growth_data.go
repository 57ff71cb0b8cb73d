package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// holding measures rates, memory, a snapshot and a restart.
func (b *growthBench) holding(keys int) func(context.Context, *patchouli) error {
	return func(ctx context.Context, cluster *patchouli) error {
		data := loadgen.NewData(keys, growthValueSize)
		fmt.Println(data)
		if err := fill(ctx, cluster, data); err != nil {
			return err
		}
		resident, err := cluster.memory()
		if err != nil {
			return err
		}
		fmt.Printf("  resident on a node: %d bytes a key\n", resident/keys)
		gets := keyCommand(loadgen.Data.Gets).on(cluster, data, 16)
		if err := show(ctx, cluster, "GET, pipelines of 16", b.load(gets, 64)); err != nil {
			return err
		}
		if err := b.throughASnapshot(ctx, cluster, overwrites(cluster, keys, 16)); err != nil {
			return err
		}
		began := time.Now()
		if err := cluster.restart(); err != nil {
			return err
		}
		if err := awaitReady(ctx, cluster); err != nil {
			return err
		}
		fmt.Printf("  all nodes killed, and ready again in %.1f s\n", time.Since(began).Seconds())
		return nil
	}
}

// throughASnapshot writes until every node has saved a snapshot that it began meanwhile.
func (b *growthBench) throughASnapshot(ctx context.Context, cluster *patchouli, writes workload) error {
	l := b.load(writes, 64)
	l.warmUp = 0
	leader, err := cluster.leader(ctx)
	if err != nil {
		return err
	}
	status, err := cluster.statusOf(ctx, leader)
	if err != nil {
		return err
	}
	began := status.Shards[0].Applied
	var rates []float64
	var longest time.Duration
	for saved := false; !saved; {
		m, err := l.measure(ctx, cluster)
		if err != nil {
			return err
		}
		rates, longest = append(rates, m.PerSecond), max(longest, m.Longest)
		saved = true
		for member := range memberNames {
			if status, err = cluster.statusOf(ctx, member); err != nil {
				return err
			}
			saved = saved && status.Shards[0].Snapshot > began
		}
	}
	fmt.Printf("  SET, pipelines of 16, through a snapshot: %s a second in %d windows; longest wait %.0f ms\n",
		spreadOf(rates).format(0), len(rates), milliseconds(longest))
	return nil
}

func (b *growthBench) largeDict(ctx context.Context, cluster *patchouli) error {
	c := cluster.dial(0)
	defer c.Close()
	for _, fields := range []int{max(b.Keys/1000, 64), max(b.Keys, 64)} {
		fmt.Printf("a dict of %d fields\n", fields)
		dict := &largeDict{valueSize: growthValueSize, fields: make([]dictField, fields)}
		if err := dict.fill(ctx, c); err != nil {
			return err
		}
		if err := show(ctx, cluster, "HSET", b.load(cluster.repeating(dict.overwrite), 64)); err != nil {
			return err
		}
		bystander := b.load(overwrites(cluster, ordinaryKeys, 1), 1)
		bystander.event = func(ctx context.Context) error { return c.Del(ctx, dictKey).Err() }
		if err := show(ctx, cluster, "one writer, while it is deleted", bystander); err != nil {
			return err
		}
	}
	return nil
}

// pipeline sends a command for each number below count.
func pipeline(ctx context.Context, c *redis.Client, count int, add func(p redis.Pipeliner, i int)) error {
	const depth = 2000
	for first := 0; first < count; first += depth {
		p := c.Pipeline()
		for i := first; i < min(first+depth, count); i++ {
			add(p, i)
		}
		if _, err := p.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *growthBench) massExpiry(ctx context.Context, cluster *patchouli) error {
	const slowestRate = 50_000 // keys a second, to write and to remove
	fmt.Printf("%d keys that expire in the same second\n", b.Keys)
	c, value := cluster.dial(0), strings.Repeat("v", growthValueSize)
	defer c.Close()
	due := time.Now().Add(time.Duration(2+b.Keys/slowestRate) * time.Second)
	err := pipeline(ctx, c, b.Keys, func(p redis.Pipeliner, i int) {
		p.Do(ctx, "SET", fieldName(i), value, "PXAT", due.Add(rand.N(time.Second)).UnixMilli())
	})
	if err != nil {
		return err
	}
	bystander := b.load(overwrites(cluster, 1, 1), 1)
	if bystander.warmUp = time.Until(due); bystander.warmUp < 0 {
		return fmt.Errorf("writing them took %v too long", -bystander.warmUp)
	}
	bystander.duration = b.Duration + time.Duration(b.Keys/slowestRate)*time.Second
	bystander.event = func(ctx context.Context) error {
		took, err := await(ctx, func() (bool, error) {
			shards, err := cluster.ledShards(ctx)
			return err == nil && shards[0].Bytes < 10*growthValueSize, err
		})
		fmt.Printf("  all removed %.1f s after the first was due\n", took.Seconds())
		return err
	}
	return show(ctx, cluster, "one writer meanwhile", bystander)
}

func (b *growthBench) shrinking(ctx context.Context, cluster *patchouli) error {
	fmt.Printf("nine tenths of %d keys deleted\n", b.Keys)
	c, value := cluster.dial(0), strings.Repeat("v", growthValueSize)
	defer c.Close()
	if err := pipeline(ctx, c, b.Keys, func(p redis.Pipeliner, i int) { p.Set(ctx, fieldName(i), value, 0) }); err != nil {
		return err
	}
	before, err := cluster.diskUse()
	if err != nil {
		return err
	}
	if err := pipeline(ctx, c, b.Keys*9/10, func(p redis.Pipeliner, i int) { p.Del(ctx, fieldName(i)) }); err != nil {
		return err
	}
	if err := sleep(ctx, b.Duration); err != nil {
		return err
	}
	after, err := cluster.diskUse()
	if err == nil {
		fmt.Printf("  a node's folder: %.0f MB before, %.0f MB %v after\n", float64(before)/megabyte, float64(after)/megabyte, b.Duration)
	}
	return err
}

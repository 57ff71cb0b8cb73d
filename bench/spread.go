package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	// targetImbalance is how far a shard's part of a spread set may be from an even share.
	targetImbalance = 0.2
	// targetSpreadRate is the least rate of SADD on it, as a share of that on ordinary keys.
	targetSpreadRate = 0.8

	spreadKey = "large-set"
	// setPage is how many members one request adds or verifies.
	setPage = 5000
)

// A spreadBench fills a set, spreads it over four shards, and adds to it.
type spreadBench struct {
	Pace    pace `embed:""`
	Members int  `default:"2000000" help:"Number of members in the set when it is spread."`
	Buckets int  `default:"64" help:"Number of buckets that it is spread over."`
	Keys    int  `default:"1000" help:"Number of ordinary sets that it is compared with."`
	Site    site `embed:""`
}

// Validate is called by kong.
func (b *spreadBench) Validate() error {
	if !b.Pace.valid() || min(b.Members, b.Buckets, b.Keys) < 1 {
		return errNotPositive
	}
	return nil
}

func (b *spreadBench) Run() error {
	cluster := &patchouli{shards: 4}
	return b.Site.with([]system{cluster}, func(ctx context.Context, dir string) error {
		description := fmt.Sprintf("SADD of new members: to a set of %d in %d buckets on %d shards, and to %d ordinary sets",
			b.Members, b.Buckets, cluster.shards, b.Keys)
		printHeading(os.Stdout, description, b.Pace.load(nil), b.Pace.Rounds, dir)
		c := cluster.dial(0)
		defer c.Close()
		patient := c.WithTimeout(2 * request.MaxDuration)

		large, ordinary := &growingSets{keys: []string{spreadKey}}, new(growingSets)
		for i := range b.Keys {
			ordinary.keys = append(ordinary.keys, fmt.Sprintf("set:%05d", i))
		}
		if err := large.fill(ctx, patient, b.Members); err != nil {
			return fmt.Errorf("filling the set: %w", err)
		}
		if err := b.spread(ctx, cluster, patient); err != nil {
			return fmt.Errorf("spreading the set: %w", err)
		}
		ratio, err := b.Pace.race(ctx, os.Stdout, cluster,
			rival{"spread", cluster.repeating(large.add)}, rival{"ordinary", cluster.repeating(ordinary.add)})
		if err != nil {
			return err
		}
		fmt.Printf("\nSADD on the spread set runs at %.2f of the rate on ordinary keys, target %s\n", ratio, verdict(ratio >= targetSpreadRate))
		if err := errors.Join(large.verify(ctx, patient), ordinary.verify(ctx, patient)); err != nil {
			return err
		}
		fmt.Println("no client error, every member verified")
		return nil
	})
}

func (b *spreadBench) spread(ctx context.Context, cluster *patchouli, c *redis.Client) error {
	began := time.Now()
	if err := c.Do(ctx, "SPREAD", spreadKey, "SET", b.Buckets).Err(); err != nil {
		return err
	}
	fmt.Printf("SPREAD took %.2f s\n", time.Since(began).Seconds())

	sizes, err := shardSizes(ctx, cluster, c)
	if err != nil {
		return err
	}
	fmt.Print("the shards hold")
	for _, size := range sizes {
		fmt.Printf(" %.2f%%", 100*float64(size)/float64(sum(sizes)))
	}
	off := imbalance(sizes)
	fmt.Printf(" of its %.1f logical MB: at most %.1f%% from an even share, target %s\n\n",
		float64(sum(sizes))/1e6, 100*off, verdict(off <= targetImbalance))
	return nil
}

// shardSizes waits until the shards' reports, which lag, add up to what QUOTA says.
func shardSizes(ctx context.Context, cluster *patchouli, c *redis.Client) ([]int64, error) {
	// Those from before SPREAD might add up too.
	const reportsRenewed, patience = time.Second, 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for sleep(ctx, reportsRenewed) == nil {
		quota := redis.NewMapStringIntCmd(ctx, "QUOTA")
		if err := c.Process(ctx, quota); err != nil {
			return nil, err
		}
		shards, err := cluster.ledShards(ctx)
		if err != nil {
			return nil, err
		}
		var sizes []int64
		for _, shard := range shards {
			sizes = append(sizes, shard.Bytes)
		}
		if sum(sizes) == quota.Val()["used"] {
			return sizes, nil
		}
	}
	return nil, fmt.Errorf("the sizes of the shards do not add up: %w", ctx.Err())
}

func sum(sizes []int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// imbalance is the greatest distance of a size from the mean, as a share of the mean.
func imbalance(sizes []int64) (worst float64) {
	mean := float64(sum(sizes)) / float64(len(sizes))
	for _, size := range sizes {
		worst = max(worst, math.Abs(float64(size)-mean)/mean)
	}
	return worst
}

// growingSets are sets that take the numbers from 0 up as members, in turns.
type growingSets struct {
	keys  []string
	added atomic.Int64
}

// fill is for a single set.
func (s *growingSets) fill(ctx context.Context, c *redis.Client, count int) error {
	for first := 0; first < count; first += setPage {
		var members []string
		for i := first; i < min(first+setPage, count); i++ {
			members = append(members, fieldName(i))
		}
		if err := c.SAdd(ctx, s.keys[0], members).Err(); err != nil {
			return err
		}
	}
	s.added.Store(int64(count))
	return nil
}

func (s *growingSets) add(ctx context.Context, c *redis.Client) error {
	i := int(s.added.Add(1) - 1)
	added, err := c.SAdd(ctx, s.keys[i%len(s.keys)], fieldName(i)).Result()
	if err == nil && added != 1 {
		return fmt.Errorf("the new member %s was there already", fieldName(i))
	}
	return err
}

// verify checks that the sets have each member once and in its place, and no other.
func (s *growingSets) verify(ctx context.Context, c *redis.Client) error {
	seen := make([]bool, s.added.Load())
	var counted int64
	for k, key := range s.keys {
		scan := c.SScan(ctx, key, 0, "", setPage).Iterator()
		for member := range scan.Vals(ctx) {
			i, err := strconv.Atoi(member)
			if err != nil || i >= len(seen) || seen[i] || i%len(s.keys) != k {
				return fmt.Errorf("%s has %q twice, or should not have it", key, member)
			}
			seen[i] = true
		}
		count, err := c.SCard(ctx, key).Result()
		if err := errors.Join(scan.Err(), err); err != nil {
			return fmt.Errorf("reading %s: %w", key, err)
		}
		counted += count
	}
	if i := slices.Index(seen, false); i >= 0 {
		return fmt.Errorf("%s lacks %s", s.keys[i%len(s.keys)], fieldName(i))
	}
	if counted != int64(len(seen)) {
		return fmt.Errorf("SCARD counts %d members, not %d", counted, len(seen))
	}
	return nil
}

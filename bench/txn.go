package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/node"
)

// targetTwoShardRate is the least rate of transactions on two shards, as a share of that on one.
const targetTwoShardRate = 0.25

// A txnBench moves amounts between two keys, with MULTI, DECRBY, INCRBY and EXEC.
type txnBench struct {
	Pace  pace          `embed:""`
	Keys  int           `default:"25000" help:"Number of keys on each of the four shards."`
	Fight time.Duration `default:"10s" help:"How long all clients use the same two keys."`
	Site  site          `embed:""`
}

// Validate is called by kong.
func (b *txnBench) Validate() error {
	if !b.Pace.valid() || b.Keys < 1 || b.Fight <= 0 {
		return errNotPositive
	}
	if b.Keys < 2 {
		return errors.New("a transfer within a shard needs two keys there")
	}
	return nil
}

func (b *txnBench) Run() error {
	cluster := &patchouli{shards: 4}
	return b.Site.with([]system{cluster}, func(ctx context.Context, dir string) error {
		shards, err := cluster.ledShards(ctx)
		if err != nil {
			return err
		}
		accounts, err := newBank(shards, b.Keys)
		if err != nil {
			return err
		}
		description := fmt.Sprintf("transfers between two of %d keys on %d shards", b.Keys*len(shards), len(shards))
		printHeading(os.Stdout, description, b.Pace.load(nil), b.Pace.Rounds, dir)
		ratio, err := b.Pace.race(ctx, os.Stdout, cluster,
			rival{"two shards", cluster.repeating(transfer(accounts.onTwoShards))}, rival{"one shard", cluster.repeating(transfer(accounts.onOneShard))})
		if err != nil {
			return err
		}
		fmt.Printf("\ntwo shards run at %.2f of the rate of one, target %s\n", ratio, verdict(ratio >= targetTwoShardRate))

		fight := b.Pace.load(cluster.repeating(transfer(accounts.hotPair)))
		fight.duration = b.Fight
		m, err := fight.measure(ctx, cluster)
		if err != nil {
			return fmt.Errorf("on the same two keys: %w", err)
		}
		fmt.Printf("all clients on the same two keys of two shards, for %v: %.0f transfers/s; median %.1f ms, p99 %.1f ms, longest wait %.1f ms\n",
			b.Fight, m.PerSecond, milliseconds(m.Median), milliseconds(m.P99), milliseconds(m.Longest))

		c := cluster.dial(0)
		defer c.Close()
		if err := accounts.verify(ctx, c); err != nil {
			return err
		}
		fmt.Println("no client error, every balance verified")
		return nil
	})
}

// An account is a key, and what the acknowledged transfers have left in it.
type account struct {
	key     string
	balance atomic.Int64
}

// A bank has the accounts of each shard.
type bank [][]*account

func newBank(shards []node.ShardStatus, perShard int) (bank, error) {
	owners, err := slotOwners(shards)
	if err != nil {
		return nil, err
	}
	b := make(bank, len(shards))
	for i, missing := 0, perShard*len(shards); missing > 0; i++ {
		key := fmt.Sprintf("account:%08d", i)
		if shard := owners[keyspace.Slot([]byte(key))]; len(b[shard]) < perShard {
			b[shard] = append(b[shard], &account{key: key})
			missing--
		}
	}
	return b, nil
}

// slotOwners returns for each slot the index of its shard.
func slotOwners(shards []node.ShardStatus) ([]int, error) {
	owners := make([]int, slots.Count)
	for i, shard := range shards {
		for span := range strings.SplitSeq(shard.Ranges, ",") {
			ends := strings.Split(span, "-")
			first, errFirst := strconv.Atoi(ends[0])
			last, errLast := strconv.Atoi(ends[len(ends)-1])
			if err := errors.Join(errFirst, errLast); err != nil {
				return nil, fmt.Errorf("the slots of shard %d: %w", shard.ID, err)
			}
			for slot := first; slot <= last; slot++ {
				owners[slot] = i
			}
		}
	}
	return owners, nil
}

// twoOf draws two different numbers below n.
func twoOf(n int) (first, second int) {
	first = rand.IntN(n)
	return first, (first + 1 + rand.IntN(n-1)) % n
}

func (b bank) onOneShard() (from, to *account) {
	accounts := b[rand.IntN(len(b))]
	i, j := twoOf(len(accounts))
	return accounts[i], accounts[j]
}

func (b bank) onTwoShards() (from, to *account) {
	i, j := twoOf(len(b))
	return b[i][rand.IntN(len(b[i]))], b[j][rand.IntN(len(b[j]))]
}

// hotPair names the keys in either order, as a deadlock would need.
func (b bank) hotPair() (from, to *account) {
	i, j := twoOf(2)
	return b[i][0], b[j][0]
}

func transfer(draw func() (from, to *account)) redisRequest {
	return func(ctx context.Context, c *redis.Client) error {
		from, to := draw()
		amount := 1 + rand.Int64N(100)
		p := c.TxPipeline()
		p.DecrBy(ctx, from.key, amount)
		p.IncrBy(ctx, to.key, amount)
		if _, err := p.Exec(ctx); err != nil {
			return err
		}
		from.balance.Add(-amount)
		to.balance.Add(amount)
		return nil
	}
}

// verify checks that each acknowledged transfer was applied, once and whole.
func (b bank) verify(ctx context.Context, c *redis.Client) error {
	const page = 1000
	for accounts := range slices.Chunk(slices.Concat(b...), page) {
		var keys []string
		for _, a := range accounts {
			keys = append(keys, a.key)
		}
		values, err := c.MGet(ctx, keys...).Result()
		if err != nil {
			return fmt.Errorf("reading the balances: %w", err)
		}
		for i, a := range accounts {
			if want := a.balance.Load(); values[i] != strconv.FormatInt(want, 10) && (values[i] != nil || want != 0) {
				return fmt.Errorf("%s holds %v, not %d", a.key, values[i], want)
			}
		}
	}
	return nil
}

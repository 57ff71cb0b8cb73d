package valkeytest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// FarOff is a deadline that no test reaches, in Unix milliseconds.
const FarOff = 4_000_000_000_000

// types is how many types of key there are. A key's number picks its type.
const types = 5

func keyName(i int) string { return fmt.Sprintf("k%d:%d", i%types, i) }

// text is often a number, since servers store those apart.
func text(rng *rand.Rand) string {
	switch rng.IntN(8) {
	case 0, 1:
		return strconv.FormatInt(int64(rng.Uint64())>>rng.IntN(64), 10)
	case 2:
		return strings.Repeat("\x00\xff\r\n", rng.IntN(30))
	default:
		return "t" + strconv.Itoa(rng.IntN(1e6))
	}
}

func score(rng *rand.Rand) float64 {
	return []float64{float64(rng.IntN(100)), rng.NormFloat64(), rng.NormFloat64() * 1e200, math.Inf(1), math.Inf(-1)}[rng.IntN(5)]
}

// Grow queues a command that sets key number i, or adds that many elements to it.
func Grow(ctx context.Context, p redis.Pipeliner, rng *rand.Rand, i, elements int) {
	name := keyName(i)
	args := []any{[]string{"SET", "HSET", "SADD", "RPUSH", "ZADD"}[i%types], name}
	for n := range elements {
		switch args[0] {
		case "SET":
			args = append(args[:2], text(rng))
		case "HSET":
			args = append(args, text(rng), text(rng))
		case "ZADD":
			args = append(args, score(rng), text(rng))
		default:
			args = append(args, text(rng))
		}
		if args[0] == "HSET" && n == elements-1 && rng.IntN(2) == 0 {
			defer p.Do(ctx, "HPEXPIREAT", name, FarOff+rng.Int64N(1e9), "FIELDS", 1, args[len(args)-2])
		}
	}
	p.Do(ctx, args...)
}

// run lets a server lack the deadlines of fields, and a key have another type than a command needs.
func run(ctx context.Context, p redis.Pipeliner) error {
	commands, _ := p.Exec(ctx)
	for _, c := range commands {
		if err := c.Err(); err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") &&
			(c.Name() != "hpexpireat" || !redis.HasErrorPrefix(err, "unknown command")) {
			return fmt.Errorf("%s: %w", c.Name(), err)
		}
	}
	return nil
}

// Fill makes keys of every type, some with deadlines. The first of each type has that many elements.
func Fill(t testing.TB, c redis.Cmdable, keys, largest int) {
	t.Helper()
	ctx, rng, p := t.Context(), rand.New(rand.NewPCG(uint64(keys), 0)), c.Pipeline()
	for i := range keys {
		switch {
		case i < types:
			Grow(ctx, p, rng, i, largest)
		case rng.IntN(500) == 0:
			Grow(ctx, p, rng, i, 600)
		default:
			Grow(ctx, p, rng, i, 1+rng.IntN(4))
		}
		if rng.IntN(4) == 0 {
			p.Do(ctx, "PEXPIREAT", keyName(i), FarOff+rng.Int64N(1e9))
		}
		if p.Len() >= 1000 || i == keys-1 {
			Must(t, run(ctx, p))
		}
	}
}

// Churn keeps changing the keys that Fill made, the large ones most of all, and a tenth as
// many new ones. The function that it returns stops that, and says how many changes it made.
func Churn(t testing.TB, c redis.Cmdable, keys int) (stop func() int) {
	ctx, rng := context.Background(), rand.New(rand.NewPCG(uint64(keys), 1))
	stopped, changes := make(chan struct{}), 0
	var writer sync.WaitGroup
	writer.Go(func() {
		for running := true; running; {
			select {
			case <-stopped:
				running = false // after one more round, which has had no time to be copied
			case <-time.After(10 * time.Millisecond):
			}
			p := c.Pipeline()
			for range 8 {
				change(ctx, p, rng, types+rng.IntN(keys+keys/10))
			}
			Grow(ctx, p, rng, rng.IntN(types), 2)
			p.LPop(ctx, keyName(3))
			p.SPop(ctx, keyName(2))
			changes += p.Len()
			if err := run(ctx, p); err != nil {
				t.Errorf("writing to the source: %v", err)
				return
			}
		}
	})
	stop = sync.OnceValue(func() int {
		close(stopped)
		writer.Wait()
		return changes
	})
	t.Cleanup(func() { stop() })
	return stop
}

func change(ctx context.Context, p redis.Pipeliner, rng *rand.Rand, i int) {
	switch name := keyName(i); rng.IntN(10) {
	case 0:
		p.Del(ctx, name)
	case 1:
		p.Set(ctx, name, text(rng), 0) // whatever its type was
	case 2:
		p.Do(ctx, "PEXPIREAT", name, FarOff+rng.Int64N(1e9))
	case 3:
		p.Persist(ctx, name)
	case 4:
		p.Eval(ctx, "redis.call('del', KEYS[1]); redis.call('lpush', KEYS[1], 'a', 'b')", []string{name})
	default:
		Grow(ctx, p, rng, i, 1+rng.IntN(3))
	}
}

package server_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// Of four even shards, the keys "a", "b" and "c" lie on the last, the first and the second.
func dialFourShards(t *testing.T) *redis.Client {
	return dial(t, start(t, startConfigured(t, node.Config{Shards: 4}), server.Config{RESP: "0"}))
}

// The values are large, so that the backend keeps returning early.
func TestAPipelineOverShardsKeepsItsOrder(t *testing.T) {
	const keys, rounds, size = 16, 4, 256 << 10
	ctx, client := t.Context(), dialFourShards(t)
	results, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range keys {
			p.SetRange(ctx, fmt.Sprint(i), size-1, "-")
		}
		for i := range keys * rounds {
			p.Append(ctx, fmt.Sprint(i%keys), "x")
			p.Get(ctx, fmt.Sprint(i%keys))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i := range keys * rounds {
		appended, read := results[keys+2*i].(*redis.IntCmd).Val(), len(results[keys+2*i+1].(*redis.StringCmd).Val())
		if want := size + 1 + i/keys; int(appended) != want || read != want {
			t.Fatalf("pair %d saw %d and %d bytes, want %d", i, appended, read, want)
		}
	}
}

func TestWatchCoversSeveralShards(t *testing.T) {
	ctx, client := t.Context(), dialFourShards(t)
	if err := client.Do(ctx, "SPREAD", "spread", "SET", 16).Err(); err != nil {
		t.Fatal(err)
	}
	// Of the watched keys, only "a" is on a shard that the transaction writes.
	increment := func(meanwhile ...any) error {
		return client.Watch(ctx, func(tx *redis.Tx) error {
			if err := client.Do(ctx, meanwhile...).Err(); err != nil {
				t.Fatal(err)
			}
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "a")
				p.Incr(ctx, "c")
				return nil
			})
			return err
		}, "a", "b", "spread")
	}
	commits := 0
	for _, c := range []struct {
		meanwhile []any
		want      error
	}{
		{[]any{"SET", "other", 1}, nil},
		{[]any{"INCRBY", "a", 0}, redis.TxFailedErr},
		{[]any{"SET", "b", 1}, redis.TxFailedErr},
		{[]any{"MGET", "a", "b"}, nil},
		{[]any{"MSET", "other", 2, "b", 1}, redis.TxFailedErr},
		{[]any{"MSETNX", "new", 1, "b", 2}, nil},
		{[]any{"DEL", "other", "b"}, redis.TxFailedErr},
		{[]any{"SADD", "spread", "x"}, redis.TxFailedErr},
		{[]any{"SADD", "spread", "x"}, nil},
		{[]any{"SADD", "spread", "y"}, redis.TxFailedErr},
		{[]any{"SPREAD", "spread", "SET", 16}, nil},
		{[]any{"SPREAD", "spread", "SET", 2}, redis.TxFailedErr},
		{[]any{"SREM", "spread", "x"}, redis.TxFailedErr},
	} {
		err := increment(c.meanwhile...)
		if err == nil {
			commits++
		}
		if got := client.MGet(ctx, "a", "c").Val(); !errors.Is(err, c.want) || fmt.Sprint(got) != fmt.Sprint([]int{commits, commits}) {
			t.Fatalf("after %v: %v, want %v; %d commits left %v", c.meanwhile, err, c.want, commits, got)
		}
	}
	if err := increment("FLUSHDB"); !errors.Is(err, redis.TxFailedErr) || client.DBSize(ctx).Val() != 0 {
		t.Errorf("after a flush: %v, and %v", err, client.DBSize(ctx))
	}
}

func TestInfoAndConfigCoverAllShards(t *testing.T) {
	ctx, client := t.Context(), dialFourShards(t)
	for _, key := range []string{"a", "b"} {
		if err := client.Set(ctx, key, make([]byte, 1000), 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if err := client.ConfigSet(ctx, "maxmemory", "1000001").Err(); err != nil {
		t.Fatal(err)
	}
	if got, err := client.ConfigGet(ctx, "maxmemory").Result(); got["maxmemory"] != "1000001" {
		t.Errorf("CONFIG GET: %v, %v", got, err)
	}
	info := client.Info(ctx).Val()
	for _, want := range []string{"db0:keys=2\r", "maxmemory:1000001\r", "used_memory:2"} {
		if !strings.Contains(info, want) {
			t.Errorf("INFO lacks %q:\n%s", want, info)
		}
	}
}

package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

// Of four even shards, the keys and hash tags "a" and "b" lie on the last and the first.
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

func TestTransactionsOnSeveralShards(t *testing.T) {
	ctx, client := t.Context(), dialFourShards(t)
	increment := func(watched string, meanwhile func(), keys ...string) error {
		return client.Watch(ctx, func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				for _, key := range keys {
					p.Incr(ctx, key)
				}
				return nil
			})
			return err
		}, watched)
	}
	nothing := func() {}
	for name, err := range map[string]error{
		"MSET":              client.MSet(ctx, "a", 1, "b", 1).Err(),
		"FLUSHDB":           client.FlushDB(ctx).Err(),
		"FLUSHALL":          client.FlushAll(ctx).Err(),
		"EXEC":              increment("a", nothing, "a", "b"),
		"a WATCH elsewhere": increment("b", nothing, "a"),
	} {
		if !redis.HasErrorPrefix(err, "CROSSSLOT") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if n, err := client.DBSize(ctx).Result(); n != 0 || err != nil {
		t.Errorf("the refused requests left %d keys: %v", n, err)
	}
	for _, tag := range []string{"{a}", "{b}"} {
		if err := increment(tag+"1", nothing, tag+"1", tag+"2"); err != nil {
			t.Error(err)
		}
		if err := increment(tag+"1", func() { client.Del(ctx, tag+"1") }, tag+"2"); err == nil || client.Get(ctx, tag+"2").Val() != "1" {
			t.Errorf("a changed key did not stop EXEC: %v", err)
		}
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

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/node"
)

// benchNode has a key with the name of one that the benchmark writes.
func benchNode(t *testing.T, quota int64) *instance {
	t.Helper()
	config := node.Config{Dir: t.TempDir(), Quota: quota, Logger: slog.New(slog.DiscardHandler)}
	n, err := startInstance(config, address{host: loopback}, address{host: loopback})
	if err != nil {
		t.Fatal(err)
	}
	user := redis.NewClient(&redis.Options{Addr: n.server.RESPAddr()})
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		value, keyspace := user.Get(ctx, "key:000000000001").Val(), user.Info(ctx, "keyspace").Val()
		if value != "mine" || !slices.Equal(strings.Fields(keyspace), []string{"#", "Keyspace", "db0:keys=1"}) {
			t.Errorf("the benchmark left %q in the user's key, and %q", value, keyspace)
		}
		user.Close()
		n.server.Close()
		n.node.Close()
	})
	if err := user.Set(t.Context(), "key:000000000001", "mine", 0).Err(); err != nil {
		t.Fatal(err)
	}
	return n
}

func runBench(t *testing.T, args ...string) (results string, err error) {
	t.Helper()
	cli, err := parse(append([]string{"bench", "--keys=250", "--clients=3", "--warm-up=0", "--for=300ms"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	var out, notes strings.Builder
	err = cli.Bench.Run(t.Context(), &console{results: &out, notes: &notes})
	return out.String(), err
}

func TestBenchMeasuresAndLeavesNothing(t *testing.T) {
	addr := benchNode(t, 0).server.RESPAddr()
	for _, command := range []string{"set", "get"} {
		results, err := runBench(t, command, "--json", "--pipeline=4", "--resp", addr+","+addr)
		if err != nil {
			t.Fatal(err)
		}
		var r benchReport
		if err := json.Unmarshal([]byte(results), &r); err != nil || r.PerSecond <= 0 || r.Median <= 0 || r.P99 < r.Median || r.Longest < r.P99 {
			t.Errorf("%s printed %s, %v", command, results, err)
		}
	}
}

func TestBenchEmptiesEveryAddress(t *testing.T) {
	if _, err := runBench(t, "--resp", benchNode(t, 0).server.RESPAddr()+","+benchNode(t, 0).server.RESPAddr()); err != nil {
		t.Error(err)
	}
}

func TestBenchStopsAtARefusal(t *testing.T) {
	results, err := runBench(t, "--clients=1", "--keys=5000", "--value-size=1000", "--resp", benchNode(t, 1<<20).server.RESPAddr())
	if err == nil || !strings.Contains(err.Error(), "OOM") || results != "" {
		t.Errorf("printed %q, %v; want the store's refusal", results, err)
	}
}

func TestBenchNamesAWrongAddress(t *testing.T) {
	s := benchNode(t, 0).server
	_, err := runBench(t, "--resp", s.RESPAddr()+","+s.HTTPAddr())
	if want := "--resp address: " + s.HTTPAddr(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

package client_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

// Of four even shards, the keys and hash tags "a" and "b" lie on the last and the first.
func fourShards(t *testing.T) *client.Client { return nodeOfFourShards(t).Client() }

func nodeOfFourShards(t *testing.T) *node.Node {
	n, err := node.Start(node.Config{Dir: t.TempDir(), Shards: 4, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func TestSurveysCoverAllShards(t *testing.T) {
	const keys = 2000
	c := fourShards(t)
	p := c.Pipeline(c.Namespace("other").Atom("a").Increment(1), c.Namespace("other").Atom("b").Increment(1))
	for i := range keys {
		p.Add(c.Atom(fmt.Sprint(i)).Increment(1))
	}
	count := c.Len()
	must(t, p.Add(count).Run(within(t)))
	gave(t, count, keys)
	gives(t, c.Stale().Len(), keys)
	gives(t, c.Namespaces(), map[string]int{"0": keys, "other": 2})
	seen := map[string]bool{}
	for key, err := range c.Scan(within(t), "") {
		must(t, err)
		seen[key] = true
	}
	if len(seen) != keys {
		t.Errorf("the scan saw %d keys", len(seen))
	}
}

func TestBatchesAndFlushesSpanShards(t *testing.T) {
	c := fourShards(t)
	a, b, count := c.Atom("a"), c.Atom("b"), c.Len()
	must(t, c.Batch(a.Increment(1), b.Increment(1), count).If(a.IfAbsent(), b.IfAbsent()).Run(within(t)))
	gave(t, count, 2)

	matches(t, c.Batch(a.Increment(1)).If(b.IfAbsent()).Run(within(t)), client.ErrNotApplied, client.ErrConditionFailed)
	matches(t, c.Batch(a.Increment(1), c.Set("b").Len()).Run(within(t)), client.ErrNotApplied, client.ErrWrongType)
	gives(t, a.Get(), []byte("1"))

	do(t, c.Flush())
	gives(t, c.Len(), 0)
}

func TestSpreadCollections(t *testing.T) {
	c := fourShards(t)
	d, s := c.Dict("d"), c.Set("s")
	gives(t, d.Buckets(), 0)
	do(t, d.SetMany(map[string][]byte{"f": one, "g": two}, client.Never))
	do(t, d.Spread(8))
	gives(t, d.Buckets(), 8)
	gives(t, d.All(), map[string][]byte{"f": one, "g": two})
	do(t, d.Spread(0))
	gives(t, d.Buckets(), 0)
	gives(t, d.Len(), 2)

	do(t, s.Spread(4))
	gives(t, s.Exists(), true)
	gives(t, s.AddMany([]string{"x", "y", "z"}, time.Hour), 3)
	gives(t, s.All(), []string{"x", "y", "z"})
	matches(t, c.Dict("s").Spread(4).Run(within(t)), client.ErrNotApplied, client.ErrWrongType)
	for _, buckets := range []int{-1, 1025} {
		matches(t, s.Spread(buckets).Run(within(t)), client.ErrNotApplied)
	}
	gives(t, s.Buckets(), 4)
	gives(t, s.Delete(), true)
	gives(t, s.Buckets(), 0)
}

func TestEachShardEnforcesItsShareOfTheQuota(t *testing.T) {
	const limit = 40_000
	c := fourShards(t)
	do(t, c.Atom("a").Set(make([]byte, limit/2), client.Never))
	do(t, c.SetQuota(limit))
	if q := run(t, c.Quota()); q.Limit != limit || q.Used < limit/2 || q.Used > limit {
		t.Fatalf("the quota is %+v", q)
	}
	for ctx := within(t); ; time.Sleep(10 * time.Millisecond) {
		_, err := c.Do("APPEND", "a", "x").Run(ctx)
		if errors.Is(err, client.ErrQuota) {
			break
		}
		must(t, err)
	}
	do(t, c.Atom("b").Set(one, client.Never))
}

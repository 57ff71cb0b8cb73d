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
func fourShards(t *testing.T) *client.Client {
	n, err := node.Start(node.Config{Dir: t.TempDir(), Shards: 4, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n.Client()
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

func TestWhatSpansShardsIsRefusedWhole(t *testing.T) {
	c := fourShards(t)
	must(t, c.Batch(c.Atom("{a}1").Increment(1), c.Atom("{a}2").Increment(1)).Run(within(t)))
	for _, batch := range []*client.Batch{
		c.Batch(c.Atom("a").Increment(1), c.Atom("b").Increment(1)),
		c.Batch(c.Atom("a").Increment(1)).If(c.Key("b").IfAbsent()),
		c.Batch(c.Atom("a").Increment(1), c.Len()),
	} {
		matches(t, batch.Run(within(t)), client.ErrNotApplied, client.ErrCrossShard)
	}
	matches(t, c.Flush().Run(within(t)), client.ErrNotApplied, client.ErrCrossShard)
	gives(t, c.Len(), 2)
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

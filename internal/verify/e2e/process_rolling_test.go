//go:build unix

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/client/remote"
)

// A balancer sends each new connection to a node that was ready when it last looked,
// as a Kubernetes Service does.
type balancer struct {
	ready atomic.Pointer[servedCluster]
}

func startBalancer(t *testing.T, c servedCluster) *balancer {
	b := new(balancer)
	b.ready.Store(&c)
	var looking sync.WaitGroup
	t.Cleanup(looking.Wait)
	looking.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			var ready servedCluster
			for _, n := range c {
				if n.ready() {
					ready = append(ready, n)
				}
			}
			b.ready.Store(&ready)
		}
	})
	return b
}

func (b *balancer) dialer(door func(*servedNode) string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		ready := *b.ready.Load()
		if len(ready) == 0 {
			return nil, errors.New("no node is ready")
		}
		return new(net.Dialer).DialContext(ctx, network, door(ready[rand.IntN(len(ready))]))
	}
}

// A counting is the callers of one kind of client, who all add to the same counters.
type counting struct {
	name      string
	increment func(ctx context.Context, keys [2]string) error
	// each says how many of the keys one call adds to.
	each         int
	acknowledged atomic.Int64
}

func (c *counting) keys() [2]string { return [2]string{"{a}" + c.name, "{b}" + c.name} }

func countingClients(t *testing.T, c servedCluster) []*counting {
	b := startBalancer(t, c)
	stock := redis.NewClient(&redis.Options{
		Addr: c[0].resp, Dialer: b.dialer(func(n *servedNode) string { return n.resp }),
		MaxRetries: -1, DialerRetries: 1, PoolSize: 8, ReadTimeout: processPatience,
	})
	t.Cleanup(func() { stock.Close() })
	web := &http.Client{Transport: &http.Transport{DialContext: b.dialer(func(n *servedNode) string { return n.http }), MaxIdleConnsPerHost: 4}}
	conn, err := remote.Dial(t.Context(), remote.Config{Addrs: []string{c[0].http}})
	succeeds(t, err)
	t.Cleanup(func() { conn.Close() })

	return []*counting{
		{name: "redis", each: 1, increment: func(ctx context.Context, keys [2]string) error { return stock.Incr(ctx, keys[0]).Err() }},
		{name: "multi", each: 2, increment: func(ctx context.Context, keys [2]string) error {
			across := stock.TxPipeline()
			across.Incr(ctx, keys[0])
			across.Incr(ctx, keys[1])
			_, err := across.Exec(ctx)
			return err
		}},
		{name: "remote", each: 1, increment: func(ctx context.Context, keys [2]string) error {
			_, err := conn.Client().Atom(keys[0]).Increment(1).Run(ctx)
			return err
		}},
		{name: "http", each: 1, increment: func(ctx context.Context, keys [2]string) error {
			return postIncrement(ctx, web, keys[0])
		}},
	}
}

func postIncrement(ctx context.Context, web *http.Client, key string) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v1/0/atoms/"+key+"?increment=1", http.NoBody)
	if err != nil {
		return err
	}
	response, err := web.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}

func TestProcessRollingRestartGivesNoError(t *testing.T) {
	slow(t)
	c := serveCluster(t, "--shards", "4", "--shutdown-delay", "3s")
	countings := countingClients(t, c)
	running, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for _, kind := range countings {
		for range 4 {
			callers.Go(func() {
				for running.Err() == nil {
					if err := kind.increment(context.Background(), kind.keys()); err != nil {
						t.Errorf("a %s client got an error: %v", kind.name, err)
						return
					}
					kind.acknowledged.Add(1)
				}
			})
		}
	}
	allProgress := func() {
		for _, kind := range countings {
			goal := kind.acknowledged.Load() + 50
			eventually(t, "the "+kind.name+" clients go on", func() bool { return t.Failed() || kind.acknowledged.Load() >= goal })
		}
	}

	// Each stop follows the last start as soon as Kubernetes would let it.
	allProgress()
	for _, n := range c {
		n.terminate(t)
		if n.stderr.has("level=WARN msg=\"stopping") || n.stderr.has("still busy") {
			t.Errorf("node %s did not stop in order", n.name)
		}
		n.start(t)
	}
	allProgress()
	stop()
	callers.Wait()

	reader := redisWithoutRetries(t, c[0].resp)
	for _, kind := range countings {
		keys := kind.keys()
		for _, key := range keys[:kind.each] {
			if got, err := reader.Get(t.Context(), key).Int64(); got != kind.acknowledged.Load() {
				t.Errorf("%s is %d, %v; want the %d that were acknowledged", key, got, err, kind.acknowledged.Load())
			}
		}
		t.Logf("%s: %d acknowledged", kind.name, kind.acknowledged.Load())
	}
}

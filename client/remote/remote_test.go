package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

func counter(t *testing.T, m *member) int {
	t.Helper()
	value, err := m.Client().Atom("n").Get().Run(t.Context())
	if !errors.Is(err, client.ErrNotFound) {
		must(t, err)
	}
	n, _ := strconv.Atoi(string(value))
	return n
}

func TestRequestsGoStraightToTheLeader(t *testing.T) {
	members := startCluster(t, "a", "b", "c")
	c := connectTo(t, members[(leaderAmong(t.Context(), t, members)+1)%3], 3).Client()
	value := make([]byte, 10_000)
	eventually(t, "the leader gets the writes", func() bool {
		leader := members[leaderAmong(t.Context(), t, members)]
		before := leader.received.Load()
		must(t, c.Atom("k").Set(value, client.Never).Run(t.Context()))
		return leader.received.Load()-before > int64(len(value))
	})
}

func TestAWriteWhoseAnswerIsLostIsAppliedOnce(t *testing.T) {
	for _, test := range []struct {
		retries, want int
		err           error
	}{{3, 1, nil}, {0, 0, client.ErrUnknownOutcome}} {
		t.Run(fmt.Sprint(test.retries, " retries"), func(t *testing.T) {
			m := startCluster(t, "a")[0]
			conn := connectTo(t, m, 1)
			m.configure(t, fmt.Sprintf(`{"client_retries":%d}`, test.retries))
			eventually(t, "the client has the setting", func() bool { return int(conn.pool.topology.Load().Retries) == test.retries })
			// A shard that refuses the client's guess of the time costs it no write.
			conn.backend.skew.Store(int64(-time.Hour))
			must(t, conn.Client().Atom("other").Set(nil, client.Never).Run(t.Context()))

			m.deaf.Store(true)
			sum := conn.Client().Atom("n").Increment(1)
			var call errgroup.Group
			call.Go(func() error { return conn.Client().Batch(sum).Run(t.Context()) })
			eventually(t, "the write is applied", func() bool { return counter(t, m) == 1 })
			m.cut()
			m.deaf.Store(false)
			err := call.Wait()
			if n, _ := sum.Result(); !errors.Is(err, test.err) || int(n) != test.want || counter(t, m) != 1 {
				t.Errorf("got %d, %v, and the counter is %d", n, err, counter(t, m))
			}
		})
	}
}

func TestFailoverAppliesNoWriteTwice(t *testing.T) {
	members := startCluster(t, "a", "b", "c")
	leader := leaderAmong(t.Context(), t, members)
	survivor := members[(leader+1)%3]
	survivor.configure(t, `{"client_retries":10}`)
	conn := connectTo(t, members[leader], 3)
	eventually(t, "the client has the setting", func() bool { return conn.pool.topology.Load().Retries == 10 })

	var acknowledged atomic.Int64
	var stop atomic.Bool
	var writers errgroup.Group
	for range 16 {
		writers.Go(func() error {
			for !stop.Load() {
				if _, err := conn.Client().Atom("n").Increment(1).Run(t.Context()); err != nil {
					return err
				}
				acknowledged.Add(1)
			}
			return nil
		})
	}
	for _, fault := range []func(){members[leader].cut, members[leader].stop, survivor.cut, func() { stop.Store(true) }} {
		enough := acknowledged.Load() + 200
		eventually(t, "writes go on", func() bool { return acknowledged.Load() > enough })
		fault()
	}
	must(t, writers.Wait())
	if got := counter(t, survivor); got != int(acknowledged.Load()) {
		t.Errorf("the counter is %d after %d increments", got, acknowledged.Load())
	}
}

func TestANodeThatHangsIsLeftForAnother(t *testing.T) {
	members := startCluster(t, "a", "b", "c")
	leader := members[leaderAmong(t.Context(), t, members)]
	c := connectTo(t, leader, 3).Client()
	leader.deaf.Store(true)
	eventually(t, "a caller with little patience is served", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := c.Idempotent("once").Atom("n").Increment(1).Run(ctx)
		return err == nil
	})
	if got := counter(t, leader); got != 1 {
		t.Errorf("the counter is %d", got)
	}
}

func TestThePoolFollowsItsSetting(t *testing.T) {
	m := startCluster(t, "a")[0]
	c := connectTo(t, m, 1).Client()
	for _, size := range []int{4, 2} {
		m.configure(t, fmt.Sprintf(`{"client_connections":%d}`, size))
		eventually(t, fmt.Sprint("there are ", size, " connections"), func() bool {
			must(t, c.Atom("k").Set(nil, client.Never).Run(t.Context()))
			return m.connections() == size
		})
	}
}

func TestCallsEndWithTheClusterOrTheConn(t *testing.T) {
	m := startCluster(t, "a")[0]
	conn := connectTo(t, m, 1)
	m.configure(t, `{"client_timeout_ns":100000000,"client_retries":1}`)
	eventually(t, "the client has the setting", func() bool { return conn.pool.topology.Load().Retries == 1 })
	must(t, m.server.Shutdown(t.Context())) // which the client's stream does not hold up
	eventually(t, "the client has hung up", func() bool { return m.connections() == 0 })
	for range 2 {
		eventually(t, "a write is not applied", func() bool {
			return errors.Is(conn.Client().Atom("k").Set(nil, client.Never).Run(t.Context()), client.ErrUnavailable)
		})
		must(t, conn.Close())
	}
	if _, err := Dial(t.Context(), Config{Addrs: []string{m.addr}}); !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), m.addr) {
		t.Errorf("dialling gave %v", err)
	}
}

func TestANodeOfAnotherClusterIsNotUsed(t *testing.T) {
	listener := listen(t)
	ours, theirs := startCluster(t, "a")[0], startNodes(t, []node.Member{{Name: "a", Addr: listener.Addr().String()}}, []net.Listener{listener})[0]
	conn, err := Dial(t.Context(), Config{Addrs: []string{ours.addr, theirs.addr}})
	must(t, err)
	defer conn.Close()
	_, err = conn.Client().Atom("n").Increment(1).Run(t.Context())
	if must(t, err); counter(t, ours) == 0 {
		ours, theirs = theirs, ours
	}
	ours.stop()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err = conn.Client().Atom("n").Increment(1).Run(ctx); err == nil || counter(t, theirs) != 0 {
		t.Errorf("got %v, and the other cluster's counter is %d", err, counter(t, theirs))
	}
}

func TestAnotherMachinesLoopbackIsNotDialled(t *testing.T) {
	p := newPool(Config{Addrs: []string{"db.example:7379"}})
	p.learn(&pb.Topology{Addresses: map[string]string{"a": "127.0.0.1:7379", "b": "b.example:7379"}}, p.endpoints[0])
	if len(p.endpoints) != 2 || p.byName["a"] != nil {
		t.Errorf("the client knows %v", p.byName)
	}
}

func TestBadConfigs(t *testing.T) {
	for want, cfg := range map[string]Config{
		"no address":        {},
		"not a host and":    {Addrs: []string{"http://a:secret@db.example:1"}},
		"needs a password":  {Addrs: []string{"db.example:1"}, User: "a"},
		"both a password a": {Addrs: []string{"db.example:1"}, User: "a", Password: "secret", Token: "secret"},
	} {
		if err := cfg.check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

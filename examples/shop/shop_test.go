package shop

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const items = 20

// A supplier sells the items that are numbers, each at its number plus the markup.
type supplier struct {
	down   atomic.Bool
	markup atomic.Int64
}

func (s *supplier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch item, err := strconv.Atoi(r.URL.Query().Get("item")); {
	case s.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case err != nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(Price{item + int(s.markup.Load()), "EUR"})
	}
}

// A quote is what a customer is told.
type quote struct {
	status, cents int
	saved         bool
}

func ask(s *Shop, item string) quote {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?item="+item, nil))
	var price Price
	_ = json.NewDecoder(w.Body).Decode(&price) // an error has none
	return quote{w.Code, price.Cents, w.Header().Get("Age") != ""}
}

// askForAll checks the quote of every item, and of one that does not exist.
func askForAll(t *testing.T, s *Shop, markup int, saved bool) {
	t.Helper()
	for item := range items {
		if got, want := ask(s, strconv.Itoa(item)), (quote{http.StatusOK, item + markup, saved}); got != want {
			t.Errorf("item %d: got %+v, want %+v", item, got, want)
		}
	}
	if got := ask(s, "unicorn"); got != (quote{http.StatusNotFound, 0, saved}) {
		t.Errorf("a unicorn: got %+v", got)
	}
}

func TestTheShopAnswersThroughAnOutageAndAFailover(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := startCluster(ctx, t)
	var prices supplier
	upstream := httptest.NewServer(&prices)
	defer upstream.Close()
	open := func() *Shop {
		s, err := Open(cluster.dial(ctx, t), upstream.URL)
		must(t, err)
		must(t, s.prices.Ready(ctx))
		t.Cleanup(func() { _ = s.Close(ctx) })
		return s
	}

	// One instance saves the prices, so the other can have them only from the cluster.
	first, second := open(), open()
	askForAll(t, first, 0, false)
	must(t, first.Close(ctx))

	prices.down.Store(true)
	askForAll(t, second, 0, true)
	if got := ask(second, "1000"); got.status != http.StatusBadGateway {
		t.Errorf("an item that nobody has asked for: got %+v", got)
	}

	// Customers keep asking while the leader stops, and until another has taken over.
	var customers sync.WaitGroup
	defer customers.Wait()
	failover, over := context.WithCancel(ctx)
	defer over()
	customers.Go(func() {
		for failover.Err() == nil && !t.Failed() {
			askForAll(t, second, 0, true)
		}
	})
	old := cluster.leader(ctx, t)
	cluster.stop(t, old)
	t.Logf("%s has taken over from %s", cluster.leader(ctx, t), old)
	over()
	customers.Wait()
	askForAll(t, second, 0, true)

	// The supplier comes back with new prices, and the two nodes that are left save them.
	prices.markup.Store(100)
	prices.down.Store(false)
	for ask(second, "0").saved {
		pause(ctx, t)
	}
	askForAll(t, second, 100, false)
	must(t, second.Close(ctx))
	prices.down.Store(true)
	askForAll(t, open(), 100, true)
}

// A cluster is the nodes that are running, by name.
type cluster map[string]member

type member struct {
	node  *node.Node
	doors *server.Server
}

func startCluster(ctx context.Context, t *testing.T) cluster {
	quiet := slog.New(slog.DiscardHandler)
	var founders []node.Member
	var listeners []net.Listener
	for _, name := range []string{"a", "b", "c"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		founders, listeners = append(founders, node.Member{Name: name, Addr: listener.Addr().String()}), append(listeners, listener)
	}
	c := cluster{}
	for i, founder := range founders {
		n, err := node.Start(node.Config{Dir: t.TempDir(), Name: founder.Name, Cluster: founders, Listener: listeners[i], Logger: quiet})
		must(t, err)
		doors, err := server.Start(n, server.Config{HTTP: "0", Logger: quiet})
		must(t, err)
		c[founder.Name] = member{n, doors}
		t.Cleanup(func() { c.stop(t, founder.Name) })
	}
	for _, m := range c {
		must(t, m.node.WaitReady(ctx))
	}
	return c
}

func (c cluster) dial(ctx context.Context, t *testing.T) *client.Client {
	var config remote.Config
	for _, m := range c {
		config.Addrs = append(config.Addrs, m.doors.HTTPAddr())
	}
	conn, err := remote.Dial(ctx, config)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn.Client()
}

// leader waits until a running node leads the one shard.
func (c cluster) leader(ctx context.Context, t *testing.T) string {
	for {
		for name, m := range c {
			if status, err := m.node.Status(ctx); err == nil && status.Shards[0].Leader == name {
				return name
			}
		}
		pause(ctx, t)
	}
}

// stop hands nothing over, so the others must hold an election.
func (c cluster) stop(t *testing.T, name string) {
	if m, running := c[name]; running {
		delete(c, name)
		must(t, m.node.Close())
		must(t, m.doors.Close())
	}
}

func pause(ctx context.Context, t *testing.T) {
	t.Helper()
	time.Sleep(20 * time.Millisecond)
	must(t, ctx.Err())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

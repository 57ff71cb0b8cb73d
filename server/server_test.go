package server_test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func TestMain(m *testing.M) {
	access.Iterations /= 10
	goleak.VerifyTestMain(m)
}

func startNode(t *testing.T) *node.Node { return startConfigured(t, node.Config{}) }

func start(t *testing.T, n *node.Node, cfg server.Config) *server.Server {
	t.Helper()
	s, err := server.Start(n, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func dial(t *testing.T, s *server.Server) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.RESPAddr()})
	t.Cleanup(func() { client.Close() })
	return client
}

func get(t *testing.T, s *server.Server, path string) (code int, body []byte) {
	t.Helper()
	defer http.DefaultClient.CloseIdleConnections()
	response, err := http.Get("http://" + s.HTTPAddr() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, body
}

func TestAPortAloneMeansLoopback(t *testing.T) {
	n := startNode(t)
	for _, addr := range []string{"0", ":0", "127.0.0.1:0"} {
		resp, web := start(t, n, server.Config{RESP: addr}), start(t, n, server.Config{HTTP: addr})
		if !strings.HasPrefix(resp.RESPAddr(), "127.0.0.1:") || !strings.HasPrefix(web.HTTPAddr(), "127.0.0.1:") {
			t.Errorf("%q gave %s and %s", addr, resp.RESPAddr(), web.HTTPAddr())
		}
		if resp.HTTPAddr() != "" || web.RESPAddr() != "" {
			t.Error("a door opened without an address")
		}
	}
}

func TestBadConfig(t *testing.T) {
	n := startNode(t)
	taken := start(t, n, server.Config{HTTP: "0"}).HTTPAddr()
	former := start(t, n, server.Config{RESP: "0"})
	former.Close()
	for want, cfg := range map[string]server.Config{
		`RESP address "localhost"`:   {RESP: "localhost"},
		`RESP address ":"`:           {RESP: ":"},
		`HTTP address "99999"`:       {HTTP: "99999"},
		`HTTP address "` + taken:     {RESP: former.RESPAddr(), HTTP: taken},
		"the same address":           {RESP: "7", HTTP: "127.0.0.1:7"},
		"no RESP address":            {RESPCluster: true},
		"RESPCluster is not set":     {RESP: "0", AdvertiseRESP: "h:1"},
		`advertise, "h", is not`:     {RESP: "0", RESPCluster: true, AdvertiseRESP: "h"},
		"RequestTimeout is negative": {RequestTimeout: -time.Second},
		"MaxConnections is negative": {MaxConnections: -1},
	} {
		if _, err := server.Start(n, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", cfg, err, want)
		}
	}
	start(t, n, server.Config{RESP: former.RESPAddr()}) // the failed start has let go of it
}

func TestDoorsFollowTheNode(t *testing.T) {
	n := startNode(t)
	s := start(t, n, server.Config{RESP: "0", HTTP: "0"})
	if code, _ := get(t, s, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz: %d", code)
	}
	var status node.Status
	if code, body := get(t, s, "/v1/status"); json.Unmarshal(body, &status) != nil || len(status.Nodes) != 1 || len(status.Shards) == 0 {
		t.Errorf("/v1/status: %d %s", code, body)
	}
	if code, _ := get(t, s, "/other"); code != http.StatusNotFound {
		t.Errorf("/other: %d", code)
	}

	n.Close()
	for _, path := range []string{"/readyz", "/v1/status"} {
		if code, _ := get(t, s, path); code != http.StatusServiceUnavailable {
			t.Errorf("%s of a closed node: %d", path, code)
		}
	}
	if err := dial(t, s).Set(t.Context(), "k", "v", 0).Err(); !redis.HasErrorPrefix(err, "UNAVAILABLE") {
		t.Errorf("SET on a closed node: %v", err)
	}
}

func TestGoRedisWatchLosesNoUpdate(t *testing.T) {
	const workers, each = 4, 20
	ctx, client := t.Context(), dial(t, start(t, startNode(t), server.Config{RESP: "0"}))
	increment := func(tx *redis.Tx) error {
		n, err := tx.Get(ctx, "n").Int()
		if err == nil || errors.Is(err, redis.Nil) {
			_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "n", n+1, 0).Err() })
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for range workers * each {
		group.Go(func() error {
			for {
				if err := client.Watch(ctx, increment, "n"); !errors.Is(err, redis.TxFailedErr) {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if n, err := client.Get(ctx, "n").Int(); n != workers*each {
		t.Errorf("counted to %d: %v", n, err)
	}
}

func TestGoRedisLargeValues(t *testing.T) {
	ctx, client := t.Context(), dial(t, start(t, startNode(t), server.Config{RESP: "0"}))
	value := strings.Repeat("0123456789abcdef", 1<<20)
	if err := client.Set(ctx, "k", value, 0).Err(); err != nil {
		t.Fatal(err)
	}
	results, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for range 3 {
			p.Get(ctx, "k")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, result := range results {
		if result.(*redis.StringCmd).Val() != value {
			t.Errorf("reply %d is not the value", i)
		}
	}
}

// Every write that was applied has been acknowledged, so a client that resends
// what was not loses and repeats nothing.
func TestShutdownAcknowledgesAllThatRan(t *testing.T) {
	n := startNode(t)
	s := start(t, n, server.Config{RESP: "0", HTTP: "0"})
	conn, err := net.Dial("tcp", s.RESPAddr())
	if err != nil {
		t.Fatal(err)
	}
	var group errgroup.Group
	group.Go(func() error {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(conn, strings.Repeat("INCR n\r\n", 100))
		}
		return nil
	})
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	group.Go(func() error { return s.Shutdown(t.Context()) })
	replies, err := io.ReadAll(conn)
	conn.Close()
	if err := errors.Join(err, group.Wait()); err != nil {
		t.Fatal(err)
	}
	applied, err := dial(t, start(t, n, server.Config{RESP: "0"})).Get(t.Context(), "n").Int()
	if acknowledged := strings.Count(string(replies), "\r\n"); applied != acknowledged {
		t.Errorf("%d applied, %d acknowledged: %v", applied, acknowledged, err)
	}
}

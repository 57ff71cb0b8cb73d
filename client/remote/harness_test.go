package remote

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	inside "github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

// A member is a node whose clients come through a link that a test can spoil.
type member struct {
	*node.Node
	server *server.Server
	addr   string

	// deaf drops what the node sends.
	deaf     atomic.Bool
	received atomic.Int64
	mu       sync.Mutex
	conns    map[net.Conn]bool
}

func startCluster(t *testing.T, names ...string) []*member {
	t.Parallel()
	var founders []node.Member
	var listeners []net.Listener
	for i, name := range names {
		listeners = append(listeners, listen(t))
		founders = append(founders, node.Member{Name: name, Addr: listeners[i].Addr().String()})
	}
	return startNodes(t, founders, listeners)
}

func startNodes(t *testing.T, founders []node.Member, listeners []net.Listener) (members []*member) {
	quiet := slog.New(slog.DiscardHandler)
	for i, founder := range founders {
		n, err := node.Start(node.Config{Dir: t.TempDir(), Name: founder.Name, Cluster: founders, Listener: listeners[i], Logger: quiet})
		must(t, err)
		front := listen(t)
		m := &member{Node: n, addr: front.Addr().String(), conns: map[net.Conn]bool{}}
		m.server, err = server.Start(n, server.Config{HTTP: "0", AdvertiseHTTP: m.addr, Logger: quiet})
		must(t, err)
		go m.forward(front)
		t.Cleanup(func() {
			front.Close()
			m.stop()
		})
		members = append(members, m)
	}
	for _, m := range members {
		must(t, m.WaitReady(t.Context()))
	}
	return members
}

func (m *member) stop() {
	m.server.Close()
	m.Close()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (m *member) forward(front net.Listener) {
	for {
		near, err := front.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", m.server.HTTPAddr())
		if err != nil {
			near.Close()
			continue
		}
		m.mu.Lock()
		m.conns[near] = true
		m.mu.Unlock()
		pipe := func(to writerFunc, from net.Conn) {
			_, _ = io.Copy(to, from)
			near.Close()
			far.Close()
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.conns, near)
		}
		go pipe(func(p []byte) (int, error) {
			m.received.Add(int64(len(p)))
			return far.Write(p)
		}, near)
		go pipe(func(p []byte) (int, error) {
			if m.deaf.Load() {
				return len(p), nil
			}
			return near.Write(p)
		}, far)
	}
}

func (m *member) connections() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.conns)
}

func (m *member) cut() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for conn := range m.conns {
		conn.Close()
	}
}

func (m *member) configure(t *testing.T, patch string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPatch, "http://"+m.server.HTTPAddr()+"/v1/settings", strings.NewReader(patch))
	must(t, err)
	r.Header.Set("Content-Type", "application/json")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.Fatal(response.Status)
	}
}

// connectTo dials one member, and waits until it has heard of all.
func connectTo(t *testing.T, m *member, nodes int) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), Config{Addrs: []string{m.addr}})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	eventually(t, "the client knows the cluster", func() bool {
		known := conn.pool.topology.Load()
		return len(known.Addresses) == nodes && known.Ranges[0].Leader != ""
	})
	return conn
}

func leaderAmong(ctx context.Context, t *testing.T, members []*member) (leader int) {
	t.Helper()
	eventually(t, "there is a leader", func() bool {
		status, _ := members[0].Status(ctx)
		leader = slices.IndexFunc(members, func(m *member) bool { return inside.Of(m).Name() == status.Shards[0].Leader })
		return leader >= 0
	})
	return leader
}
